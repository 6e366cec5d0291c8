"""The real CLIs, through the recorder, against the simulator, in a network namespace that has only loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from common import ROOT
from race import BUG, CLIS, KNOWN, KNOWN_USAGE, lines, providers

from metax_bench.suites.clis.trial import PACKAGES

ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
RACE = """
import json, sys
from race import script
from metax_bench.cli import dispatch
from metax_bench.simulator.process import simulator

assert not open("/proc/net/route").readlines()[1:], "this namespace has a way out"
with simulator() as url:
    script(url, json.loads(sys.argv[1]))
    sys.exit(dispatch(["run", "clis", "--target", url, "--api-key-env", "MADE_UP", *sys.argv[2:]]))
"""


@pytest.fixture
def race(tmp_path):
    programs = Path(os.environ.get("METAX_TEST_CLIS", ""), "node_modules/.bin")
    if not os.environ.get("METAX_TEST_CLIS"):
        pytest.skip("no coding CLIs: install them with .ci/coding-clis FOLDER, and set METAX_TEST_CLIS to it")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    assert all((programs / name).exists() for name in CLIS), "METAX_TEST_CLIS lacks a CLI"

    def run(replies, *arguments):
        own = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "tests/support")}
        once = ["--model", "sim-fast", "--limit", "1", "--runs", "1", "--out", "run"]
        done = subprocess.run(
            [*ISOLATED, sys.executable, "-c", RACE, json.dumps(replies), *once, *arguments],
            env=os.environ | own | {"MADE_UP": "made-up-key-0123456789"},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return json.loads(Path("run/result.json").read_bytes())["providers"], lines("run/operations.jsonl")

    return run


def test_known_usage_comes_out_exactly_in_every_class(race, tmp_path, cli):
    (tmp_path / "private.txt").write_text("word " * 10_000)
    (tmp_path / "task.csv").write_text(
        f"text,label\n中文 @{tmp_path}/private.txt crashes,bug\nhow?,question\n", "utf-8"
    )
    reply = {"content": BUG, "reasoning": "It crashes.", "usage": KNOWN}
    entries, trials = race([reply] * 4, *providers("api", *CLIS), "--data", "task.csv")
    assert [entry["version"] for entry in entries] == [None, *(PACKAGES[name].version for name in CLIS)]
    for entry, trial in zip(entries, trials, strict=True):
        assert entry["usage"] == KNOWN_USAGE | {"source": "recorded"}
        assert (entry["passed"], entry["requests"], trial["detail"]["refused"]) == (1, 1, [])
        (sent,) = trial["detail"]["requests"]
        assert (sent["tools"], sent["effort"], sent["intact"]) == (0, "low", True)
        assert sent["bytes"] < 30_000, "the file that the text mentions was sent"
    assert [trial["detail"]["self_reported"] for trial in trials[1:]] == [KNOWN | {"total": 1050}] * 3
    assert cli("verify", "run").code == cli("validate", "run/result.json").code == 0


def test_missing_usage_and_hidden_retries_are_seen(race):
    replies = [{"content": BUG, "fault": "no_usage"}, {"fault": "http_500"}, {"content": BUG, "usage": KNOWN}]
    (codex, copilot), _ = race(replies, *providers("codex", "copilot"))
    assert codex["passed"] == 1 and "input_tokens" in codex["usage"]["unreported"]
    assert (copilot["passed"], copilot["requests"], copilot["failed_requests"]) == (1, 2, 1)
