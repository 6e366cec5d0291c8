"""What checking a run's folder finds, as data."""

from functools import cached_property
from typing import Literal

import msgspec

from metax_bench.evidence.flags import Fault
from metax_bench.evidence.timestamps import Stamp
from metax_bench.language import Language
from metax_bench.report.document import Part

# "intact": no fault, but this release could not confirm the report. "unsealed": no fault, and nothing signed.
Verdict = Literal["verified", "intact", "unsealed", "faulty"]
CheckResult = Literal["passed", "failed", "differs", "skipped"]


class Change(msgspec.Struct):
    """Something that a derived file says, beside what this release makes of the same evidence."""

    name: str
    published: str
    recomputed: str
    file: str = "summary.json"


class LoggedRun(msgspec.Struct, kw_only=True):
    """A run, as the author's log shows it."""

    run_id: str
    started: str
    models: list[str]
    calls: int
    failed: int
    median_ttft_ms: float | None
    median_total_ms: float | None


class Verification(msgspec.Struct, kw_only=True, dict=True):
    ok: bool = False
    verdict: Verdict = "faulty"
    sealed: bool = False
    faults: list[Fault] = []  # the cause first, then what follows from it
    checks: dict[str, CheckResult] = {}

    run_id: str | None = None
    language: Language = Language.EN
    status: str | None = None
    attribution: str | None = None
    calls: int = 0
    operations: int = 0
    seal_sha256: str | None = None
    signer: str | None = None
    parent_seal_sha256: str | None = None

    unconfirmed: str | None = None  # why a report may differ here, or not be recomputed, through no fault
    unconfirmed_chinese: str | None = None
    wording_compared: bool = False  # only the release that made the pages can compare them whole
    changes: list[Change] = []  # published numbers that were not reproduced
    notes: list[Change] = []  # what only this release computes, or doubts
    differing_files: list[str] = []
    not_recomputed: list[str] = []
    timestamps: list[Stamp] = []
    logged_runs: list[LoggedRun] = []  # of the same benchmark, this one included

    @cached_property
    def opening(self) -> dict[Language, list[Part]]:
        """The recomputed result and doubts, in this release's words."""
        return {}

    @property
    def anchored(self) -> bool:
        """Whether the seal was held against something that its author can no longer change."""
        stamped = any(stamp.trusted and stamp.file == "seal.json" for stamp in self.timestamps)
        return stamped or self.checks.get("expect") == "passed"
