"""Whether runs are comparable, and how each differs from the first. notebooks/compare.ipynb takes these steps."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
import pandas as pd

from metax_bench.analysis.defaults import with_defaults
from metax_bench.compare.agreement import Agreement, agreements
from metax_bench.compare.contrasts import FEWEST, Scale
from metax_bench.compare.fairness import failures, own_doubts, pair_doubts
from metax_bench.compare.pairing import Models, Row, Side, compared_rows
from metax_bench.compare.wording import WORDING
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.record import Attribution, weakest
from metax_bench.evidence.summary import Status
from metax_bench.language import Language
from metax_bench.report.sentences import Sentences

Verdict = Literal["higher", "lower", "no detectable difference", "too few samples", "not tested"]

FEWEST_TO_TELL = 30  # with fewer values, a server that wanders often passes for a steady one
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
    label: str  # its name for people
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
    agreements: list[Agreement] = []  # of scored runs
    flags: list[Flag]

    @property
    def attribution(self) -> str:
        grades = {run.attribution for run in self.runs}
        return grades.pop() if len(grades) == 1 else "mixed"


def differing_settings(sides: Sequence[Side]) -> list[Setting]:
    """What the plans do not share, gravest first."""

    def facets(side: Side) -> dict[str, dict[str, Any]]:
        plan = with_defaults(side.evidence.plan)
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
    return len({grade == "simulated" for side in sides for grade in side.attributions}) > 1


def differences(sides: Sequence[Side]) -> list[Difference]:
    """Each run against the first.

    Simulated numbers are never set beside real ones, nor one suite beside another, nor an edited run beside any.
    """
    if (
        _mixed(sides)
        or any(side.edited for side in sides)
        or len({side.summary.provenance.suite for side in sides}) > 1
    ):
        return []
    found = [(other.name, *each) for other in sides[1:] for each in compared_rows(sides[0], other)]
    tests = sum(row.contrast.error is not None for *_, row in found)
    sentences = Sentences.of(sides[0].evidence.plan, sides[0].summary.language)
    return [_judged(run, models, row, tests, sentences) for run, models, row in found]


def _judged(run: str, models: Models, row: Row, tests: int, sentences: Sentences) -> Difference:
    contrast, ci = row.contrast, row.contrast.interval(among=tests)
    verdict: Verdict = "too few samples" if min(contrast.n) < FEWEST and not contrast.single else "not tested"
    if ci:
        verdict = "higher" if ci[0] > 0 else "lower" if ci[1] < 0 else "no detectable difference"
    return Difference(
        run=run,
        name=row.name,
        label=sentences.measurement(row.name, row.unit),
        models=models,
        group=row.group,
        unit=row.unit,
        values=contrast.values,
        n=contrast.n,
        paired=contrast.paired,
        scale=contrast.scale,
        change=contrast.change,
        ci=ci,
        verdict=verdict,
    )


def _obstacles(sides: Sequence[Side], settings: list[Setting], found: list[Difference]) -> list[Flag]:
    obstacles = [Flag.of("edited", run=side.name, files=side.edited[:3]) for side in sides if side.edited]
    obstacles += [Flag("simulated")] if _mixed(sides) else []
    if names := [setting.name for setting in settings if setting.facet == "benchmark"]:
        obstacles.append(Flag.of("benchmark", names=names))
    if runs := sorted(set.intersection(*(set(side.evidence.folder.runs()) for side in sides))):
        obstacles.insert(0, Flag.of("studies", names=runs))
    observed = {difference.run for difference in found if all(difference.n)}
    if not obstacles and (apart := [side.name for side in sides[1:] if side.name not in observed]):
        obstacles.append(Flag.of("nothing_shared", baseline=sides[0].name, others=apart))
    return obstacles


def _doubts(
    sides: Sequence[Side], settings: list[Setting], found: list[Difference], sentences: Sentences
) -> Iterator[Flag]:
    shared: dict[tuple[str, str], tuple[Flag, list[str]]] = {}
    for side in sides:
        for flag in (*map(sentences.flag, failures(side)), *own_doubts(side)):
            shared.setdefault((flag.code, flag.message), (flag, []))[1].append(side.name)
    for flag, runs in shared.values():
        yield Flag(flag.code, f"{', '.join(runs)}: {flag.message}", {**flag.params, "runs": runs})
    for other in sides[1:]:
        groups = {difference.group for difference in found if difference.run == other.name} - {None}
        yield from map(sentences.flag, pair_doubts(sides[0], other, groups))
    if short := [
        min(each.n) for each in found if each.detected and each.unit != "share" and min(each.n) < FEWEST_TO_TELL
    ]:
        yield sentences.flag(Flag.of("too_short", n=min(short), needed=FEWEST_TO_TELL))
    if names := [setting.name for setting in settings if setting.name in _CLIENT_SIDE]:
        yield sentences.flag(Flag.of("other_client", names=names))


def comparison_of(sides: Sequence[Side], settings: list[Setting], found: list[Difference], say: Language) -> Comparison:
    """Add the verdict on comparability, and the reasons for doubt."""
    sentences = Sentences(say, WORDING)
    obstacles = list(map(sentences.flag, _obstacles(sides, settings, found)))
    runs = [
        ComparedRun(
            name=side.name,
            folder=side.evidence.folder.path.resolve().name,
            run_id=side.summary.run_id,
            created=side.evidence.plan.created,
            suite=side.summary.provenance.suite,
            models=side.models,
            status=side.summary.status,
            attribution=weakest(side.attributions),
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
        agreements=agreements(sides) if found else [],
        flags=list(_doubts(sides, settings, found, sentences)) if found else [],
    )


def difference_table(found: list[Difference]) -> pd.DataFrame:
    return pd.DataFrame(map(msgspec.structs.astuple, found), columns=Difference.__struct_fields__)
