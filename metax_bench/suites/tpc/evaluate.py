"""The evaluator of TPC-H and TPC-DS. Answers were checked while measuring, so it needs no database."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence, planned_faults
from metax_bench.analysis.statistics import fewest_samples, proportion, quantile
from metax_bench.evidence.flags import Flag

MOST_NAMED = 5


def timings(evidence: Evidence) -> pd.DataFrame:
    """Milliseconds, with a row for each measured round and a column for each query; null where there is no time."""
    done = evidence.operations.query("phase == 'measure' and ok")
    table = done.pivot_table(index="group", columns="item", values="total_ms")
    return table.reindex(columns=list(evidence.plan.work[0].names())).astype(float)


def _verdict(suite: str, item: str, repeats: pd.DataFrame, checked: bool) -> dict[str, Any]:
    """A query is correct only if every repeat of it was."""
    differences = [detail["difference"] for detail in repeats.detail if detail.get("correct") is False]
    errors = repeats.error[~repeats.ok].tolist()
    status = "wrong" if differences else "failed" if errors else "correct" if checked else "unchecked"
    return {
        "model": repeats.model.iloc[0],
        "item": item,
        "group": None,
        "status": status,
        "scores": {f"{suite}.correct": int(status == "correct")} if checked else {},
        "reason": next(iter(differences + errors), None),
        "rows": repeats.detail.iloc[0].get("rows"),
    }


def _flags(evidence: Evidence, items: list[dict[str, Any]], checked: bool) -> Iterator[Flag]:
    settings = evidence.plan.settings
    for status, code in (("wrong", "wrong_answers"), ("failed", "failures")):
        if found := [f"{item['item']} ({item['reason']})" for item in items if item["status"] == status]:
            yield Flag.of(
                code, count=len(found), queries=found if len(found) <= MOST_NAMED else [*found[:MOST_NAMED], "…"]
            )
    if not checked:
        yield Flag.of("unchecked", scale=settings["scale"])
    if empty := sum(item["rows"] == 0 for item in items):
        yield Flag.of("empty_results", count=empty, n=len(items))
    if (rounds := settings["runs"]) < (needed := fewest_samples(0.5)):
        yield Flag.of("few_samples", n=rounds, needed=needed)
    yield Flag("not_audited")


def evaluate(evidence: Evidence) -> Evaluation:
    provenance, system = evidence.plan.provenance, evidence.plan.models[0]
    suite, made, times = provenance.suite, evidence.operations.query("phase == 'measure'"), timings(evidence)
    compared = {"correct" in detail for detail in made.detail[made.ok]}  # a resumed run may have lacked its answers
    checked = bool((provenance.scaffold or {}).get("reference_answers")) or compared == {True}
    items = [_verdict(suite, str(item), repeats, checked) for item, repeats in made.groupby("item")]
    verdicts = [item["status"] == "correct" for item in items if checked]
    whole_rounds = times.dropna().to_numpy()  # a total that left a query out would flatter the system
    measurements = [
        proportion(f"{suite}.correct", system, verdicts, reproducibility_class="deterministic"),
        proportion(f"{suite}.success_rate", system, made.ok),
        quantile(f"{suite}.total_ms.p50", system, whole_rounds.sum(axis=1), 0.5, "ms"),
        quantile(f"{suite}.geomean_ms.p50", system, np.exp(np.log(whole_rounds).mean(axis=1)), 0.5, "ms"),
    ]
    for item in times:
        for part, q in (("p50", 0.5), ("min", 0.0), ("max", 1.0)):
            measurements.append(quantile(f"{suite}.query_ms.{part}", system, times[item], q, "ms", str(item)))
    faults = planned_faults(evidence.plan, "runs", [sum(block.phase == "measure" for block in evidence.plan.work)])
    return Evaluation(measurements, list(_flags(evidence, items, checked)), items, faults=faults)
