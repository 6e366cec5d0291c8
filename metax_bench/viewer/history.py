"""One measurement over time. Only runs that measured the same thing share a chart, or a line."""

import dataclasses
import math
from collections.abc import Iterable

from metax_bench.analysis.defaults import with_defaults
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement
from metax_bench.viewer.lines import as_text
from metax_bench.viewer.runs import ListedRun

LARGEST = 1e100  # a stranger's summary may hold numbers that no axis can span


@dataclasses.dataclass
class Point:
    """`joined` is false for a run that was cut short or edited, or is known not to verify."""

    run: ListedRun
    measurement: Measurement
    value: float
    joined: bool
    edited: bool


@dataclasses.dataclass
class Chart:
    """The runs of one benchmark, all simulated or all real, the oldest first. Positions are percentages."""

    plan: Plan
    fingerprint: str
    simulated: bool
    unit: str
    lines: dict[tuple[str, ...], list[Point]] = dataclasses.field(default_factory=dict)  # by model and target
    places: dict[ListedRun, int] = dataclasses.field(default_factory=dict)
    ticks: list[float] = dataclasses.field(default_factory=list)
    particulars: dict[str, str] = dataclasses.field(default_factory=dict)  # beside its suite's other charts

    @property
    def points(self) -> list[Point]:
        points = (point for line in self.lines.values() for point in line)
        return sorted(points, key=lambda point: -self.places[point.run])

    @property
    def dated(self) -> list[ListedRun]:
        """The runs whose dates fit under the axis."""
        runs = list(self.places)
        return runs[:: math.ceil(len(runs) / 4)]

    def x(self, run: ListedRun) -> str:
        return f"{100 * (self.places[run] + 0.5) / len(self.places):.2f}%"

    def y(self, value: float) -> str:
        low, high = self.ticks[0], self.ticks[-1]
        return f"{min(max(100 * (high - value) / (high - low), 0), 100):.2f}%"


def _ticks(values: list[float]) -> list[float]:
    """Round numbers that span the values, and zero."""
    from matplotlib.ticker import MaxNLocator

    low, high = min(0, *values), max(0, *values)
    return [float(tick) for tick in MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high or 1)]


def measured(runs: Iterable[ListedRun]) -> dict[tuple[str, str], list[tuple[ListedRun, Measurement]]]:
    """Every value of the runs, by its name and group."""
    found: dict[tuple[str, str], list[tuple[ListedRun, Measurement]]] = {}
    for run in runs:
        for measurement in run.summary.measurements if run.summary else ():
            if measurement.value is not None and abs(measurement.value) < LARGEST:
                found.setdefault((measurement.name, measurement.group or ""), []).append((run, measurement))
    return found


def varies(found: list[tuple[ListedRun, Measurement]]) -> bool:
    """Whether any model's value has ever changed on one benchmark."""
    values = {
        (run.summary.fingerprints.get("benchmark"), m.qualified_model, m.value) for run, m in found if run.summary
    }
    return len(values) > len({value[:2] for value in values})


def _points(found: list[tuple[ListedRun, Measurement]]) -> Iterable[Point]:
    """A copy of a run, such as its report in the other language, adds no point."""
    edited = {run: run.edited() for run in dict(found)}
    sound = {run: not edited[run] and run.state() not in ("faulty", "damaged") for run in edited}
    points: dict[object, Point] = {}
    for run, measurement in found:
        assert run.plan and run.summary and measurement.value is not None
        key = run.plan.run_id, run.started, measurement.qualified_model, measurement.value
        if key not in points or not points[key].joined:
            joined = sound[run] and run.summary.status == "completed"
            points[key] = Point(run, measurement, measurement.value, joined, edited[run])
    return points.values()


def charts(found: list[tuple[ListedRun, Measurement]]) -> list[Chart]:
    """From the values of one name and group, the newest first. Charts of a single run come last."""
    made: dict[tuple[str, bool, str], Chart] = {}
    for point in _points(found):
        run, plan = point.run, point.run.plan
        assert plan and run.summary
        measurement, benchmark = point.measurement, json_sha256(with_defaults(plan).facets()["benchmark"])
        attribution = run.summary.attribution_of(measurement.qualified_model)
        key = benchmark, attribution == "simulated", measurement.unit
        target = plan.endpoints.get(measurement.target, plan.target)
        line = (
            measurement.qualified_model or "",
            target.url if target.url and target.kind != "sim" else target.kind,
            attribution,
        )
        chart = made.setdefault(key, Chart(plan, *key))
        chart.lines.setdefault(line, []).append(point)
        chart.places[run] = 0
    facets = [with_defaults(chart.plan).facets()["benchmark"] for chart in made.values()]
    for chart, own in zip(made.values(), facets, strict=True):
        chart.places = {run: place for place, run in enumerate(reversed(chart.places))}
        bounds = [bound for point in chart.points for bound in (point.value, *(point.measurement.ci or ()))]
        chart.ticks = _ticks([bound for bound in bounds if abs(bound) < LARGEST])
        siblings = [other for other in facets if other["suite"] == own["suite"]]
        differing = (name for name in own if any(other.get(name) != own[name] for other in siblings))
        chart.particulars = {name: as_text(own[name]) for name in differing if own[name] is not None}
    return sorted(made.values(), key=lambda chart: len(chart.places) == 1)
