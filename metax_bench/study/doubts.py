"""A study's reasons for doubt. A sweep would repeat each for every combination, so there they are said once."""

from collections.abc import Iterator, Mapping, Sequence

from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Hardware
from metax_bench.report.sentences import quotation
from metax_bench.study.members import FinishedRun
from metax_bench.study.ranking import abridged
from metax_bench.study.sizing import Sizing
from metax_bench.study.starts import account_of

MOST_DOUBTS_OF_A_KIND = 2  # from one run; its own report has them all
# A run that overloaded its server is over, whatever its own report says of finishing it.
_OF_AN_UNFINISHED_RUN = ("partial", "level_cut")


def sizing_doubts(sizings: Sequence[Sizing], names: Mapping[str, str], sweeps: Mapping[str, str]) -> Iterator[Flag]:
    """`sweeps` has, by model, the sweep that it is a combination of."""
    limits = {sizing.case: sizing.points[0].limits for sizing in sizings if sizing.points[0].limits}
    for text in dict.fromkeys(limits.values()):
        shapes = [case for case in limits if limits[case] == text]
        yield Flag.of("limits", case="some" if len(shapes) < len(limits) else None, shapes=shapes, limits=text)
    sized = [sizing for sizing in sizings if sizing.best]
    if any((sizing.figures(sizing.best)["replicas"] or 0) > 1 for sizing in sized):
        yield Flag("replicas_add_up")
    wholes = {model: sweeps.get(model, name) for model, name in names.items()}
    for whole in dict.fromkeys(wholes.values()):
        own = [sizing for sizing in sized if wholes.get(sizing.model) == whole]
        if unbounded := [sizing for sizing in own if not sizing.missed]:
            first, *others = dict.fromkeys(names[sizing.model] for sizing in unbounded)
            name, shapes = (
                abridged([first, *others]) if others else first,
                list(dict.fromkeys(s.case for s in unbounded)),
            )
            yield Flag.of("limit_not_reached", case="several" if others else None, name=name, shapes=shapes)
        if any(sizing.need and not sizing.figures(sizing.best)["cards_needed"] for sizing in own):
            yield Flag.of("unsized", case="kind" if own[0].hardware.cards else "cards", name=whole)
        if own and own[0].model in sweeps and not own[0].hardware.cards:
            yield Flag.of("whole_servers", sweep=whole)
    if sizings and all(point.met is None for sizing in sizings for point in sizing.points):
        yield Flag("no_limits")
    if any(sizing.hardware != Hardware() for sizing in sizings):
        yield Flag("declared_hardware")


def overloads(runs: Sequence[FinishedRun], names: Mapping[str, str]) -> Iterator[Flag]:
    for run in runs:
        if run.overload and run.fatal:
            level, model = run.fatal[0], run.member.models[run.fatal[0].model]
            about = {"name": names[model], "model": model, "shape": level.shape, "load": level.load}
            yield Flag.of("overloaded", **about, **account_of(run.overload))


def doubts_of_runs(runs: Sequence[FinishedRun]) -> Iterator[Flag]:
    """Each kind of doubt in a benchmark, as the first of its runs to have it words it."""
    found: dict[tuple[str, str], list[FinishedRun]] = {}
    for run in runs:
        own = (flag for flag in run.summary.flags if not (run.overload and flag.code in _OF_AN_UNFINISHED_RUN))
        for code in dict.fromkeys(flag.code for flag in own if flag.code != "simulated"):
            found.setdefault((run.member.benchmark if run.member.alone else run.member.name, code), []).append(run)
    for (_, code), (run, *others) in found.items():
        flags = [flag for flag in run.summary.flags if flag.code == code]
        shown, more = flags[:MOST_DOUBTS_OF_A_KIND], len(flags) - MOST_DOUBTS_OF_A_KIND
        yield Flag.of(
            "of_run",
            case="others" if others else "more" if more > 0 else None,
            run=run.member.name,
            more=more,
            flags=[quotation(run.folder.plan, flag) for flag in shown],
            **({"others": abridged((each.member.name for each in others), 2)} if others else {}),
        )
