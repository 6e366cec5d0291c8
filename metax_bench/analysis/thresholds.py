"""Gates: limits that a run's measurements must meet."""

import difflib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Protocol

import msgspec

from metax_bench.config.files import read_yaml
from metax_bench.errors import SettingsError
from metax_bench.evidence.edits import edited_files
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Limit, Plan
from metax_bench.evidence.summary import Gate, Measurement

Thresholds = Path | str | Mapping[str, Mapping[str, float]]  # a YAML file, or what it would hold

EXAMPLE = "latency.success_rate: {min: 0.99}"


def _shape_and_name(key: str) -> tuple[str | None, str]:
    """A limit for one shape is written as in --limit: 1024/256:NAME."""
    found = re.fullmatch(r"(\d+/\d+):\s*(.*)", key)
    return (found[1], found[2]) if found else (None, key)


def _shape_of(group: str | None) -> str | None:
    return found[1] if (found := re.match(r"shape=([^,]+)", group or "")) else None


def read_thresholds(given: Thresholds, known: Collection[str], groups: Iterable[str | None] = ()) -> dict[str, Limit]:
    """The limits in a mapping or YAML file of `name: {min, max}`. Names must be `known`, and shapes in `groups`."""
    source = "The thresholds" if isinstance(given, Mapping) else given
    entries = given if isinstance(given, Mapping) else read_yaml(Path(given), dict[str, object])
    if not entries:
        raise SettingsError(f"{source}: there is no limit. Write lines like {EXAMPLE}.")
    limits, shapes = {}, list(dict.fromkeys(filter(None, map(_shape_of, groups))))
    for key, entry in entries.items():
        shape, name = _shape_and_name(key)
        if shape and shape not in shapes:
            cure = f"Its shapes: {', '.join(shapes)}" if shapes else "It has none, so leave the shape out"
            raise SettingsError(f"{source}: this run does not have the shape {shape}. {cure}.")
        if name not in known:
            nearest = ", ".join(difflib.get_close_matches(name.lower(), known, cutoff=0))
            raise SettingsError(f"{source}: this run measures nothing called {name!r}. The nearest names: {nearest}.")
        try:
            limits[key] = _limit(entry)
        except ValueError as error:
            raise SettingsError(f"{source}: {name} has no usable limit: {error}. Write it like {EXAMPLE}.") from None
    return limits


def _limit(entry: object) -> Limit:
    limit = msgspec.convert(entry, Limit, strict=False)
    bounds = [bound for bound in (limit.min, limit.max) if bound is not None]
    if not bounds or not all(map(math.isfinite, bounds)) or bounds != sorted(bounds):
        raise ValueError("it needs a min, a max, or both with the min no greater than the max")
    return limit


def _within(value: float | None, limit: Limit) -> bool:
    return value is not None and (limit.min is None or value >= limit.min) and (limit.max is None or value <= limit.max)


def _judged(measurement: Measurement, limit: Limit, successes: dict[tuple[str, str | None], float]) -> float | None:
    """A quantile or a mean covers only what succeeded. It is not known if failures could put it past the limit."""
    namespace, part = measurement.name.partition(".")[0], measurement.name.rpartition(".")[2]
    percentile = re.fullmatch(r"p(\d\d)", part)
    q = (
        int(percentile[1]) / 100
        if percentile
        else {"min": 0.0, "max": 1.0, "mean": 1.0 if limit.max is not None else 0.0}.get(part)
    )
    if q is None:
        return measurement.value
    name = f"{namespace}.success_rate"
    succeeded = successes.get((name, measurement.group), successes.get((name, None), 1.0))
    needed = max(0 if limit.max is None else q, 0 if limit.min is None else round(1 - q, 2))
    return measurement.value if succeeded >= needed else None


def gates(limits: dict[str, Limit], measurements: list[Measurement], plan: Plan) -> list[Gate]:
    """Each limit against each model: its overall measurement if it has one, else that of every group.

    A shape's own limit takes the place of the general one of that name.
    """
    held, places = [], list(map(_shape_and_name, limits))
    for (shape, name), limit in zip(places, limits.values(), strict=True):
        replaced = {other for other, its_name in places if other and its_name == name}
        for qualified_model in plan.models:
            model, target = plan.split(qualified_model)
            own = [m for m in measurements if m.model in (model, None) and m.target == target]
            successes = {(m.name, m.group): m.value or 0.0 for m in own if m.name.endswith(".success_rate")}
            found = {m.group: _judged(m, limit, successes) for m in own if m.name == name}
            if shape:
                values = {group: value for group, value in found.items() if _shape_of(group) == shape}
                values = values or {f"shape={shape}": None}
            elif found and None not in found:
                values = {group: value for group, value in found.items() if _shape_of(group) not in replaced}
            else:
                values = {None: found.get(None)}
            for group, value in values.items():
                held.append(
                    Gate(
                        name=name,
                        model=model,
                        target=target,
                        group=group,
                        limit=limit,
                        value=value,
                        passed=_within(value, limit),
                    )
                )
    return held


def _miss(gate: Gate) -> str:
    subject = f"{gate.name} of {gate.subject}"
    if gate.value is None:
        return f"{subject} was not measured, or too many failures hide it"
    if gate.limit.min is not None and gate.value < gate.limit.min:
        return f"{subject} is {gate.value:.10g}, below the min of {gate.limit.min:.10g}"
    return f"{subject} is {gate.value:.10g}, above the max of {gate.limit.max:.10g}"


class _Reported(Protocol):
    @property
    def folder(self) -> RunFolder: ...


def assert_thresholds(run: _Reported | RunFolder | Path | str, thresholds: Thresholds | None = None) -> None:
    """Raise AssertionError unless a run, or its folder, was completed and meets these limits and those of its plan."""
    __tracebackhide__ = True
    folder = RunFolder.open(run) if isinstance(run, Path | str) else run if isinstance(run, RunFolder) else run.folder
    summary = folder.summary
    problems = [_miss(gate) for gate in summary.gates if not gate.passed]
    if edited := edited_files(folder):
        problems = [f"It was edited after it was sealed: {', '.join(edited)}."]
    elif summary.status != "completed":  # it may lack any name, so there is no telling a misspelt one
        causes = [flag.message for flag in summary.flags if flag.code in ("partial", "failures")]
        problems = [f"Its status is {summary.status}.", *causes]
    elif thresholds is not None:
        names, groups = {each.name for each in summary.measurements}, (each.group for each in summary.measurements)
        limits = read_thresholds(thresholds, names, groups)
        problems += [_miss(gate) for gate in gates(limits, summary.measurements, folder.plan) if not gate.passed]
    if problems:
        mark = " (simulated)" if summary.attribution == "simulated" else ""
        raise AssertionError("\n  ".join([f"The run in {folder}{mark} does not pass:", *dict.fromkeys(problems)]))
