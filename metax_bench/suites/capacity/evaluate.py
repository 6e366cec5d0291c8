"""The capacity suite's evaluator. notebooks/capacity.ipynb takes the same steps in the open."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.analysis.statistics import proportion, quantile, tidy
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.suites.capacity.attempts import Axis, axis_and_load, group_name
from metax_bench.suites.capacity.checks import capacity_doubts
from metax_bench.suites.capacity.levels import MeasuredLevel, measured_levels, verdicts, within
from metax_bench.suites.capacity.names import DISTRIBUTIONS, LOAD_UNITS, OF_A_LEVEL, PARTS, turn_names
from metax_bench.suites.capacity.search import highest_met


def _figure(name: str, model: str, group: str | None, value: float | None, unit: str, n: int) -> Measurement:
    known = tidy(value) if value is not None and math.isfinite(value) else None
    return Measurement(name=f"capacity.{name}", model=model, group=group, value=known, unit=unit, n=n)


def _cached_share(served: pd.DataFrame) -> float | None:
    prompts = served.prompt_tokens[served.cache_read_tokens.notna()].sum()
    return served.cache_read_tokens.sum() / prompts if prompts else None


def _of_turns(level: MeasuredLevel) -> Iterator[Measurement]:
    model, group = level.model, level.group
    for turn, name in enumerate(turn_names(level.settings["turns"])):
        served = level.timed[level.timed.ok & (level.timed.turn == turn)]
        for metric, part in (("ttft_ms", "p50"), ("ttft_ms", "p95"), ("prompt_tokens", "p50")):
            unit = DISTRIBUTIONS[metric]
            yield quantile(f"capacity.{name}.{metric}.{part}", model, served[metric], PARTS[part], unit, group)
        yield _figure(f"{name}.cached_share", model, group, _cached_share(served), "share", len(served))


def _of_level(level: MeasuredLevel) -> Iterator[Measurement]:
    model, group, timed, n = level.model, level.group, level.timed, len(level.timed)
    served = timed[timed.ok]
    figures = {
        "in_flight": level.in_flight(),
        "window_s": level.window and level.window.seconds,
        "calls_per_s": level.per_second("calls"),
        "inputs_per_s": level.replies.batch * level.per_second("calls"),
        "input_tokens_per_s": level.per_second("prompt_tokens"),
        "output_tokens_per_s": level.per_second("output_tokens"),
        "good_calls_per_s": level.per_second("calls", among="good"),
        "good_tokens_per_s": level.per_second("output_tokens", among="good"),
        "scheduled_total_ms.mean": served.scheduled_total_ms.mean(),
        "total_ms.mean": served.total_ms.mean(),
        "cached_share": _cached_share(served),
    }
    yield proportion("capacity.success_rate", model, timed.ok, group)
    yield _figure("achieved_load", model, group, level.achieved_load, LOAD_UNITS[level.axis], n)
    yield from (_figure(name, model, group, figures[name], unit, n) for name, unit in OF_A_LEVEL.items())
    for metric, unit in DISTRIBUTIONS.items():
        values = (timed if metric in ("queue_ms", "lag_ms") else served)[metric]
        yield from (quantile(f"capacity.{metric}.{part}", model, values, q, unit, group) for part, q in PARTS.items())
    yield from _of_turns(level)
    for limit in level.limits:
        yield proportion(f"capacity.within.{limit.name}", model, within(timed, limit), group)
    if level.limits:
        yield _figure("limits_met", model, group, level.met, "", n)


def load_curve(measurements: Iterable[Measurement], model: str) -> pd.DataFrame:
    """One model's measurements as a table with a row for each load. The index is named for the kind of load.

    What its API cannot give is a column of nulls.
    """
    rows: dict[float, dict[str, float | None]] = {}
    axis = "concurrency"
    for measurement in measurements:
        if measurement.qualified_model == model and measurement.group:
            axis, load = axis_and_load(measurement.group)
            rows.setdefault(load, {})[measurement.name.removeprefix("capacity.")] = measurement.value
    curve = pd.DataFrame.from_dict(rows, orient="index", dtype=float).sort_index().rename_axis(axis)
    usual = [*OF_A_LEVEL, *(f"{metric}.{part}" for metric in DISTRIBUTIONS for part in PARTS)]
    return curve.reindex(columns=list(dict.fromkeys([*curve.columns, *usual]))) if rows else curve


def knee(curve: pd.DataFrame) -> float | None:
    """The load with most throughput for its latency (Kleinrock's power). None if that is at an end of the curve."""
    power = (curve.calls_per_s / curve["scheduled_total_ms.mean"]).dropna()
    return float(power.index[int(power.argmax())]) if len(power) > 2 and 0 < power.argmax() < len(power) - 1 else None


def capacity_measurements(levels: list[MeasuredLevel]) -> list[Measurement]:
    """For each model: what its levels show together, then each level's own, from the lowest load up."""
    measurements = []
    for model in dict.fromkeys(level.model for level in levels):
        own = sorted((level for level in levels if level.model == model), key=lambda level: level.load)
        each = [measurement for level in own for measurement in _of_level(level)]
        curve, unit, n = load_curve(each, model), LOAD_UNITS[own[0].axis], len(own)
        if own[0].limits:
            measurements.append(_figure("max_load", model, None, highest_met(verdicts(own, model)), unit, n))
        measurements.append(_figure("knee", model, None, knee(curve), unit, n))
        measurements.append(_figure("peak_tokens_per_s", model, None, curve.output_tokens_per_s.max(), "tokens/s", n))
        measurements += each
    replies = {level.model: level.replies for level in levels}
    return [measurement for measurement in measurements if replies[measurement.model or ""].give(measurement.name)]


def _plan_faults(plan: Plan) -> Iterator[Fault]:
    settings, levels = plan.settings, [block for block in plan.work if block.phase == "measure"]
    if not (settings["trace"] or (settings["rate"] and settings["duration"])):  # there, --runs is only a cap
        yield from planned_faults(plan, "runs", (block.count // settings["turns"] for block in levels))
    axis: Axis = "speed" if settings["trace"] else "rate" if settings["rate"] else "concurrency"
    asked, planned = {group_name(axis, load) for load in settings[axis]}, {block.group for block in levels}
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
