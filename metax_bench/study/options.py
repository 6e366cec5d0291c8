"""The settings of `metax-bench study` that are not in its file."""

import dataclasses
from pathlib import Path
from typing import Literal

from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder


@dataclasses.dataclass(kw_only=True)
class StudyOptions(Options):
    out: Path | None = option(None, "The study's folder. Default: a new one under reports/.")
    language: Literal["en", "zh"] | None = option(None, "The page's language. Default: the file's.", flag="--lang")
    prices: Path | None = option(None, "The price table of calls. Default: data/prices.yaml.")
    budget: float | None = option(None, "Stop before the cost of all runs together can pass this amount.", least=0.0)
    yes: bool = option(False, "Agree to a study of over 200 paid calls, and to its `up` commands.")
    timestamp: str | None = option(None, "The URL of an RFC 3161 authority, to stamp the times of plan and seal.")
    resume: Path | None = option(None, "Make the calls that this study lacks, and try its failed servers again.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            self.resume
            and self.out
            and self.resume.resolve() != self.out.resolve()
            and not RunFolder(self.resume).sealed
        ):
            raise SettingsError("--resume carries on in the study's own folder. Leave out --out.")
