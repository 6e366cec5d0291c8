"""Claude Code."""

from pathlib import Path
from typing import Any

import msgspec

from metax_bench.suites.clis.adapters.base import Cli, Launch, Printed, json_lines

EVERYTHING_OFF = ["--tools", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"]


class _Result(msgspec.Struct):
    is_error: bool  # its `subtype` says "success" even then
    result: str = ""
    usage: dict[str, Any] | None = None


class Claude(Cli):
    name, path = "claude", "/messages"
    token_variables = ("CLAUDE_CODE_OAUTH_TOKEN",)

    def variables(self, shared: Path) -> dict[str, str]:
        return {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}

    def command(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        variables = {
            "CLAUDE_CONFIG_DIR": str(launch.folder / "home"),
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in a case's text would send that file
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(launch.max_tokens),
        }
        if launch.url:
            variables |= {"ANTHROPIC_BASE_URL": launch.url, "ANTHROPIC_API_KEY": launch.key}
        mode = "--bare" if launch.url else "--safe-mode"  # --bare would not read a sign-in
        effort = [f"--effort={launch.effort}"] if launch.effort else []
        return ["-p", mode, *EVERYTHING_OFF, f"--model={launch.model}", *effort, "--output-format=json"], variables

    def read(self, launch: Launch, stdout: bytes) -> Printed:
        for said in json_lines(stdout, _Result):
            if said.is_error:
                return Printed(error=said.result or "It reported an error", usage=said.usage)
            return Printed(answer=said.result, usage=said.usage)
        return Printed()
