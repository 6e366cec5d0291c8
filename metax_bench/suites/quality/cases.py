"""A scored run's answer key, `observations/cases.json`. The plan holds its digest, so it cannot change unnoticed."""

import re
from typing import Any, Literal, NamedTuple

from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.folder import RunFolder


class Published(NamedTuple):
    """The authors' data set: its digest, its size, and the JSON digest of all its cases and options by item."""

    data_sha256: str
    items: int
    cases_sha256: str
    options_sha256: str | None = None


Case = dict[str, Any]  # `expected`, perhaps `group`, and whatever else scoring needs
Origin = Literal["published", "altered", "stand-in", "own"]  # of a run's items

STATUSES = ("correct", "wrong", "unparsed", "truncated", "failed")
UNSCORED = "unscored"  # in no denominator: what went wrong says nothing of the model
TIMED = ("ttft_ms", "tpot_ms", "total_ms", "output_tokens")  # reported beside the scores
EXECUTE_PHASE = "execute"
SAMPLE_MARK = "#"  # between a problem's name and the number of one of its samples
_OPTION_DIGEST = re.compile(r"[0-9]{1,2}:[0-9a-f]{8}")


def sample_marks(samples: int) -> list[str]:
    """What follows an item's name in each of its samples."""
    return [f"{SAMPLE_MARK}{sample + 1}" for sample in range(samples)] if samples > 1 else [""]


def save_cases(folder: RunFolder, cases: dict[str, Case]) -> None:
    folder.observe("cases", cases)


def save_options(folder: RunFolder, options: dict[str, list[str]]) -> None:
    folder.observe("options", options)


def read_options(folder: RunFolder) -> dict[str, list[str]]:
    """By item, its `option_digests`. They stand apart from the cases, whose digest decides which runs compare."""
    options = folder.observation("options", dict[str, list[str]]) or {}
    if not all(_OPTION_DIGEST.fullmatch(digest) for digests in options.values() for digest in digests):
        raise EvidenceError(
            f"{folder}: observations/options.json holds something that is not an option's digest.",
            "observations/options.json 含有不是选项摘要的内容。",
        )
    return options


def read_cases(folder: RunFolder) -> dict[str, Case]:
    """The cases by item, in the data's order."""
    cases = folder.observation("cases", dict[str, Case])
    if cases is None or json_sha256(cases) != (folder.plan.provenance.scaffold or {}).get("cases_sha256"):
        raise EvidenceError(
            f"{folder}: observations/cases.json is not the answer key that the plan names.",
            "observations/cases.json 不是计划所指定的答案。",
        )
    return cases
