"""A capacity run's levels, for a study."""

from collections.abc import Iterator
from typing import Any, Literal

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.suites.capacity.attempts import axis_and_load
from metax_bench.suites.capacity.slos import parse_slos

_KINDS: dict[str, Literal["users", "rate"]] = {"concurrency": "users", "rate": "rate"}


def load_points(plan: Plan, summary: Summary) -> Iterator[LoadPoint]:
    settings, levels = plan.settings, dict[tuple[str, str], dict[str, Any]]()
    for measurement in summary.measurements:
        if measurement.qualified_model and measurement.group:
            levels.setdefault((measurement.qualified_model, measurement.group), {})[measurement.name] = (
                measurement.value
            )
    shape = settings["trace"] or settings["prompts"] or f"{settings['input_tokens']}/{settings['max_tokens']}"
    for (model, group), values in levels.items():
        axis, load = axis_and_load(group)
        met = values.get("capacity.limits_met")
        yield LoadPoint(
            model=model,
            shape=shape,
            kind=_KINDS.get(axis, "other"),
            load=load,
            met=None if met is None else bool(met),
            tokens_per_s=values.get("capacity.output_tokens_per_s"),
            user_tokens_per_s=values.get("capacity.decode_tokens_per_s.p50"),
            calls_per_s=values.get("capacity.calls_per_s"),
            tokens_per_joule=values.get("gpu.tokens_per_joule"),
            limits=", ".join(map(str, parse_slos(settings["limits"]))),
        )
