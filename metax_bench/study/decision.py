"""Who qualifies, who leads, and whether the data can decide. No figures are blended: one criterion ranks."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from metax_bench.evidence.flags import Flag
from metax_bench.study.changes import Change
from metax_bench.study.sizing import Sizing

# The first that every qualifying target has decides. Each is signed so that less is better.
CRITERIA = {
    "cost_per_hour": 1,
    "cards_needed": 1,
    "cost_per_million_tokens": 1,
    "tokens_per_s_per_card": -1,
    "max_load": -1,
}
OF_THROUGHPUT = ("cost_per_million_tokens", "tokens_per_s_per_card")
CLOSE = 0.05  # two runs of one server differ in throughput by less than this


@dataclasses.dataclass
class Decision:
    """`leaders` has each case's best by the `criterion`. `open` says why none is `recommended`, and what to run next."""

    qualified: list[str]
    criterion: str | None = None
    leaders: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    leader: str | None = None
    recommended: str | None = None
    open: list[Flag] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Facts:
    """`names` has the candidates, each with its name on the page. `barred` ones missed a gate, or always failed."""

    names: Mapping[str, str]
    sizings: Sequence[Sizing]
    changes: Sequence[Change]
    baselines: Mapping[str, str]  # by benchmark
    barred: set[str]
    gated: set[str]  # the benchmarks that have thresholds
    limited: bool  # whether anything could have barred a candidate


def _undecided(case: str, **params: object) -> Flag:
    return Flag.of("undecided", case=case, **params)


def _criterion(sizings: Sequence[Sizing]) -> str | None:
    one_currency = len({sizing.hardware.currency for sizing in sizings}) == 1
    usable = (name for name in CRITERIA if one_currency or not name.startswith("cost"))
    return next((name for name in usable if all(s.figures(s.best)[name] is not None for s in sizings)), None)


def overturning(facts: Facts, leader: str, sizings: Sequence[Sizing], criterion: str) -> Iterator[Flag]:
    """Where the levels that were tried leave room for a rival to come out ahead."""
    sign, own = CRITERIA[criterion], {s.case: s.figures(s.best)[criterion] or 0 for s in sizings if s.model == leader}
    for rival in (sizing for sizing in sizings if sizing.model != leader):
        lead, best, missed = own[rival.case], rival.best, rival.missed
        assert best
        about = {"rival": facts.names[rival.model], "shape": rival.case, "met": best.load}
        if sign * (rival.at_most()[criterion] or 0) < sign * lead:
            yield _undecided("coarse", **about, missed=missed.load) if missed else _undecided("top", **about)
        elif criterion in OF_THROUGHPUT and abs((rival.figures(best)[criterion] or 0) - lead) < CLOSE * lead:
            yield _undecided("close", **about)


def _by_load(facts: Facts, decision: Decision, sizings: Sequence[Sizing], criterion: str) -> str | None:
    decision.criterion = criterion
    for case in dict.fromkeys(sizing.case for sizing in sizings):
        values = {s.model: CRITERIA[criterion] * (s.figures(s.best)[criterion] or 0) for s in sizings if s.case == case}
        decision.leaders[case] = [model for model, value in values.items() if value == min(values.values())]
    always = [model for model in decision.qualified if all(model in best for best in decision.leaders.values())]
    if len(always) != 1:
        unbounded = any(sizing.model in always and not sizing.missed for sizing in sizings)
        decision.open.append(_undecided("depends" if not always else "tie_at_top" if unbounded else "tie"))
        return None
    first_of_each = {
        flag.params["rival"]: flag for flag in reversed([*overturning(facts, always[0], sizings, criterion)])
    }
    decision.open += reversed(first_of_each.values())
    return always[0]


def _contenders(facts: Facts, changes: Sequence[Change], among: Sequence[str]) -> set[str]:
    """Those that no other beats beyond chance, in any one test."""
    left = set(among)
    ordered = sorted(changes, key=lambda change: (change.name, change.measurement.group or ""))
    for _, tests in itertools.groupby(ordered, key=lambda change: (change.name, change.measurement.group)):
        first, *rest = tests
        gains = {facts.baselines[first.benchmark]: (0.0, 0.0, 0.0), **{t.model: t.gain for t in (first, *rest)}}
        floor = max((low for model, (_, low, _) in gains.items() if model in among), default=0)
        left -= {model for model, (_, _, high) in gains.items() if high < floor}
    return left


def _by_differences(facts: Facts, decision: Decision) -> str | None:
    tested = {*facts.baselines.values(), *(change.model for change in facts.changes)}
    best = _contenders(facts, facts.changes, decision.qualified)
    if not facts.changes or not tested >= {*decision.qualified}:
        decision.open.append(_undecided("unrelated"))
    elif len(best) != 1:
        decision.open.append(_undecided("alike" if best else "trade_off"))
    else:
        return best.pop()
    return None


ByLoad = Callable[[Facts, Decision, Sequence[Sizing], str], str | None]


def decide(facts: Facts, by_load: ByLoad = _by_load) -> Decision:
    judged = [
        sizing
        for sizing in facts.sizings
        if sizing.model in facts.names and any(point.met is not None for point in sizing.points)
    ]
    out = facts.barred | {sizing.model for sizing in judged if not sizing.best}
    decision = Decision([model for model in facts.names if model not in out])
    if len(decision.qualified) < 2:
        decision.leader = decision.recommended = next(iter(decision.qualified), None) if facts.limited or out else None
        decision.open += [_undecided("nobody")] if facts.names and not decision.qualified else []
        return decision
    measured = {(sizing.case, sizing.model) for sizing in judged}
    shared = [
        s for s in judged if s.model in decision.qualified and all((s.case, m) in measured for m in decision.qualified)
    ]
    criterion = _criterion(shared) if shared else None
    leader = by_load(facts, decision, shared, criterion) if criterion else _by_differences(facts, decision)
    scores = [
        change for change in facts.changes if change.quality == "accuracy" and change.benchmark not in facts.gated
    ]
    if leader and criterion and leader not in _contenders(facts, scores, decision.qualified):
        decision.open.append(_undecided("less_accurate", leader=facts.names[leader]))
    decision.leader, decision.recommended = leader, None if decision.open else leader
    return decision
