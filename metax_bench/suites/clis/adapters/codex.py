"""Codex CLI."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError
from metax_bench.suites.clis.adapters.base import Cli, Launch, Printed, SignIn, json_lines

# --strict-config refuses a key that it does not know, so a version that ignores one of these cannot run unnoticed.
EVERYTHING_OFF = {
    "approval_policy": "never",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    **dict.fromkeys(
        [
            "check_for_update_on_startup",
            "include_permissions_instructions",
            "include_environment_context",
            "analytics.enabled",
            "agents.enabled",
            "skills.include_instructions",
            "skills.bundled.enabled",
            "tools.experimental_request_user_input.enabled",
            "features.apps",
            "features.goals",
            "features.hooks",
            "features.plugins",
            "features.shell_snapshot",
            "features.shell_tool",
            "features.sleep_tool",
            "features.unbounded_connection_retries",
            "features.view_image",
        ],
        False,
    ),
}


class _Said(msgspec.Struct):
    type: str = ""
    text: str = ""
    message: str = ""


class _Event(msgspec.Struct):
    type: str
    item: _Said | None = None
    error: _Said | None = None
    usage: dict[str, int | None] = {}


class Codex(Cli):
    name, path = "codex", "/responses"

    def command(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        config = {**EVERYTHING_OFF, **({"model_reasoning_effort": launch.effort} if launch.effort else {})}
        variables = {"CODEX_HOME": str(launch.folder / "home")}
        if launch.url:
            provider = {"name": "recorder", "base_url": f"{launch.url}/v1", "env_key": "RECORDER_KEY"}
            once = {"wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 0}
            config["model_provider"], variables["RECORDER_KEY"] = "recorder", launch.key
            config |= {f"model_providers.recorder.{name}": value for name, value in (provider | once).items()}
        toml = "".join(f"{name} = {json.dumps(value)}\n" for name, value in config.items())
        (launch.folder / "home/config.toml").write_text(toml, encoding="utf-8")
        flags = ["--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules", "--strict-config"]
        return ["exec", *flags, "--sandbox=read-only", f"--model={launch.model}", "-"], variables

    def read(self, launch: Launch, stdout: bytes) -> Printed:
        printed = Printed()
        for event in json_lines(stdout, _Event):
            if event.type == "item.completed" and event.item and event.item.type == "agent_message":
                printed.answer = event.item.text
            elif event.type == "turn.failed":  # an item of the type "error" is only a warning
                printed.error = (event.error and event.error.message) or event.type
            elif event.type == "turn.completed":
                count = event.usage.get
                printed.usage = {
                    "prompt_tokens": count("input_tokens"),
                    "completion_tokens": count("output_tokens"),
                    "reasoning_tokens": count("reasoning_output_tokens"),
                    "prompt_tokens_details": {
                        "cached_tokens": count("cached_input_tokens"),
                        "cache_write_tokens": count("cache_write_input_tokens"),
                    },
                }
        return printed

    @contextlib.contextmanager
    def sign_in(self, folder: Path) -> Iterator[SignIn]:
        original = Path(variable("CODEX_HOME") or Path.home() / ".codex") / "auth.json"
        if not original.is_file():
            raise SettingsError(f"--sign-in found no {original}. Run codex login, and let it keep its sign-in there.")
        copy, before = folder / "home/auth.json", original.read_bytes()
        copy.touch(0o600)
        copy.write_bytes(before)
        sign_in = SignIn({}, _strings(before))
        try:
            yield sign_in
        finally:
            # Codex may renew its tokens, which voids the old ones: without this the user would be signed out.
            after = copy.read_bytes() if copy.is_file() else b""
            sign_in.secrets += _strings(after)
            if after != before == original.read_bytes() and any(json_lines(b"".join(after.splitlines()), dict)):
                original.write_bytes(after)


def _strings(auth: bytes) -> list[str]:
    return re.findall(r':\s*"([^"]{12,})"', auth.decode(errors="replace"))
