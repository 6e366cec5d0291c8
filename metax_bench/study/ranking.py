"""The best flags of a sweep. Its combinations often hold the same load, so throughput breaks a tie."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.summary import Measurement
from metax_bench.study.decision import CLOSE, CRITERIA, OF_THROUGHPUT, Decision, Facts, decide, overturning
from metax_bench.study.sizing import Sizing

TIE_BREAKERS = {"cost_per_million_tokens": 1, "tokens_per_s_per_card": -1, "tokens_per_s": -1}


class Tests(Protocol):
    def margin(self, point: LoadPoint, other: LoadPoint, among: int) -> float: ...
    def is_better(self, point: LoadPoint, than: LoadPoint, among: int) -> bool: ...


@dataclasses.dataclass
class Ranking:
    """`level` has those whose distance from the leader is inside the noise."""

    sweep: str
    facts: Facts
    tests: Tests
    places: dict[tuple[str, str], int] = dataclasses.field(default_factory=dict)  # by case and model, from 1
    level: list[str] = dataclasses.field(default_factory=list)
    _figures: list[tuple[str, int]] = dataclasses.field(
        default_factory=list
    )  # that rank, signed so that less is better

    def __post_init__(self) -> None:
        self.decision = decide(self.facts, self._by_load)
        self.decision.open = [Flag.of(flag.code, **flag.params, sweep=self.sweep) for flag in self.decision.open]

    def _standing(self, sizing: Sizing, point: LoadPoint | None) -> list[float]:
        return [sign * (sizing.figures(point)[name] or 0) for name, sign in self._figures]

    def _could_be_chance(self, leader: Sizing, rival: Sizing, among: int) -> bool:
        assert leader.best and rival.best
        lead, own = self._standing(leader, leader.best), self._standing(rival, rival.best)
        if lead == own:
            return True
        if self._figures[-1][0] in TIE_BREAKERS and lead[:-1] == own[:-1] and lead[-1] and own[-1]:
            margin = self.tests.margin(leader.best, rival.best, among)
            if abs(math.log(own[-1] / lead[-1])) < max(margin, math.log1p(CLOSE)):
                return True
        # The rival missed a level that the leader met, and would otherwise have drawn level.
        missed = rival.missed
        met = next((point for point in leader.points if missed and point.met and point.load == missed.load), None)
        if not (missed and met and missed.tokens_per_s):
            return False
        return self._standing(rival, met)[0] <= lead[0] and not self.tests.is_better(met, missed, among)

    def _by_load(self, facts: Facts, decision: Decision, sizings: Sequence[Sizing], criterion: str) -> str | None:
        known = (name for name in TIE_BREAKERS if all(each.figures(each.best)[name] for each in sizings))
        second = None if criterion in OF_THROUGHPUT else next(known, None)
        self._figures = [(criterion, CRITERIA[criterion]), *([(second, TIE_BREAKERS[second])] if second else [])]
        decision.criterion, of = criterion, {(each.case, each.model): each for each in sizings}
        for case in dict.fromkeys(each.case for each in sizings):
            order = sorted((each for each in sizings if each.case == case), key=lambda s: self._standing(s, s.best))
            self.places |= {(case, each.model): place for place, each in enumerate(order, start=1)}
            decision.leaders[case] = [order[0].model]
        rivals = sorted(
            decision.qualified, key=lambda model: sum(self.places[case, model] for case in decision.leaders)
        )
        among = (len(rivals) - 1) * len(decision.leaders)
        chance = {
            (case, model): model == best or self._could_be_chance(of[case, best], of[case, model], among)
            for case, (best,) in decision.leaders.items()
            for model in rivals
        }
        level = [model for model in rivals if all(chance[case, model] for case in decision.leaders)]
        if not level:
            decision.open.append(Flag.of("undecided", case="depends"))
            for case, (best,) in decision.leaders.items():
                if close := [facts.names[model] for model in rivals if model != best and chance[case, model]]:
                    decision.open.append(Flag.of("undecided", case="noise_in", shape=case, rivals=abridged(close)))
            return None
        leader, *self.level = level  # where the shapes disagree by chance alone, the one with the best places
        if self.level:
            decision.open.append(
                Flag.of("undecided", case="noise", rivals=abridged(facts.names[m] for m in self.level))
            )
        decision.open += _could_pass(
            facts, leader, [of[case, m] for m in rivals for case in decision.leaders], criterion
        )
        return leader

    @property
    def finalists(self) -> Collection[str]:
        """Those that stand for the sweep against other targets."""
        if self.decision.leader:
            return [self.decision.leader]
        return {model for best in self.decision.leaders.values() for model in best} or self.decision.qualified

    def measurements(self) -> Iterator[Measurement]:
        def figure(name: str, model: str, value: int, case: str | None = None) -> Measurement:
            return Measurement(
                name=f"study.{name}", model=model, group=case, value=value, unit="", n=len(self.facts.names)
            )

        for model in self.facts.names:
            yield figure("best_flags", model, int(model == self.decision.leader))
            yield from [figure("within_noise", model, int(model in self.level))] if self.places else []
        yield from (figure("rank", model, place, case) for (case, model), place in self.places.items())


def abridged(names: Iterable[str], most: int = 4) -> Flag:
    """Names for a sentence. The parameters keep them all."""
    every = list(names)
    more = len(every) - most + 1 if len(every) > most else 0
    return Flag.of("names", case="more" if more else None, first=every[: len(every) - more], more=more, all=every)


def _could_pass(facts: Facts, leader: str, sizings: Sequence[Sizing], criterion: str) -> list[Flag]:
    """The first rival that an untried level could put ahead, and how many more there are."""
    flags = [flag for flag in overturning(facts, leader, sizings, criterion) if flag.params["case"] != "close"]
    others = list(dict.fromkeys(flag.params["rival"] for flag in flags))[1:]
    return flags[:1] + ([Flag.of("undecided", case="others", rivals=abridged(others))] if others else [])


def only_among(facts: Facts, models: Collection[str]) -> Facts:
    return dataclasses.replace(facts, names={model: name for model, name in facts.names.items() if model in models})


def final_choice(facts: Facts, rankings: Sequence[Ranking]) -> tuple[Decision, list[str]]:
    """The choice among all targets, in which each sweep stands by its best flags, and those that took part."""
    if len(rankings) == 1 and rankings[0].facts.names.keys() == facts.names.keys():
        return rankings[0].decision, list(facts.names)
    beaten = {model for each in rankings for model in each.facts.names if model not in each.finalists}
    decision = decide(only_among(facts, contest := facts.names.keys() - beaten))
    also = [m for each in rankings if decision.leader not in each.facts.names for m in each.decision.qualified]
    if decision.leader and decision.criterion and not decision.open:
        rivals = {decision.leader, *beaten.intersection(also)}
        sizings = [each for each in facts.sizings if each.model in rivals and each.case in decision.leaders]
        decision.open += _could_pass(facts, decision.leader, sizings, decision.criterion)
        decision.recommended = None if decision.open else decision.leader
    # A sweep's best does not become accurate enough by standing alone against other targets.
    own = (flag for each in rankings if each.decision.leader == decision.leader for flag in each.decision.open)
    if any(flag.params["case"] == "less_accurate" for flag in own) and decision.leader and not decision.open:
        decision.open.append(Flag.of("undecided", case="less_accurate", leader=facts.names[decision.leader]))
        decision.recommended = None
    decision.qualified += [model for each in rankings for model in each.decision.qualified if model in beaten]
    decision.open += [flag for each in rankings for flag in each.decision.open]
    return decision, list(contest)
