"""Whether one combination's lead over another could be chance. The tests are those of `compare`."""

import math
from collections.abc import Sequence

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.compare.pairing import Row, compared_rows
from metax_bench.study.decision import CLOSE
from metax_bench.study.members import FinishedRun


class Noise:
    def __init__(self, runs: Sequence[FinishedRun]) -> None:
        self._runs = {point: run for run in runs for point in run.load_points}
        self._compared: dict[tuple[str, ...], list[Row]] = {}

    def _rows(self, before: LoadPoint, after: LoadPoint) -> list[Row]:
        first, second = self._runs[before], self._runs[after]
        if (key := (first.member.name, before.model, second.member.name, after.model)) not in self._compared:
            self._compared[key] = [
                row for _, row in compared_rows(first.sides[before.model], second.sides[after.model])
            ]
        return [row for row in self._compared[key] if row.group == after.group]

    def margin(self, point: LoadPoint, other: LoadPoint, among: int) -> float:
        """How far two levels may differ in throughput by chance, as the logarithm of their ratio.

        The best of many is partly the luckiest, so each interval is widened for the `among` comparisons that are made.
        """
        if point.group != other.group:  # only like levels can be tested against each other
            return math.hypot(self.margin(point, point, among), self.margin(other, other, among)) / math.sqrt(2)
        contrast = next((row.contrast for row in self._rows(point, other) if row.unit == "tokens/s"), None)
        if not (contrast and (interval := contrast.interval(among)) and interval[0] > -1):
            return math.inf
        return (math.log1p(interval[1]) - math.log1p(interval[0])) / 2

    def is_better(self, point: LoadPoint, than: LoadPoint, among: int) -> bool:
        """Whether any figure of one level is better beyond chance, and by more than two starts of one server differ."""
        rows = [row for row in self._rows(than, point) if row.contrast.error]
        large = (row for row in rows if row.contrast.scale != "relative" or abs(row.contrast.change or 0) > CLOSE)
        intervals = ((row.unit, row.contrast.interval(among * len(rows))) for row in large)
        return any(ci[1] < 0 if unit == "ms" else ci[0] > 0 for unit, ci in intervals if ci)
