"""A scored run's answer key, `observations/cases.json`. The plan holds its digest, so it cannot change unnoticed."""

from typing import Any, Literal, NamedTuple

from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.folder import RunFolder


class Published(NamedTuple):
    """The authors' data set: its digest, its size, and the JSON digest of all its cases by item."""

    data_sha256: str
    items: int
    cases_sha256: str


Case = dict[str, Any]  # `expected`, perhaps `group`, and whatever else scoring needs
Origin = Literal["published", "altered", "stand-in", "own"]  # of a run's items

STATUSES = ("correct", "wrong", "unparsed", "truncated", "failed")
TIMED = ("ttft_ms", "tpot_ms", "total_ms", "output_tokens")  # reported beside the scores
JUDGE_PHASE, EXECUTE_PHASE = "judge", "execute"
SAMPLE_MARK = "#"  # between a problem's name and the number of one of its samples


def sample_marks(samples: int) -> list[str]:
    """What follows an item's name in each of its samples."""
    return [f"{SAMPLE_MARK}{sample + 1}" for sample in range(samples)] if samples > 1 else [""]


def save_cases(folder: RunFolder, cases: dict[str, Case]) -> None:
    folder.observe("cases", cases)


def read_cases(folder: RunFolder) -> dict[str, Case]:
    """The cases by item, in the data's order."""
    cases = folder.observation("cases", dict[str, Case])
    if cases is None or json_sha256(cases) != (folder.plan.provenance.scaffold or {}).get("cases_sha256"):
        raise EvidenceError(
            f"{folder}: observations/cases.json is not the answer key that the plan names.",
            "observations/cases.json 不是计划所指定的答案。",
        )
    return cases
