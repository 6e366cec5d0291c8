"""The evaluator of TPC-H and TPC-DS. Answers were checked while measuring, so it needs no database."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.statistics import fewest_samples, proportion, quantile
from metax_bench.evidence.summary import Flag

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
    say, settings = evidence.say, evidence.plan.settings

    def named(status: str) -> tuple[int, str]:
        found = [f"{item['item']} ({item['reason']})" for item in items if item["status"] == status]
        return len(found), "; ".join(found[:MOST_NAMED] + (["…"] if len(found) > MOST_NAMED else []))

    count, names = named("wrong")
    if count:
        yield Flag(
            "wrong_answers",
            say(
                f"Queries that differ from the reference answer: {count}. They are {names}. "
                "Check that the data came from this extension's generator, at this scale.",
                f"{count} 条查询与参考答案不符：{names}。请确认数据由该扩展的生成器按此规模生成。",
            ),
        )
    count, names = named("failed")
    if count:
        yield Flag(
            "failures",
            say(
                f"Queries that failed: {count}. They are {names}. A round with a failure has no total time; "
                "remove the cause and run again.",
                f"{count} 条查询失败：{names}。含失败查询的轮次没有总耗时；请排除原因后重测。",
            ),
        )
    if not checked:
        yield Flag(
            "unchecked",
            say(
                f"The extension gave no reference answers at scale {settings['scale']:g}, so no result was checked. "
                "Each result's digest is in operations.jsonl.",
                f"该扩展没有给出规模 {settings['scale']:g} 的参考答案，因此结果未经核对。各结果的摘要见 operations.jsonl。",
            ),
        )
    if empty := sum(item["rows"] == 0 for item in items):
        yield Flag(
            "empty_results",
            say(
                f"Queries that returned no row: {empty} of {len(items)}. They may have skipped most of their work; "
                "use a larger --scale.",
                f"{len(items)} 条查询中有 {empty} 条没有返回任何行，它们可能跳过了大部分工作；请使用更大的 --scale。",
            ),
        )
    if (rounds := settings["runs"]) < (needed := fewest_samples(0.5)):
        yield Flag(
            "few_samples",
            say(
                f"Too few rounds for an interval: {rounds}, where a median's needs {needed}. Use --runs {needed}.",
                f"轮数太少，无法给出置信区间：共 {rounds} 轮，而中位数需要 {needed} 轮。请使用 --runs {needed}。",
            ),
        )
    yield Flag(
        "not_audited",
        say(
            "These are not audited TPC results, and cannot be compared with any: the queries ran one at a time, "
            "with fixed parameters and no updates.",
            "这不是经过审计的 TPC 结果，也不能与之比较：查询逐条执行，参数固定，且没有数据更新。",
        ),
    )


def evaluate(evidence: Evidence) -> Evaluation:
    provenance, system = evidence.plan.provenance, evidence.plan.models[0]
    suite, checked = provenance.suite, bool((provenance.scaffold or {}).get("reference_answers"))
    made, times = evidence.operations.query("phase == 'measure'"), timings(evidence)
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
    return Evaluation(measurements, list(_flags(evidence, items, checked)), items)
