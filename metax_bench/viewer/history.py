"""One measurement over time. Only runs that measured the same thing share a chart, or a line."""

import dataclasses
import math
from collections.abc import Iterable

from metax_bench.evidence.record import qualified
from metax_bench.evidence.summary import COST_MEASUREMENTS, GPU_MEASUREMENTS, Measurement
from metax_bench.report.layout import layout_class
from metax_bench.viewer.comparable import benchmark_of, is_sound, particulars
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

    @property
    def model(self) -> str:
        """With its target's name, which is all that tells the runs of a sweep apart."""
        assert self.run.plan
        model, target = self.measurement.model, self.measurement.target or self.run.plan.target.name
        return qualified(model, target) if model else ""


@dataclasses.dataclass
class Chart:
    """The runs of one benchmark, all simulated or all real, the oldest first. Positions are percentages."""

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

    def x(self, run: ListedRun, line: tuple[str, ...] | None = None) -> str:
        """Each line stands a little apart, so that one model's dot hides no other's."""
        aside = list(self.lines).index(line) - (len(self.lines) - 1) / 2 if line else 0
        step = min(0.02 * len(self.places), 0.5 / len(self.lines))
        return f"{100 * (self.places[run] + 0.5 + aside * step) / len(self.places):.2f}%"

    def y(self, value: float) -> str:
        low, high = self.ticks[0], self.ticks[-1]
        return f"{min(max(100 * (high - value) / (high - low), 0), 100):.2f}%"


def _ticks(values: list[float]) -> list[float]:
    """Round numbers that span the values, and zero."""
    from matplotlib.ticker import MaxNLocator

    low, high = min(0, *values), max(0, *values)
    return [float(tick) for tick in MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high or 1)]


Values = dict[str, dict[str, list[tuple[ListedRun, Measurement]]]]  # by name, then by group


def measured(runs: Iterable[ListedRun]) -> dict[str, Values]:
    """Every value of the runs, by suite. What a study quotes of its runs is left to them."""
    found: dict[str, Values] = {}
    for run in runs:
        for each in run.summary.measurements if run.summary and run.suite and run.state() != "running" else ():
            quoted = run.is_study and not each.name.startswith(f"{run.suite}.")
            if each.value is not None and abs(each.value) < LARGEST and not quoted:
                groups = found.setdefault(str(run.suite), {}).setdefault(each.name, {})
                groups.setdefault(each.group or "", []).append((run, each))
    return found


def repeated(values: Values) -> Values:
    """Without what only one run measured."""
    kept = {name: {g: own for g, own in groups.items() if len(dict(own)) > 1} for name, groups in values.items()}
    return {name: groups for name, groups in kept.items() if groups}


def first_value(values: Values, name: str | None = None) -> tuple[ListedRun, Measurement]:
    """Of the newest run that has any."""
    return next(iter(values[name or next(iter(values))].values()))[0]


def headline_of(values: Values) -> str:
    """The first that a suite's layout names, or else the first that is the suite's own result."""
    plan = first_value(values)[0].plan
    assert plan
    named = (name for wanted in layout_class(plan).headlines for name in values if name.partition(".")[2] == wanted)
    lesser = (*COST_MEASUREMENTS, *GPU_MEASUREMENTS, ".success_rate")
    return next(named, None) or min(values, key=lambda name: name.endswith(lesser))


def _points(found: list[tuple[ListedRun, Measurement]]) -> Iterable[Point]:
    """A copy of a run, such as its report in the other language, adds no point."""
    sound = {run: is_sound(run) for run in dict(found)}
    edited = {run: not sound[run] and run.edited() for run in sound}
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
        measurement, benchmark = point.measurement, benchmark_of(run)
        attribution = run.summary.attribution_of(measurement.qualified_model)
        key = benchmark, attribution == "simulated", measurement.unit
        target = plan.endpoints.get(measurement.target, plan.target)
        line = point.model, target.place or target.kind, attribution
        chart = made.setdefault(key, Chart(*key))
        chart.lines.setdefault(line, []).append(point)
        chart.places[run] = 0
    kinds = [next(iter(chart.places)) for chart in made.values()]
    for chart, own in zip(made.values(), kinds, strict=True):
        chart.places = {run: place for place, run in enumerate(reversed(chart.places))}
        bounds = [bound for point in chart.points for bound in (point.value, *(point.measurement.ci or ()))]
        chart.ticks = _ticks([bound for bound in bounds if abs(bound) < LARGEST])
        chart.particulars = particulars(own, kinds)
    return sorted(made.values(), key=lambda chart: len(chart.places) == 1)
