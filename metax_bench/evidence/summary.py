"""`summary.json`: everything that a report says, as data."""

from typing import Literal

import msgspec

from metax_bench.evidence.encoding import SCHEMA
from metax_bench.evidence.plan import Limit, Provenance
from metax_bench.evidence.record import Attribution
from metax_bench.language import Language

# Raise this whenever the same evidence would give another summary or report.
ANALYSIS_VERSION = 1

# What is measured of each call, with its unit. docs/metrics.md defines them.
CALL_METRICS = {
    "ttft_ms": "ms",
    "first_answer_ms": "ms",
    "total_ms": "ms",
    "tpot_ms": "ms",
    "decode_tokens_per_s": "tokens/s",
    "e2e_tokens_per_s": "tokens/s",
    "output_tokens": "tokens",
    "prompt_tokens": "tokens",
    "cache_read_tokens": "tokens",
}
DISTRIBUTION_PARTS = {"p50": 0.5, "p95": 0.95, "min": 0.0, "max": 1.0}  # a name's ending, and its quantile
COST_MEASUREMENTS = ("cost.total", "cost.per_call")
GPU_MEASUREMENTS = {"gpu.load": "share", "gpu.power_w": "W", "gpu.tokens_per_joule": "tokens/J"}

Reproducibility = Literal["deterministic", "environmental", "judge-based"]
Status = Literal["completed", "partial", "failed"]


class Measurement(msgspec.Struct, kw_only=True):
    """One number. `ci` is its 95% interval: None where it has none, or `n` is too small for one."""

    name: str
    model: str | None
    group: str | None = None
    value: float | None
    unit: str
    n: int
    ci: tuple[float, float] | None = None
    reproducibility_class: Reproducibility = "environmental"
    official: bool = False


class Flag(msgspec.Struct):
    """A reason to doubt a run, with the figure that shows it and the cure."""

    code: str
    message: str


class Finding(msgspec.Struct, kw_only=True):
    """One claim about who answered, and how far the saved evidence supports it."""

    code: str
    claim: str
    verdict: Literal["established", "not established", "contradicted"]
    detail: str
    evidence: str | None = None


class Gate(msgspec.Struct, kw_only=True):
    """A threshold held against one measurement."""

    name: str
    model: str | None
    group: str | None
    limit: Limit
    value: float | None
    passed: bool


class Counts(msgspec.Struct, kw_only=True):
    """Calls and operations. `planned` and `missing` count the blocks of fixed size."""

    planned: int
    made: int
    failed: int
    missing: int


class Summary(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    analysis_version: int = ANALYSIS_VERSION
    run_id: str
    language: Language
    status: Status
    attribution: Attribution
    counts: Counts
    provenance: Provenance
    fingerprints: dict[str, str]
    flags: list[Flag]
    findings: list[Finding]
    gates: list[Gate]
    measurements: list[Measurement]

    def find(self, name: str, model: str | None, group: str | None = None) -> Measurement | None:
        return next((m for m in self.measurements if (m.name, m.model, m.group) == (name, model, group)), None)

    @property
    def passed(self) -> bool:
        """Whether the run reached its end and met every threshold."""
        return self.status == "completed" and all(gate.passed for gate in self.gates)

    @property
    def finished(self) -> bool:
        """Whether nothing is left for `--resume`, even if every call failed."""
        return all(flag.code != "partial" for flag in self.flags)
