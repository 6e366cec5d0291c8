"""A capacity run's levels, for a study."""

from collections.abc import Iterator
from typing import Any, Literal

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.suites.capacity.shapes import limits_of, place_of

_KINDS: dict[str, Literal["users", "rate"]] = {"concurrency": "users", "rate": "rate"}


def load_points(plan: Plan, summary: Summary) -> Iterator[LoadPoint]:
    settings, levels = plan.settings, dict[tuple[str, str], dict[str, Any]]()
    for measurement in summary.measurements:
        if measurement.qualified_model and measurement.group:
            levels.setdefault((measurement.qualified_model, measurement.group), {})[measurement.name] = (
                measurement.value
            )
    only_shape = settings["trace"] or settings["prompts"] or f"{settings['input_tokens']}/{settings['max_tokens']}"
    for (model, group), values in levels.items():
        shape, axis, load = place_of(group)
        if not (axis and load):
            continue
        met = values.get("capacity.limits_met")
        yield LoadPoint(
            model=model,
            shape=shape or only_shape,
            kind=_KINDS.get(axis, "other"),
            load=load,
            met=None if met is None else bool(met),
            tokens_per_s=values.get("capacity.output_tokens_per_s"),
            user_tokens_per_s=values.get("capacity.decode_tokens_per_s.p50"),
            calls_per_s=values.get("capacity.calls_per_s"),
            tokens_per_joule=values.get("gpu.tokens_per_joule"),
            limits=", ".join(map(str, limits_of(settings, shape))),
            group=group,
        )
