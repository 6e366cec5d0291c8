"""GitHub Copilot CLI."""

import contextlib
from pathlib import Path

import msgspec

from metax_bench.suites.clis.adapters.base import Cli, Launch, Printed, json_lines

EVERYTHING_OFF = [
    "--available-tools=none",  # an allow-list that matches nothing; an empty one would leave every tool on
    "--no-custom-instructions",
    "--disable-builtin-mcps",
    "--no-auto-update",
    "--no-ask-user",
    "--disable-client-telemetry",
    "--no-remote-export",
]


class _Data(msgspec.Struct):
    content: str = ""
    message: str = ""


class _Event(msgspec.Struct):
    type: str
    data: _Data


class _Model(msgspec.Struct):
    usage: dict[str, int]


class _Usage(msgspec.Struct, rename="camel"):
    model_metrics: dict[str, _Model]


class Copilot(Cli):
    name, path = "copilot", "/chat/completions"
    token_variables = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")

    def variables(self, shared: Path) -> dict[str, str]:
        return {"COPILOT_CACHE_HOME": str(shared / "copilot"), "COPILOT_AUTO_UPDATE": "false"}  # its unpacked program

    def command(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        variables = {"COPILOT_HOME": str(launch.folder / "home")}
        if launch.url:
            variables |= {
                "COPILOT_OFFLINE": "true",
                "COPILOT_PROVIDER_BASE_URL": f"{launch.url}/v1",
                "COPILOT_PROVIDER_API_KEY": launch.key,
                "COPILOT_PROVIDER_MAX_OUTPUT_TOKENS": str(launch.max_tokens),
            }
        output = ["--output-format=json", f"--usage-output-file={launch.folder / 'usage.json'}"]
        effort = [f"--reasoning-effort={launch.effort}"] if launch.effort else []
        return [f"--model={launch.model}", *effort, *output, *EVERYTHING_OFF], variables

    def read(self, launch: Launch, stdout: bytes) -> Printed:
        printed = Printed()
        for event in json_lines(stdout, _Event):
            if event.type == "assistant.message":
                printed.answer = event.data.content
            elif event.type == "session.error":
                printed.error = event.data.message or event.type
        with contextlib.suppress(OSError, ValueError):
            models = msgspec.json.decode((launch.folder / "usage.json").read_bytes(), type=_Usage).model_metrics

            def count(name: str) -> int | None:
                counts = [model.usage[name] for model in models.values() if name in model.usage]
                return sum(counts) if counts else None

            printed.usage = {
                "prompt_tokens": count("inputTokens"),
                "completion_tokens": count("outputTokens"),
                "reasoning_tokens": count("reasoningTokens"),
                "prompt_tokens_details": {
                    "cached_tokens": count("cacheReadTokens"),
                    "cache_write_tokens": count("cacheWriteTokens"),
                },
            }
        return printed
