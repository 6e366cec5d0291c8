"""The evaluator of the scored suites. notebooks/quality.ipynb takes the same steps in the open."""

from fnmatch import fnmatchcase

import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import distribution, proportion, proportion_interval, tidy
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import JUDGE_PHASE
from metax_bench.evidence.summary import CALL_METRICS, Measurement, Reproducibility
from metax_bench.suites.quality.cases import STATUSES, TIMED, UNSCORED
from metax_bench.suites.quality.checks import plan_faults, quality_doubts, status_counts
from metax_bench.suites.quality.grading import Line, benchmark_of, grade
from metax_bench.suites.quality.rivals import model_gaps


def score_table(items: list[Line]) -> pd.DataFrame:
    """A row for each score of each item."""
    rows = [(i["model"], name, i["group"], i["item"], score) for i in items for name, score in i["scores"].items()]
    return pd.DataFrame(rows, columns=["model", "name", "group", "item", "score"])


def _class(plan: Plan) -> Reproducibility:
    return "judge-based" if any(block.phase == JUDGE_PHASE for block in plan.work) else "deterministic"


def accuracy(plan: Plan, rows: pd.DataFrame, group: str | None = None) -> Measurement:
    """The mean of one model's scores of one name. For scores between 0 and 1 the interval errs on the wide side."""
    total, n, name = float(rows.score.sum()), len(rows), str(rows["name"].iloc[0])
    return Measurement(
        name=name,
        model=str(rows.model.iloc[0]),
        group=group,
        value=tidy(total / n),
        unit="share",
        n=n,
        ci=proportion_interval(total, n),
        reproducibility_class=_class(plan),
        official=any(fnmatchcase(name, rule) for rule in benchmark_of(plan).official_rules)
        and (plan.provenance.scaffold or {})["origin"] != "stand-in",
    )


def macro_accuracy(plan: Plan, rows: pd.DataFrame) -> list[Measurement]:
    """The mean over groups, if there are any. Its interval is that of a plain sample with the same variance."""
    groups = rows.groupby("group").score.agg(["mean", "size"])
    if groups.empty:
        return []
    mean, effective = float(groups["mean"].mean()), len(groups) ** 2 / float((1 / groups["size"]).sum())
    return [
        Measurement(
            name=f"{plan.provenance.suite}.macro_accuracy",
            model=str(rows.model.iloc[0]),
            value=tidy(mean),
            unit="share",
            n=int(groups["size"].sum()),
            ci=proportion_interval(mean * effective, effective),
            reproducibility_class=_class(plan),
        )
    ]


def outcome_counts(plan: Plan, items: list[Line]) -> list[Measurement]:
    """How many of each model's replies were correct, wrong, unparsed, truncated, failed and unscored."""
    return [
        Measurement(
            name=f"{plan.provenance.suite}.{status}",
            model=model,
            value=counts[status],
            unit="replies",
            n=counts.total(),
            reproducibility_class="environmental" if status in ("failed", UNSCORED) else _class(plan),
        )
        for model, counts in status_counts(items).items()
        for status in (*STATUSES, UNSCORED)
    ]


def timings(plan: Plan, calls: pd.DataFrame) -> list[Measurement]:
    """Times and lengths of the calls that were answered, and the share of calls that these are, retries included."""
    name = f"{plan.provenance.suite}.success_rate"
    return [proportion(name, str(model), made.ok) for model, made in calls.groupby("model")] + [
        measurement
        for model, made in calls[calls.ok].groupby("model")
        for metric in TIMED
        for measurement in distribution(
            f"{plan.provenance.suite}.{metric}", str(model), made[metric], CALL_METRICS[metric]
        )
    ]


def evaluate(evidence: Evidence) -> Evaluation:
    """Scores with their intervals, outcomes counted apart, and times."""
    plan, items, measurements = evidence.plan, grade(evidence), []
    for _, rows in (scores := score_table(items)).groupby(["model", "name"], sort=False):
        measurements += [accuracy(plan, rows), *macro_accuracy(plan, rows)]
        measurements += [accuracy(plan, part, str(group)) for group, part in rows.groupby("group")]
    measurements += outcome_counts(plan, items) + timings(plan, measured(evidence.calls))
    measurements += model_gaps(plan, scores, _class(plan))
    return Evaluation(measurements, quality_doubts(evidence, items), items, faults=list(plan_faults(evidence)))
