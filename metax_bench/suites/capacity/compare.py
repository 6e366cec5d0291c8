"""Two capacity runs side by side, level by level."""

import itertools
from collections.abc import Iterator

import numpy as np

from metax_bench.compare.contrasts import FEWEST, ClosedLoop, Contrast, closed_loop_contrast, rate_contrast
from metax_bench.compare.pairing import Models, Row, Side, time_rows, untested
from metax_bench.suites.capacity.levels import MeasuredLevel, measured_levels
from metax_bench.suites.capacity.windows import Window

SCHEDULED = ("scheduled_ttft_ms", "tpot_ms", "scheduled_total_ms")


def _rates(level: MeasuredLevel, among: str) -> list[float]:
    """Output tokens a second in equal parts of a level's window, scaled so that their mean is the report's figure."""
    if not level.window:
        return []
    calls, edges = level.calls[level.calls[among]], np.linspace(level.window.opens, level.window.closes, FEWEST + 1)
    shares = (Window(*part).shares(calls.first_s, calls.last_s) for part in itertools.pairwise(edges))
    tokens, whole = (
        [float((calls.output_tokens * share).sum()) for share in shares],
        level.per_second("output_tokens", among),
    )
    return [whole * part * FEWEST / (sum(tokens) or 1) for part in tokens]


def _closed_loop(level: MeasuredLevel, among: str) -> ClosedLoop:
    """With the calls that met the full load from end to end, or if those are too few, with all."""
    calls = level.timed
    if level.window:
        later = calls if level.settings["ramp"] else calls.iloc[int(level.load) :]
        if len(loaded := later[later.end_s <= level.window.closes]) >= FEWEST:
            calls = loaded
    tokens = calls.output_tokens.where(calls[among], 0).fillna(0)
    return ClosedLoop(level.per_second("output_tokens", among), tokens, calls.scheduled_total_ms.fillna(0))


def _throughput(a: MeasuredLevel, b: MeasuredLevel, among: str) -> Contrast:
    if a.axis == "concurrency":
        return closed_loop_contrast(_closed_loop(a, among), _closed_loop(b, among))
    return rate_contrast(_rates(a, among), _rates(b, among), a.timed.total_ms, b.timed.total_ms)


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """Each level's last attempt, timed from when its calls were due."""
    others = {level.group: level for level in measured_levels(other.evidence) if level.model == models[1]}
    for a in sorted(measured_levels(baseline.evidence), key=lambda level: level.load):
        if a.model != models[0] or not (b := others.get(a.group)):
            continue
        for name, among in [("output", "ok"), *([("good", "good")] if a.limits and b.limits else [])]:
            yield Row(f"capacity.{name}_tokens_per_s", "tokens/s", a.group, _throughput(a, b, among))
        yield from time_rows("capacity", a.group, a.timed, b.timed, False, SCHEDULED)
    yield from untested(baseline, other, models, ["capacity.max_load"])
