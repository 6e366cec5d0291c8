"""The capacity suite's evaluator. notebooks/capacity.ipynb takes the same steps in the open."""

import copy
import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.analysis.statistics import proportion, quantile, series, tidy
from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.suites.capacity.attempts import Axis
from metax_bench.suites.capacity.checks import capacity_doubts
from metax_bench.suites.capacity.levels import MeasuredLevel, curves_of, measured_levels, once, verdicts, within
from metax_bench.suites.capacity.names import (
    ALSO_MEAN_AND_P90,
    DISTRIBUTIONS,
    GAP_PARTS,
    LOAD_UNITS,
    OF_A_LEVEL,
    OF_AN_INTERVAL,
    PARTS,
    given,
    turn_names,
)
from metax_bench.suites.capacity.search import highest_met
from metax_bench.suites.capacity.shapes import group_name, place_of, shape_group, shapes_of
from metax_bench.suites.capacity.soak import intervals, outages


def _figure(name: str, model: str, group: str | None, value: float | None, unit: str, n: int) -> Measurement:
    known = tidy(value) if value is not None and math.isfinite(value) else None
    return Measurement(name=f"capacity.{name}", model=model, group=group, value=known, unit=unit, n=n)


def _mean(values: NDArray[np.float64]) -> float | None:
    return float(values.mean()) if len(values) else None


def _cached_share(calls: pd.DataFrame) -> float | None:
    cached = calls.cache_read_tokens.to_numpy()
    told = calls.ok.to_numpy() & ~np.isnan(cached)
    prompts = np.nansum(calls.prompt_tokens.to_numpy()[told])
    return cached[told].sum() / prompts if prompts else None


def _of_turns(level: MeasuredLevel) -> Iterator[Measurement]:
    model, group = level.model, level.group
    for turn, name in enumerate(turn_names(level.settings["turns"])):
        served = level.timed[level.timed.ok & (level.timed.turn == turn)]
        for metric, part in (("ttft_ms", "p50"), ("ttft_ms", "p95"), ("prompt_tokens", "p50")):
            unit = DISTRIBUTIONS[metric]
            yield quantile(f"capacity.{name}.{metric}.{part}", model, served[metric], PARTS[part], unit, group)
        yield _figure(f"{name}.cached_share", model, group, _cached_share(served), "share", len(served))


def _of_intervals(level: MeasuredLevel) -> Iterator[Measurement]:
    model, group = level.model, level.group
    for place, interval in enumerate(intervals(level), start=1):
        name, calls, n = f"interval_{place}", interval.calls, len(interval.calls)
        yield _figure(f"{name}.began", model, group, math.floor(interval.span.opens), "s since 1970", n)
        yield _figure(f"{name}.seconds", model, group, interval.span.seconds, "s", n)
        yield proportion(f"capacity.{name}.success_rate", model, calls.ok, group)
        yield _figure(f"{name}.calls_per_s", model, group, interval.calls_per_s, "calls/s", n)
        yield _figure(f"{name}.output_tokens_per_s", model, group, interval.output_tokens_per_s, "tokens/s", n)
        for metric, part in (each.split(".") for each in OF_AN_INTERVAL):
            yield quantile(f"capacity.{name}.{metric}.{part}", model, calls[metric][calls.ok], PARTS[part], "ms", group)
    out_s = sum(outage.ended - outage.began for outage in outages(level))
    yield _figure("outage_s", model, group, out_s, "s", len(level.timed))


def _of_gaps(level: MeasuredLevel) -> Iterator[Measurement]:
    """They have no intervals: the gaps of one reply, and of the replies beside it, are far from independent."""
    gaps = level.gaps
    figures = {"mean": gaps.mean_ms(), **{part: gaps.quantile_ms(q) for part, q in GAP_PARTS.items()}}
    return (
        _figure(f"chunk_gap_ms.{part}", level.model, level.group, ms, "ms", len(gaps)) for part, ms in figures.items()
    )


def _of_level(level: MeasuredLevel) -> Iterator[Measurement]:
    model, group, timed, n = level.model, level.group, level.timed, len(level.timed)
    ok = timed.ok.to_numpy()
    every = {metric: timed[metric].to_numpy() for metric in DISTRIBUTIONS}
    seen = {metric: series(each if metric in ("queue_ms", "lag_ms") else each[ok]) for metric, each in every.items()}
    calls, read, written = map(level.per_second, ("calls", "prompt_tokens", "output_tokens"))
    figures = {
        "in_flight": level.in_flight(),
        "window_s": level.window_s,
        "calls_per_s": calls,
        "inputs_per_s": level.replies.batch * calls,
        "input_tokens_per_s": read,
        "output_tokens_per_s": written,
        "good_calls_per_s": level.per_second("calls", among="good"),
        "good_tokens_per_s": level.per_second("output_tokens", among="good"),
        "scheduled_total_ms.mean": _mean(seen["scheduled_total_ms"]),
        "total_ms.mean": _mean(seen["total_ms"]),
        "cached_share": _cached_share(timed),
        "total_tokens_per_s": read + written,
    }
    yield proportion("capacity.success_rate", model, timed.ok, group)
    yield _figure("achieved_load", model, group, level.achieved_load, LOAD_UNITS[level.axis], n)
    yield from (_figure(name, model, group, figures[name], unit, n) for name, unit in OF_A_LEVEL.items())
    for metric, unit in DISTRIBUTIONS.items():
        values = seen[metric]
        yield from (quantile(f"capacity.{metric}.{part}", model, values, q, unit, group) for part, q in PARTS.items())
        if metric in ALSO_MEAN_AND_P90:
            yield _figure(f"{metric}.mean", model, group, _mean(values), unit, len(values))
            yield quantile(f"capacity.{metric}.p90", model, values, 0.9, unit, group)
    yield from _of_gaps(level)
    yield from _of_turns(level)
    yield from _of_intervals(level) if level.soak else ()
    for limit in level.limits:
        yield proportion(f"capacity.within.{limit.name}", model, within(timed, limit), group)
    if level.limits:
        yield _figure("limits_met", model, group, level.met, "", n)


@once
def _measurements(level: MeasuredLevel) -> list[Measurement]:
    return list(_of_level(level))


def load_curve(measurements: Iterable[Measurement], model: str, shape: str | None = None) -> pd.DataFrame:
    """One model's measurements, of one shape if the run has any, as a table with a row for each load.

    The index is named for the kind of load. What its API cannot give is a column of nulls.
    """
    rows: dict[float, dict[str, float | None]] = {}
    axis = "concurrency"
    for measurement in measurements:
        if measurement.qualified_model != model:
            continue
        place = place_of(measurement.group)
        if place.shape and not shape:
            raise SettingsError(f"This run has shapes. Name one, as in load_curve(…, shape={place.shape!r}).")
        if place.axis and place.load and place.shape == shape:
            axis = place.axis
            rows.setdefault(place.load, {})[measurement.name.removeprefix("capacity.")] = measurement.value
    usual = [*OF_A_LEVEL, *(f"{metric}.{part}" for metric in DISTRIBUTIONS for part in PARTS)] if rows else []
    names, loads = list(dict.fromkeys([*(name for row in rows.values() for name in row), *usual])), sorted(rows)
    values = np.array([[rows[load].get(name) for name in names] for load in loads], dtype=float)
    return pd.DataFrame(values.reshape(len(loads), len(names)), pd.Index(loads, name=axis), names)


def knee(curve: pd.DataFrame) -> float | None:
    """The load with most throughput for its latency (Kleinrock's power). None if that is at an end of the curve."""
    power = (curve.calls_per_s / curve["scheduled_total_ms.mean"]).dropna()
    return float(power.index[int(power.argmax())]) if len(power) > 2 and 0 < power.argmax() < len(power) - 1 else None


def capacity_measurements(levels: list[MeasuredLevel]) -> list[Measurement]:
    """For each model and shape: what its levels show together, then each level's own, from the lowest load up."""
    measurements = []
    for (model, shape), own in curves_of(levels).items():
        group = shape_group(shape)
        each = [copy.copy(measurement) for level in own for measurement in _measurements(level)]
        curve, unit, n = load_curve(each, model, shape), LOAD_UNITS[own[0].axis], len(own)
        if own[0].limits:
            measurements.append(_figure("max_load", model, group, highest_met(verdicts(own, model, shape)), unit, n))
        measurements.append(_figure("knee", model, group, knee(curve), unit, n))
        measurements.append(_figure("peak_tokens_per_s", model, group, curve.output_tokens_per_s.max(), "tokens/s", n))
        measurements += each
    replies = {level.model: level.replies for level in levels}
    return [measurement for measurement in measurements if given(replies[measurement.model or ""], measurement.name)]


def _plan_faults(plan: Plan) -> Iterator[Fault]:
    settings, levels = plan.settings, [block for block in plan.work if block.phase == "measure"]
    if not (settings["trace"] or (settings["rate"] and settings["duration"])):  # there, --runs is only a cap
        yield from planned_faults(plan, "runs", (block.count // settings["turns"] for block in levels))
    axis: Axis = "speed" if settings["trace"] else "rate" if settings["rate"] else "concurrency"
    shapes, planned = shapes_of(settings), {block.group for block in levels}
    asked = {group_name(axis, load, shape) for load in settings[axis] for shape in shapes}
    if levels and {place_of(group).shape for group in planned} != set(shapes):
        yield Fault(
            "plan.json",
            None,
            "Its work has other shapes than its setting shapes.",
            "计划中的长度组合与其设置 shapes 不符。",
        )
    if asked and not (asked <= planned if settings["search"] else asked == planned):
        yield Fault(
            "plan.json",
            None,
            f"Its work has other levels than its setting {axis}.",
            f"计划中的各档与其设置 {axis} 不符。",
        )


def evaluate(evidence: Evidence) -> Evaluation:
    levels = measured_levels(evidence)
    faults = list(_plan_faults(evidence.plan))
    return Evaluation(capacity_measurements(levels), capacity_doubts(evidence, levels), faults=faults)
