"""Whether runs are comparable, and how each differs from the first. notebooks/compare.ipynb takes these steps."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
import pandas as pd

from metax_bench.compare.contrasts import FEWEST, Scale
from metax_bench.compare.fairness import pair_doubts, run_doubts
from metax_bench.compare.pairing import SINGLE_FIGURES, Figure, Side, figures
from metax_bench.evidence.record import Attribution
from metax_bench.evidence.summary import Flag, Status
from metax_bench.language import Language

Verdict = Literal["higher", "lower", "no detectable difference", "too few samples", "not tested"]

_CLIENT_SIDE = ("proxy", "system", "processor", "cores")


class ComparedRun(msgspec.Struct, kw_only=True):
    """`name` is A for the baseline, then B, C, …"""

    name: str
    folder: str
    run_id: str
    created: str
    suite: str
    models: list[str]
    status: Status
    attribution: Attribution


class Setting(msgspec.Struct):
    """A setting that differs, with its value in each run. Only the `benchmark` facet makes runs incomparable."""

    facet: Literal["benchmark", "subject", "sample", "environment", "implementation"]
    name: str
    values: list[Any]


class Difference(msgspec.Struct, kw_only=True):
    """One measurement in `run` against the baseline. Each pair holds the baseline's entry, then that run's.

    On the relative scale, a change of 0.1 is 10% more. All of a comparison's intervals hold together, at 95%.
    """

    run: str
    name: str
    models: tuple[str, str]
    group: str | None
    unit: str
    values: tuple[float | None, float | None]
    n: tuple[int, int]
    paired: bool
    scale: Scale
    change: float | None
    ci: tuple[float, float] | None
    verdict: Verdict

    @property
    def detected(self) -> bool:
        return self.verdict in ("higher", "lower")


class Comparison(msgspec.Struct, kw_only=True):
    """`obstacles` says why the runs are not comparable, and `flags` what else to doubt."""

    comparable: bool
    language: Language
    runs: list[ComparedRun]
    obstacles: list[Flag]
    settings: list[Setting]
    differences: list[Difference]
    flags: list[Flag]

    @property
    def attribution(self) -> str:
        grades = {run.attribution for run in self.runs}
        return grades.pop() if len(grades) == 1 else "mixed"


def differing_settings(sides: Sequence[Side]) -> list[Setting]:
    """What the plans do not share, gravest first."""

    def facets(side: Side) -> dict[str, dict[str, Any]]:
        plan = side.evidence.plan
        every = plan.facets() | {"sample": {name: plan.settings.get(name) for name in plan.sample_settings}}
        every["subject"] = {"models": ", ".join(sorted(side.models))}
        every["environment"]["attribution"] = side.summary.attribution
        every["implementation"]["analysis_version"] = side.summary.analysis_version
        return every

    each, settings = [facets(side) for side in sides], []
    if len(set(suites := [side.summary.provenance.suite for side in sides])) > 1:
        return [Setting("benchmark", "suite", suites)]
    for facet in ("benchmark", "subject", "sample", "environment", "implementation"):
        for name in dict.fromkeys(name for run in each for name in run[facet]):
            values = [run[facet].get(name) for run in each]
            if any(value != values[0] for value in values):
                settings.append(Setting(facet, name, values))
    return settings


def _mixed(sides: Sequence[Side]) -> bool:
    return len({side.summary.attribution == "simulated" for side in sides}) > 1


def differences(sides: Sequence[Side]) -> list[Difference]:
    """Each run against the first. Simulated numbers are never set beside real ones, nor one suite beside another."""
    if _mixed(sides) or len({side.summary.provenance.suite for side in sides}) > 1:
        return []
    found = [(other.name, figure) for other in sides[1:] for figure in figures(sides[0], other)]
    tests = sum(figure.contrast.error is not None for _, figure in found)
    return [_judged(run, figure, tests) for run, figure in found]


def _judged(run: str, figure: Figure, tests: int) -> Difference:
    contrast, ci = figure.contrast, figure.contrast.interval(among=tests)
    few = min(contrast.n) < FEWEST and figure.name not in SINGLE_FIGURES
    verdict: Verdict = "too few samples" if few else "not tested"
    if ci:
        verdict = "higher" if ci[0] > 0 else "lower" if ci[1] < 0 else "no detectable difference"
    return Difference(
        run=run,
        name=figure.name,
        models=figure.models,
        group=figure.group,
        unit=figure.unit,
        values=contrast.values,
        n=contrast.n,
        paired=contrast.paired,
        scale=contrast.scale,
        change=contrast.change,
        ci=ci,
        verdict=verdict,
    )


def _obstacles(sides: Sequence[Side], settings: list[Setting], found: list[Difference], say: Language) -> list[Flag]:
    obstacles = {}
    if _mixed(sides):
        obstacles["simulated"] = say(
            "Simulated numbers are never set beside real ones.", "模拟数据从不与真实数据并列比较。"
        )
    if names := ", ".join(setting.name for setting in settings if setting.facet == "benchmark"):
        obstacles["benchmark"] = say(
            f"The runs did different work: they differ in {names}. Run again with the same settings.",
            f"各次运行的测试内容不同，差别在于 {names}。请用相同的设置重测。",
        )
    observed = {difference.run for difference in found if all(difference.n)}
    if not obstacles and (apart := ", ".join(side.name for side in sides[1:] if side.name not in observed)):
        obstacles["nothing_shared"] = say(
            f"Nothing was measured in both {sides[0].name} and {apart}.",
            f"{sides[0].name} 与 {apart} 没有共同测得的指标。",
        )
    return [Flag(code, message) for code, message in obstacles.items()]


def _doubts(sides: Sequence[Side], settings: list[Setting], found: list[Difference], say: Language) -> Iterator[Flag]:
    runs_with: dict[tuple[str, str], list[str]] = {}
    for side in sides:
        for flag in run_doubts(side, say):
            runs_with.setdefault((flag.code, flag.message), []).append(side.name)
    yield from (Flag(code, f"{', '.join(names)}: {message}") for (code, message), names in runs_with.items())
    for other in sides[1:]:
        own = [difference for difference in found if difference.run == other.name]
        yield from pair_doubts(sides[0], other, {difference.group for difference in own} - {None}, say)
    if names := ", ".join(setting.name for setting in settings if setting.name in _CLIENT_SIDE):
        yield Flag(
            "other_client",
            say(
                f"The clients differ in {names}, which can change the times as well. Measure from one machine.",
                f"客户端的 {names} 不同，这也可能影响测得的时间。请在同一台机器上测量。",
            ),
        )


def comparison_of(sides: Sequence[Side], settings: list[Setting], found: list[Difference], say: Language) -> Comparison:
    """Add the verdict on comparability, and the reasons for doubt."""
    obstacles = _obstacles(sides, settings, found, say)
    runs = [
        ComparedRun(
            name=side.name,
            folder=side.evidence.folder.path.resolve().name,
            run_id=side.summary.run_id,
            created=side.evidence.plan.created,
            suite=side.summary.provenance.suite,
            models=side.models,
            status=side.summary.status,
            attribution=side.summary.attribution,
        )
        for side in sides
    ]
    return Comparison(
        comparable=not obstacles,
        language=say,
        runs=runs,
        obstacles=obstacles,
        settings=settings,
        differences=found,
        flags=list(_doubts(sides, settings, found, say)) if found else [],
    )


def difference_table(found: list[Difference]) -> pd.DataFrame:
    return pd.DataFrame(map(msgspec.structs.astuple, found), columns=Difference.__struct_fields__)
