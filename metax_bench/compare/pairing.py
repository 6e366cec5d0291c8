"""Which figures of two runs stand against each other, for any suite."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import pandas as pd

from metax_bench import plugins
from metax_bench.analysis.apis import INPUT_METRICS, Replies
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.compare.contrasts import (
    Contrast,
    paired_scores,
    paired_times,
    quantile_contrast,
    share_contrast,
)
from metax_bench.evidence.record import Attribution, qualified
from metax_bench.evidence.summary import Summary

TIMES = ("ttft_ms", "first_answer_ms", "tpot_ms", "total_ms")
TAILS = ("ttft_ms", "total_ms")
SINGLE_FIGURES = ("gpu.tokens_per_joule", "cost.per_call")
_ITEM = ["group", "item"]

Models = tuple[str, str]


class Row(NamedTuple):
    """What a comparison hook yields: a measurement in the baseline and in one other run."""

    name: str
    unit: str
    group: str | None
    contrast: Contrast


class ItemScores(msgspec.Struct):
    """What a comparison needs of a line of items.jsonl."""

    model: str | None = None
    target: str | None = None
    item: str | int | None = None
    group: str | None = None
    scores: dict[str, float | bool | None] = {}
    status: object = None
    expected: object = None
    answer: object = None


@dataclasses.dataclass
class Side:
    """One run in a comparison, and those of its models that take part."""

    name: str
    evidence: Evidence
    summary: Summary
    items: list[ItemScores]
    models: list[str]
    edited: Sequence[str] = ()  # the files that are not as they were sealed

    @property
    def attributions(self) -> list[Attribution]:
        return [self.summary.attribution_of(model) for model in self.models]


def model_pairs(baseline: Side, other: Side) -> list[Models]:
    """Each model against itself; where the runs share none, each against each."""
    shared = [(model, model) for model in baseline.models if model in other.models]
    return shared or list(itertools.product(baseline.models, other.models))


def lines_of(lines: pd.DataFrame, model: str) -> pd.DataFrame:
    """One model's measured calls or operations, in the order of sending."""
    counted = measured(lines)
    return counted[counted.model == model].fillna({"group": "", "item": ""}).sort_values("timestamp", kind="stable")


def _scores(side: Side, model: str) -> pd.DataFrame:
    own = [item for item in side.items if qualified(item.model or "", item.target) == model and item.scores]
    scores = pd.DataFrame([item.scores for item in own], dtype=float)
    return scores.assign(group=[item.group or "" for item in own], item=[str(item.item) for item in own])


def paired_groups(
    a: pd.DataFrame, b: pd.DataFrame, apart: bool
) -> Iterator[tuple[str | None, pd.DataFrame, pd.DataFrame]]:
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


def _scored(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    scores_a, scores_b = _scores(baseline, models[0]), _scores(other, models[1])
    names = [name for name in scores_a.columns if name in scores_b and name not in _ITEM]
    reported = [measurement for measurement in baseline.summary.measurements if measurement.name in names]
    units = {measurement.name: measurement.unit for measurement in reported}
    # Groups that a suite also sums up, such as subjects, are compared as one: 57 tests would blunt the one that counts.
    apart = all(measurement.group for measurement in reported)
    for group, a, b in paired_groups(scores_a, scores_b, apart):
        yield from (Row(name, units.get(name, "share"), group, paired_scores(*_by_item(a, b, name))) for name in names)


def time_rows(
    prefix: str, group: str | None, a: pd.DataFrame, b: pd.DataFrame, paired: bool, metrics: Sequence[str] = TIMES
) -> Iterator[Row]:
    yield Row(f"{prefix}.success_rate", "share", group, share_contrast(a.ok, b.ok))
    a, b = a[a.ok], b[b.ok]
    for metric in (name for name in metrics if name in a):
        if metric == "first_answer_ms" and not any((side[metric] > side.ttft_ms).any() for side in (a, b)):
            continue  # without reasoning, it is the first token again
        if paired:
            yield Row(f"{prefix}.{metric}.geomean", "ms", group, paired_times(*_by_item(a, b, metric)))
            continue
        yield Row(f"{prefix}.{metric}.p50", "ms", group, quantile_contrast(a[metric], b[metric]))
        if metric.endswith(TAILS) and (tail := quantile_contrast(a[metric], b[metric], 0.95)).error:
            yield Row(f"{prefix}.{metric}.p95", "ms", group, tail)


def _calls_and_operations(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """Operations and the calls of scored items are paired, each by its last attempt. Other calls go by group."""
    suite = baseline.summary.provenance.suite
    replies = Replies.of(baseline.evidence.plan, models[0]), Replies.of(other.evidence.plan, models[1])
    for source in ("calls", "operations"):
        all_a = lines_of(getattr(baseline.evidence, source), models[0])
        all_b = lines_of(getattr(other.evidence, source), models[1])
        if paired := source == "operations" or any(item.scores for item in baseline.items):
            all_a, all_b = all_a[all_a.settled], all_b[all_b.settled]
        prefix = f"{suite}.operations" if source == "operations" and len(baseline.evidence.calls) else suite
        for group, a, b in paired_groups(all_a, all_b, apart=not paired):
            yield from time_rows(prefix, group, a, b, paired)
            if source == "calls" and not any(each.written for each in replies):
                before, after = replies[0].with_input_rates(a[a.ok]), replies[1].with_input_rates(b[b.ok])
                for metric, unit in INPUT_METRICS.items():
                    yield Row(f"{prefix}.{metric}.p50", unit, group, quantile_contrast(before[metric], after[metric]))


def untested(baseline: Side, other: Side, models: Models, names: Sequence[str] = SINGLE_FIGURES) -> Iterator[Row]:
    """Figures of which a run has just one, so that no interval can be had."""
    for name in names:
        a, b = baseline.summary.find(name, models[0]), other.summary.find(name, models[1])
        if a and b and a.unit == b.unit and (a.value, b.value) != (None, None):
            yield Row(name, a.unit, None, Contrast("relative", (a.value, b.value), (a.n, b.n), single=True))


def compared_rows(baseline: Side, other: Side) -> list[tuple[Models, Row]]:
    """Everything that the two runs can be compared on. What neither observed is left out.

    A suite's hook in `metax_bench.comparisons` takes the place of the rows of calls and operations.
    """
    timed = plugins.optional("comparisons", baseline.summary.provenance.evaluator) or _calls_and_operations
    return [
        (models, row)
        for models in model_pairs(baseline, other)
        for rows in (_scored, timed, untested)
        for row in rows(baseline, other, models)
        if any(row.contrast.n)
    ]
