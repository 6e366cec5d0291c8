"""What one repeat came to. Measuring and evaluating read it with the same function, from the same files."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from metax_bench.harness.errors import AttemptError

PERCENTILES = 50, 95, 99
MOST_FAILED = 0.01  # failures are quick and cluster, so beyond this share the rest says nothing of the database


@dataclasses.dataclass
class Result:
    """`figures` has each throughput, and each latency as OPERATION_ms.pNN. They leave out what `failed`."""

    figures: dict[str, float]
    made: int
    failed: int

    def __post_init__(self) -> None:
        if self.made <= 0 or self.failed > MOST_FAILED * self.made:
            raise AttemptError("errors" if self.failed else "idle")


Files = Callable[[str], str | None]
Reader = Callable[[Files, Mapping[str, Any]], Result]  # the repeat's files by name, and the plan's settings
