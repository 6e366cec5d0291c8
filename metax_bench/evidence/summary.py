"""`summary.json`: everything that a report says, as data."""

from typing import Literal

import msgspec

from metax_bench.evidence.encoding import SCHEMA
from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.plan import Limit, Provenance
from metax_bench.evidence.record import Attribution, qualified
from metax_bench.language import Language

# Raise this when a corrected rule changes a number or a verdict. Wording, new flags and new measurements do not count.
ANALYSIS_VERSION = 2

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
STATISTICS = "statistics.json"  # names the statistics that the author chose beside the standard ones

Number = int | float  # a count reads back as it was written
Reproducibility = Literal["deterministic", "environmental", "judge-based"]
Status = Literal["completed", "partial", "failed"]


class Measurement(msgspec.Struct, kw_only=True):
    """One number. `ci` is its 95% interval: None where it has none, or `n` is too small for one."""

    name: str
    model: str | None
    target: str | None = None
    group: str | None = None
    value: Number | None
    unit: str
    n: int
    ci: tuple[Number, Number] | None = None
    reproducibility_class: Reproducibility = "environmental"
    official: bool = False

    @property
    def qualified_model(self) -> str | None:
        return self.model and qualified(self.model, self.target)


class Gate(msgspec.Struct, kw_only=True):
    """A threshold held against one measurement."""

    name: str
    model: str | None
    target: str | None = None
    group: str | None
    limit: Limit
    value: Number | None
    passed: bool

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.model and qualified(self.model, self.target), self.group)))


class Counts(msgspec.Struct, kw_only=True):
    """Calls and operations. `planned` and `missing` count the blocks of fixed size."""

    planned: int
    made: int
    failed: int
    missing: int
    lost: int = 0  # among the failed: sent by a process that died before it could log them


class Release(msgspec.Struct):
    """The code that worded a report, that of its plug-ins included."""

    version: str
    source_sha256: str


class Summary(msgspec.Struct, kw_only=True):
    schema: int = SCHEMA
    analysis_version: int = ANALYSIS_VERSION
    release: Release | None = None
    run_id: str
    language: Language
    status: Status
    attribution: Attribution  # the weakest of `attributions`
    attributions: dict[str, Attribution] = {}  # by model
    counts: Counts
    provenance: Provenance
    fingerprints: dict[str, str]
    flags: list[Flag]
    findings: list[Finding]
    gates: list[Gate]
    measurements: list[Measurement]

    def find(
        self, name: str, model: str | None, group: str | None = None, target: str | None = None
    ) -> Measurement | None:
        """With several targets, give the model's `target`, or its qualified name."""
        wanted = model and qualified(model, target), group
        named = (m for m in self.measurements if m.name == name and (model or m.target == target))
        return next((m for m in named if (m.qualified_model, m.group) == wanted), None)

    @property
    def simulated_among_real(self) -> list[str]:
        """The simulated models, if there are real ones beside them."""
        simulated = [model for model, grade in self.attributions.items() if grade == "simulated"]
        return simulated if len(simulated) < len(self.attributions) else []

    @property
    def attribution_findings(self) -> list[Finding]:
        """The findings on who answered. A suite's own have its name as `params["suite"]`."""
        return [finding for finding in self.findings if "suite" not in finding.params]

    def attribution_of(self, qualified_model: str | None) -> Attribution:
        return self.attributions.get(qualified_model or "", self.attribution)

    @property
    def passed(self) -> bool:
        """Whether the run reached its end and met every threshold."""
        return self.status == "completed" and all(gate.passed for gate in self.gates)

    @property
    def finished(self) -> bool:
        """Whether nothing is left for `--resume`, even if every call failed."""
        return all(flag.code != "partial" for flag in self.flags)
