"""How far two scored runs agree item by item, and which items changed. Equal scores can hide many changes."""

from collections.abc import Iterator, Sequence

import msgspec

from metax_bench.analysis.statistics import proportion_interval, tidy
from metax_bench.compare.pairing import ItemScores, Models, Side, model_pairs
from metax_bench.evidence.record import qualified


class Change(msgspec.Struct, kw_only=True):
    """An item whose score or answer changed. Each pair holds the baseline's entry, then the other run's."""

    item: str
    group: str | None
    expected: object
    scores: tuple[float, float]
    statuses: tuple[object, object]
    answers: tuple[object, object]  # as the grader read them


class Agreement(msgspec.Struct, kw_only=True):
    """Over the `n` items that have the score `name` in both runs. `ci` is the 95% interval of `same_score` alone."""

    run: str
    name: str
    models: Models
    n: int
    same_score: float
    ci: tuple[float, float] | None
    same_answer: float  # the score, and the answer that was read
    gained: int
    lost: int
    changed: list[Change]  # losses, then gains, then other answers with the same score


def _by_item(side: Side, model: str) -> dict[tuple[str | None, str], ItemScores]:
    """Empty if an item has several lines, as nothing then says which of them belong together."""
    own = [line for line in side.items if qualified(line.model or "", line.target) == model and line.scores]
    lines = {(line.group, str(line.item)): line for line in own}
    return lines if len(lines) == len(own) else {}


def _agreement(baseline: Side, other: Side, models: Models) -> Iterator[Agreement]:
    before, after = _by_item(baseline, models[0]), _by_item(other, models[1])
    name = next((name for line in before.values() for name in line.scores), "")
    shared = [
        Change(
            item=key[1],
            group=key[0],
            expected=a.expected,
            scores=(float(first), float(second)),
            statuses=(a.status, b.status),
            answers=(a.answer, b.answer),
        )
        for key, a in before.items()
        if (b := after.get(key)) and a.expected == b.expected
        if (first := a.scores.get(name)) is not None and (second := b.scores.get(name)) is not None
    ]
    lost = [each for each in shared if each.scores[1] < each.scores[0]]
    gained = [each for each in shared if each.scores[1] > each.scores[0]]
    level = [each for each in shared if each.scores[1] == each.scores[0]]
    reworded = [each for each in level if each.answers[0] != each.answers[1] or each.statuses[0] != each.statuses[1]]
    if n := len(shared):
        yield Agreement(
            run=other.name,
            name=name,
            models=models,
            n=n,
            same_score=tidy(len(level) / n),
            ci=proportion_interval(len(level), n),
            same_answer=tidy((len(level) - len(reworded)) / n),
            gained=len(gained),
            lost=len(lost),
            changed=[*lost, *gained, *reworded],
        )


def agreements(sides: Sequence[Side]) -> list[Agreement]:
    """Each run against the first. With other data, items of one name would not be the same question."""
    baseline, *others = sides
    return [
        agreement
        for other in others
        if other.summary.provenance.data_sha256 == baseline.summary.provenance.data_sha256
        for models in model_pairs(baseline, other)
        for agreement in _agreement(baseline, other, models)
    ]
