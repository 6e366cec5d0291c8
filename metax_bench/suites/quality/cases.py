"""A scored run's answer key, `observations/cases.json`. The plan holds its digest, so it cannot change unnoticed."""

from typing import Any, Literal

from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.folder import RunFolder

Case = dict[str, Any]  # `expected`, perhaps `group`, and whatever else scoring needs
Origin = Literal["published", "altered", "stand-in", "own"]  # of a run's items

STATUSES = ("correct", "wrong", "unparsed", "truncated", "failed")
TIMED = ("ttft_ms", "tpot_ms", "total_ms", "output_tokens")  # reported beside the scores
JUDGE_PHASE, EXECUTE_PHASE = "judge", "execute"
SAMPLE_MARK = "#"  # between a problem's name and the number of one of its samples


def save_cases(folder: RunFolder, cases: dict[str, Case]) -> None:
    folder.observe("cases", cases)


def read_cases(folder: RunFolder) -> dict[str, Case]:
    """The cases by item, in the data's order."""
    cases = folder.observation("cases", dict[str, Case])
    if cases is None or json_sha256(cases) != (folder.plan.provenance.scaffold or {}).get("cases_sha256"):
        raise EvidenceError(f"{folder}: observations/cases.json is not the answer key that the plan names.")
    return cases
