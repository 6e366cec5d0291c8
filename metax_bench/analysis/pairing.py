"""Which figures of two runs stand against each other, for any suite."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import msgspec
import pandas as pd

from metax_bench.analysis.contrasts import Contrast, paired_scores, paired_times, quantile_contrast, share_contrast
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.evidence.summary import Measurement, Summary

TIMES = ("ttft_ms", "first_answer_ms", "tpot_ms", "total_ms")
TAILS = ("ttft_ms", "total_ms")
_ITEM = ["group", "item"]


class Item(msgspec.Struct):
    """What a comparison needs of a line of items.jsonl."""

    model: str | None = None
    item: str | int | None = None
    group: str | None = None
    scores: dict[str, float | bool | None] = {}


@dataclasses.dataclass
class Side:
    """One run in a comparison, and those of its models that take part."""

    name: str
    evidence: Evidence
    summary: Summary
    items: list[Item]
    models: list[str]


@dataclasses.dataclass
class Figure:
    """A measurement in the baseline and in one other run."""

    name: str
    unit: str
    models: tuple[str, str]
    group: str | None
    contrast: Contrast


def model_pairs(baseline: Side, other: Side) -> list[tuple[str, str]]:
    """Each model against itself; where the runs share none, each against each."""
    shared = [(model, model) for model in baseline.models if model in other.models]
    return shared or list(itertools.product(baseline.models, other.models))


def lines_of(lines: pd.DataFrame, model: str) -> pd.DataFrame:
    """One model's measured calls or operations, in the order of sending."""
    counted = measured(lines)
    return counted[counted.model == model].fillna({"group": "", "item": ""}).sort_values("timestamp", kind="stable")


def _scores(side: Side, model: str) -> pd.DataFrame:
    own = [item for item in side.items if item.model == model and item.scores]
    scores = pd.DataFrame([item.scores for item in own], dtype=float)
    return scores.assign(group=[item.group or "" for item in own], item=[str(item.item) for item in own])


def _groups(a: pd.DataFrame, b: pd.DataFrame, apart: bool) -> Iterator[tuple[str | None, pd.DataFrame, pd.DataFrame]]:
    if not apart:
        yield None, a, b
        return
    others = dict(iter(b.groupby("group")))
    for group, lines in a.groupby("group", sort=False):
        if group in others:
            yield str(group) or None, lines, others[group]


def _by_item(a: pd.DataFrame, b: pd.DataFrame, column: str) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """A column's values for the items that have one on both sides, in the baseline's order."""
    before, after = (lines.groupby(_ITEM, sort=False)[column].mean().dropna() for lines in (a, b))
    shared = before.index[before.index.isin(after.index)]
    return before.loc[shared], after.loc[shared]


def _times(a: pd.DataFrame, b: pd.DataFrame, paired: bool) -> Iterator[tuple[str, str, Contrast]]:
    yield "success_rate", "share", share_contrast(a.ok, b.ok)
    a, b = a[a.ok], b[b.ok]
    for metric in (name for name in TIMES if name in a):
        if metric == "first_answer_ms" and not any((side[metric] > side.ttft_ms).any() for side in (a, b)):
            continue  # without reasoning, it is the first token again
        if paired:
            yield f"{metric}.geomean", "ms", paired_times(*_by_item(a, b, metric))
            continue
        yield f"{metric}.p50", "ms", quantile_contrast(a[metric], b[metric])
        if metric in TAILS and (tail := quantile_contrast(a[metric], b[metric], 0.95)).error:
            yield f"{metric}.p95", "ms", tail


def _overall(measurements: Sequence[Measurement]) -> bool:
    return any(measurement.group is None for measurement in measurements)


def _pair_figures(baseline: Side, other: Side, models: tuple[str, str]) -> Iterator[Figure]:
    suite, reported = baseline.summary.provenance.suite, baseline.summary.measurements
    scores_a, scores_b = _scores(baseline, models[0]), _scores(other, models[1])
    names = [name for name in scores_a.columns if name in scores_b and name not in _ITEM]
    scored = [measurement for measurement in reported if measurement.name in names]
    units = {measurement.name: measurement.unit for measurement in scored}
    # Groups that a suite also sums up, such as subjects, are compared as one: 57 tests would blunt the one that counts.
    apart = not _overall(scored)
    for group, a, b in _groups(scores_a, scores_b, apart):
        for name in names:
            yield Figure(name, units.get(name, "share"), models, group, paired_scores(*_by_item(a, b, name)))

    for source in ("calls", "operations"):
        all_a = lines_of(getattr(baseline.evidence, source), models[0])
        all_b = lines_of(getattr(other.evidence, source), models[1])
        paired = bool(names) or source == "operations"
        if paired:
            all_a, all_b = all_a[all_a.settled], all_b[all_b.settled]
        prefix = f"{suite}.operations" if source == "operations" and len(baseline.evidence.calls) else suite
        for group, a, b in _groups(all_a, all_b, apart and (bool(names) or source == "calls")):
            for metric, unit, contrast in _times(a, b, paired):
                yield Figure(f"{prefix}.{metric}", unit, models, group, contrast)


def figures(baseline: Side, other: Side) -> list[Figure]:
    """Scores and operations paired by item, and calls by group. What neither run observed is left out."""
    found = (figure for models in model_pairs(baseline, other) for figure in _pair_figures(baseline, other, models))
    return [figure for figure in found if any(figure.contrast.n)]
