"""What `doctor` and `conformance` find: named checks, each with a verdict and a reason."""

import dataclasses
from typing import Literal

from metax_bench.text import one_line

Verdict = Literal["ok", "warning", "failed", "skipped"]


@dataclasses.dataclass
class Check:
    name: str
    verdict: Verdict
    detail: str

    def __str__(self) -> str:
        return f"{self.verdict:8} {self.name:11} {one_line(self.detail)}"


def passed(checks: list[Check]) -> bool:
    return all(check.verdict != "failed" for check in checks)
