"""What the tests of the race between CLIs share."""

import json
import os
import sys
from pathlib import Path

import httpx2

CLIS = ("codex", "copilot", "claude")
KNOWN = {"prompt": 1000, "cache_read": 300, "cache_write": 70, "completion": 50, "reasoning": 20}
KNOWN_USAGE = {
    "input_tokens": 1000,
    "plain_input_tokens": 630,
    "cached_input_tokens": 300,
    "cache_write_tokens": 70,
    "output_tokens": 50,
    "reasoning_tokens": 20,
    "unreported": [],
}
BUG = '{"label": "bug"}'  # the right answer to the built-in task's first case


def providers(*names):
    return [word for name in names for word in ("--provider", name)]


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def script(url, replies):
    httpx2.post(url.replace("/v1", "/script"), json=replies, trust_env=False).raise_for_status()


class Fakes:
    """Stand-ins for all three CLIs, first on the PATH."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        for name in CLIS:
            source = Path(__file__).with_name("fake_cli.py").read_text("utf-8")
            (folder / name).write_text(f"#!{sys.executable} -IS\n{source}", "utf-8")
            (folder / name).chmod(0o755)
            if sys.platform == "win32":  # as npm installs them
                (folder / f"{name}.cmd").write_text(f'@"{sys.executable}" -IS "%~dp0{name}" %*\n')
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        self.behave()

    def behave(self, **told):
        (self.folder / "behaviour.json").write_text(json.dumps(told))

    @property
    def seen(self):
        return lines(self.folder / "seen.jsonl")
