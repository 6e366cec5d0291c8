"""A trial: one provider's try at one case. This is the `detail` of its line in `operations.jsonl`."""

import unicodedata
from typing import NamedTuple

import msgspec

from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import DISTRIBUTION_PARTS

API = "api"  # the provider that is no CLI
TRIAL_PHASE = "trial"

TOKEN_CLASSES = ("plain_input", "cache_read", "cache_write", "output", "reasoning")
DISTRIBUTIONS = {
    "request_ms": "ms",
    "process_ms": "ms",
    "overhead_ms": "ms",
    "serial_total_ms": "ms",
    "extra_bytes": "bytes",
    "extra_input_tokens": "tokens",
}
MEASUREMENTS = [
    "clis.accuracy",
    "clis.success_rate",
    *(f"clis.{name}.{part}" for name in DISTRIBUTIONS for part in DISTRIBUTION_PARTS),
    "clis.requests",
    "clis.failed_requests",
    *(f"clis.tokens.{name}" for name in TOKEN_CLASSES),
    *(f"clis.cost.{name}" for name in (*TOKEN_CLASSES, "total")),
]


def label_key(label: str) -> str:
    """What the spellings of one label share: letter case, width, spacing and a full stop make no difference."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".。")


def lane_name(plan: Plan, model: object, provider: object) -> str:
    """What reports call one provider's trials of one model."""
    return f"{provider} ({model})" if len(plan.models) > 1 else f"{provider}"


class Package(NamedTuple):
    """A CLI on npm, at the version that its adapter was tested with."""

    name: str
    version: str

    @property
    def install(self) -> str:
        return f"npm install -g {self.name}@{self.version}"


PACKAGES = {
    "codex": Package("@openai/codex", "0.177.4"),
    "copilot": Package("@github/copilot", "1.0.102"),
    "claude": Package("@anthropic-ai/claude-code", "2.1.358"),
}


class Sent(msgspec.Struct, kw_only=True):
    """What a request asked for. `item` and `attempt` name its call, whose group is the provider."""

    item: str = ""
    attempt: int = 1
    bytes: int
    intact: bool  # whether it held the task's prompt, unchanged
    tools: int
    effort: str | None
    temperature: str | None
    max_tokens: int | None


class Trial(msgspec.Struct, kw_only=True):
    case: str
    repeat: int
    expected: str
    prompt_bytes: int
    nonce_sha256: str | None
    load: float = 0.0  # the machine's load average when it began, for each core
    answer: str | None = None
    exit_code: int | None = None
    requests: list[Sent] = []
    refused: list[str] = []  # the requests that the recorder did not forward, and why
    self_reported: dict[str, int | None] | None = None  # the CLI's own token counts
