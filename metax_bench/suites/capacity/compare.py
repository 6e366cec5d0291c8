"""Two capacity runs side by side, level by level."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metax_bench.compare.contrasts import FEWEST, ClosedLoop, Contrast, closed_loop_contrast, rate_contrast
from metax_bench.compare.pairing import Models, Row, Side, time_rows
from metax_bench.suites.capacity.levels import MeasuredLevel, curves_of, measured_levels
from metax_bench.suites.capacity.shapes import shape_group, shapes_of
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

    def amounts(self, calls: pd.DataFrame) -> NDArray[np.float64]:
        each = 1.0 if self.what == "calls" else np.nan_to_num(calls[self.what].to_numpy(float))
        return np.where(calls[self.among].to_numpy(), each, 0.0)


OUTPUT = Throughput("output_tokens_per_s", "tokens/s", "output_tokens")
GOODPUT = Throughput("good_tokens_per_s", "tokens/s", "output_tokens", "good")
INPUTS = Throughput("inputs_per_s", "inputs/s", "calls"), Throughput("input_tokens_per_s", "tokens/s", "prompt_tokens")


def _rates(level: MeasuredLevel, throughput: Throughput) -> list[float]:
    """A throughput in equal parts of a level's longest window, scaled so that their mean is the report's figure."""
    if not level.window:
        return []
    calls, edges = level.calls, np.linspace(level.window.opens, level.window.closes, FEWEST + 1)
    shares = (Window(*part).shares(calls.first_s, calls.last_s) for part in itertools.pairwise(edges))
    parts, whole = [float((throughput.amounts(calls) * share).sum()) for share in shares], throughput.of(level)
    return [whole * part * FEWEST / (sum(parts) or 1) for part in parts]


def _closed_loop(level: MeasuredLevel, throughput: Throughput) -> ClosedLoop:
    """With the calls that met the full load from end to end, or if those are too few, with all."""
    calls, ends = level.timed, level.timed.end_s.to_numpy()
    loaded = (np.arange(len(calls)) >= (0 if level.settings["ramp"] else level.load)) & (
        ends <= max((window.closes for window in level.windows), default=-np.inf)
    )
    kept = loaded if loaded.sum() >= FEWEST else slice(None)
    times = np.nan_to_num(calls.scheduled_total_ms.to_numpy())
    return ClosedLoop(throughput.of(level), throughput.amounts(calls)[kept], times[kept])


def _writing_ms(level: MeasuredLevel) -> "pd.Series[float]":
    """Without the wait in a queue, which under overload grows however steadily the server writes."""
    calls = level.timed
    return (calls.last_token_ms - calls.ttft_ms).where(calls.last_token_ms > calls.ttft_ms, calls.total_ms)


def _contrast(a: MeasuredLevel, b: MeasuredLevel, throughput: Throughput) -> Contrast:
    if a.axis == "concurrency":
        return closed_loop_contrast(_closed_loop(a, throughput), _closed_loop(b, throughput))
    return rate_contrast(_rates(a, throughput), _rates(b, throughput), _writing_ms(a), _writing_ms(b))


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """Each level, timed from when its calls were due, and then each shape's highest load within its limits."""
    others = {level.group: level for level in measured_levels(other.evidence) if level.model == models[1]}
    for a in itertools.chain(*curves_of(measured_levels(baseline.evidence)).values()):
        if a.model != models[0] or not (b := others.get(a.group)):
            continue
        written = (OUTPUT, GOODPUT) if a.limits and b.limits else (OUTPUT,)
        for throughput in written if a.replies.written else INPUTS:
            yield Row(f"capacity.{throughput.name}", throughput.unit, a.group, _contrast(a, b, throughput))
        yield from time_rows("capacity", a.group, a.timed, b.timed, False, SCHEDULED)
    for group in map(shape_group, shapes_of(baseline.evidence.plan.settings)):
        before = baseline.summary.find("capacity.max_load", models[0], group)
        after = other.summary.find("capacity.max_load", models[1], group)
        if before and after and before.unit == after.unit and (values := (before.value, after.value)) != (None, None):
            yield Row(before.name, before.unit, group, Contrast("relative", values, (before.n, after.n), single=True))
