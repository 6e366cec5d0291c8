"""Two capacity runs side by side, level by level."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from metax_bench.compare.contrasts import FEWEST, ClosedLoop, Contrast, closed_loop_contrast, rate_contrast
from metax_bench.compare.pairing import Models, Row, Side, time_rows, untested
from metax_bench.suites.capacity.levels import MeasuredLevel, measured_levels
from metax_bench.suites.capacity.windows import Window

SCHEDULED = ("scheduled_ttft_ms", "tpot_ms", "scheduled_total_ms")


class Throughput(NamedTuple):
    """`what` and `among` are as `MeasuredLevel.per_second` takes them."""

    name: str
    unit: str
    what: str
    among: str = "ok"

    def of(self, level: MeasuredLevel) -> float:
        return level.per_second(self.what, self.among) * (level.replies.batch if self.what == "calls" else 1)

    def amounts(self, calls: pd.DataFrame) -> "pd.Series[float]":
        each = pd.Series(1.0, calls.index) if self.what == "calls" else calls[self.what]
        return each.where(calls[self.among], 0).fillna(0)


OUTPUT = Throughput("output_tokens_per_s", "tokens/s", "output_tokens")
GOODPUT = Throughput("good_tokens_per_s", "tokens/s", "output_tokens", "good")
INPUTS = Throughput("inputs_per_s", "inputs/s", "calls"), Throughput("input_tokens_per_s", "tokens/s", "prompt_tokens")


def _rates(level: MeasuredLevel, throughput: Throughput) -> list[float]:
    """A throughput in equal parts of a level's window, scaled so that their mean is the report's figure."""
    if not level.window:
        return []
    calls, edges = level.calls, np.linspace(level.window.opens, level.window.closes, FEWEST + 1)
    shares = (Window(*part).shares(calls.first_s, calls.last_s) for part in itertools.pairwise(edges))
    parts, whole = [float((throughput.amounts(calls) * share).sum()) for share in shares], throughput.of(level)
    return [whole * part * FEWEST / (sum(parts) or 1) for part in parts]


def _closed_loop(level: MeasuredLevel, throughput: Throughput) -> ClosedLoop:
    """With the calls that met the full load from end to end, or if those are too few, with all."""
    calls = level.timed
    if level.window:
        later = calls if level.settings["ramp"] else calls.iloc[int(level.load) :]
        if len(loaded := later[later.end_s <= level.window.closes]) >= FEWEST:
            calls = loaded
    return ClosedLoop(throughput.of(level), throughput.amounts(calls), calls.scheduled_total_ms.fillna(0))


def _writing_ms(level: MeasuredLevel) -> "pd.Series[float]":
    """Without the wait in a queue, which under overload grows however steadily the server writes."""
    calls = level.timed
    return (calls.last_token_ms - calls.ttft_ms).where(calls.last_token_ms > calls.ttft_ms, calls.total_ms)


def _contrast(a: MeasuredLevel, b: MeasuredLevel, throughput: Throughput) -> Contrast:
    if a.axis == "concurrency":
        return closed_loop_contrast(_closed_loop(a, throughput), _closed_loop(b, throughput))
    return rate_contrast(_rates(a, throughput), _rates(b, throughput), _writing_ms(a), _writing_ms(b))


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """Each level's last attempt, timed from when its calls were due."""
    others = {level.group: level for level in measured_levels(other.evidence) if level.model == models[1]}
    for a in sorted(measured_levels(baseline.evidence), key=lambda level: level.load):
        if a.model != models[0] or not (b := others.get(a.group)):
            continue
        written = (OUTPUT, GOODPUT) if a.limits and b.limits else (OUTPUT,)
        for throughput in written if a.replies.written else INPUTS:
            yield Row(f"capacity.{throughput.name}", throughput.unit, a.group, _contrast(a, b, throughput))
        yield from time_rows("capacity", a.group, a.timed, b.timed, False, SCHEDULED)
    yield from untested(baseline, other, models, ["capacity.max_load"])
