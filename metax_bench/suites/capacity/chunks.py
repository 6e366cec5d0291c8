"""What only the log holds: when each chunk of each reply arrived. It is read once for all levels, block by block."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metax_bench.analysis.tables import chunk_gaps

Ints = NDArray[np.int64]


class Gaps:
    """Every gap between two chunks, exactly. Each length in microseconds is kept once, with how often it came."""

    def __init__(self) -> None:
        self._lengths: Ints = np.zeros(0, np.int64)
        self._counts: Ints = np.zeros(0, np.int64)

    def add(self, gaps_us: Ints) -> None:
        lengths, counts = np.unique(gaps_us, return_counts=True)
        if len(self._lengths):
            lengths, places = np.unique(np.concatenate([self._lengths, lengths]), return_inverse=True)
            counts = np.bincount(places, np.concatenate([self._counts, counts])).astype(np.int64)
        self._lengths, self._counts = lengths, counts

    def __len__(self) -> int:
        return int(self._counts.sum())

    def mean_ms(self) -> float | None:
        return float(np.sum(self._lengths.astype(float) * self._counts)) / len(self) / 1e3 if len(self) else None

    def quantile_ms(self, q: float) -> float | None:
        """Between the two nearest gaps, as `numpy.quantile` has it."""
        if not (n := len(self)):
            return None
        place = q * (n - 1)
        low, high = self._lengths[np.searchsorted(self._counts.cumsum(), [int(place), np.ceil(place)], "right")]
        return float(low + (high - low) * (place % 1)) / 1e3


class Wanted(NamedTuple):
    """Rows of the log, from 0: those whose gaps are pooled, and those whose own are kept."""

    pooled: Ints
    kept: Ints


class Chunks(NamedTuple):
    gaps: Gaps
    kept_us: dict[int, Ints]


def _of_rows(rows: Ints, first: int, edges: Ints, gaps_us: Ints) -> Iterator[tuple[int, Ints]]:
    """The gaps of those rows that lie in a block, which begins with the row `first`."""
    low, high = np.searchsorted(rows, [first, first + len(edges) - 1])
    return ((row, gaps_us[edges[row - first] : edges[row - first + 1]]) for row in rows[low:high].tolist())


def read_chunks(log: Path, wanted: Sequence[Wanted]) -> list[Chunks]:
    found = [Chunks(Gaps(), {}) for _ in wanted]
    ordered, first = [Wanted(np.sort(each.pooled), np.sort(each.kept)) for each in wanted], 0
    for edges, gaps_us in chunk_gaps(log):
        for rows, chunks in zip(ordered, found, strict=True):
            if pooled := [gaps for _, gaps in _of_rows(rows.pooled, first, edges, gaps_us)]:
                chunks.gaps.add(np.concatenate(pooled))
            chunks.kept_us.update((row, gaps.copy()) for row, gaps in _of_rows(rows.kept, first, edges, gaps_us))
        first += len(edges) - 1
    return found
