"""The reasons not to trust a score."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from metax_bench.analysis.checks import buffered, client_lag, doubts, missing_usage, other_model
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.evidence.summary import Flag
from metax_bench.suites.quality.grading import Line


def status_counts(items: list[Line]) -> dict[str, Counter[str]]:
    """By model, how many replies have each status."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for item in items:
        counts[item["model"]].update(reply["status"] for reply in item.get("samples", [item]))
    return counts


def _data(evidence: Evidence) -> Iterator[Flag]:
    say, provenance = evidence.say, evidence.plan.provenance
    scaffold, suite = provenance.scaffold or {}, provenance.suite
    if scaffold["origin"] == "stand-in":
        yield Flag(
            "stand_in",
            say(
                f"These are stand-in items of our own, not real ones. For real {suite} items, give --data.",
                f"这些是我们自编的替代题，并非真实题目。要使用真实的 {suite} 题目，请指定 --data。",
            ),
        )
    elif scaffold["origin"] == "altered":
        yield Flag(
            "altered_data",
            say(
                f"The data does not have the digest of the authors' {suite}, so the score does not compare with "
                "published ones. Leave out --data, or give the authors' files unchanged.",
                f"数据的摘要与作者发布的 {suite} 不符，因此得分不能与已发表的结果比较。请去掉 --data，或提供未经改动的原始文件。",
            ),
        )
    if (asked := scaffold["items"]) < (whole := scaffold["of_items"]):
        yield Flag(
            "sample",
            say(
                f"This is a random sample, {asked:,} of {whole:,} items. For a score to publish, leave out --limit.",
                f"这是从 {whole:,} 题中随机抽取的 {asked:,} 题。如需发布得分，请去掉 --limit。",
            ),
        )


def _lost(evidence: Evidence, items: list[Line]) -> Iterator[Flag]:
    say, calls, cap = evidence.say, measured(evidence.calls), evidence.plan.settings["max_tokens"]
    for model, counts in status_counts(items).items():
        own, n = calls[calls.model == model], counts.total()
        if count := counts["failed"]:
            error = own.error[own.settled & ~own.ok].fillna("–").value_counts(sort=False).idxmax()
            yield Flag(
                "failures",
                say(
                    f"{model}: {count:,} of {n:,} calls failed for good. They score 0, so the score understates the "
                    f"model; remove the cause and run again. The commonest error: {error}",
                    f"{model}：{n:,} 次调用中有 {count:,} 次最终失败，均计 0 分，因此得分偏低；请排除原因后重测。"
                    f"最常见的错误：{error}",
                ),
            )
        if count := counts["truncated"]:
            yield Flag(
                "truncated",
                say(
                    f"{model}: {count:,} of {n:,} replies were cut off, and score 0. Raise --max-tokens from {cap}.",
                    f"{model}：{n:,} 次回复中有 {count:,} 次被截断，均计 0 分。请调高 --max-tokens（现为 {cap}）。",
                ),
            )
        if count := counts["unparsed"]:
            yield Flag(
                "unparsed",
                say(
                    f"{model}: in {count:,} of {n:,} replies no one answer could be read, and they score 0. "
                    "items.jsonl names their calls, and replies.jsonl has their text.",
                    f"{model}：{n:,} 次回复中有 {count:,} 次读不出唯一的答案，均计 0 分。"
                    "items.jsonl 列出了这些调用，原文见 replies.jsonl。",
                ),
            )
        if count := int((own.attempt > 1).sum()):
            yield Flag(
                "retried",
                say(
                    f"{model}: {count:,} calls were second or later attempts. Times leave out the attempts before "
                    "them and the waits between. To avoid retries, lower --concurrency.",
                    f"{model}：有 {count:,} 次调用是重试。耗时不含此前的尝试和其间的等待。要避免重试，请降低 --concurrency。",
                ),
            )


def _verdicts(evidence: Evidence, items: list[Line]) -> Iterator[Flag]:
    say, plan = evidence.say, evidence.plan
    scored = sum(counts.total() for counts in status_counts(items).values())
    if count := int(measured(evidence.calls).settled.sum()) - scored:
        yield Flag(
            "unscored",
            say(
                f"{count:,} saved replies are not scored yet, since the run ended first. --resume scores them.",
                f"运行提前结束，已保存的 {count:,} 次回复尚未评分。可用 --resume 完成评分。",
            ),
        )
    if count := sum("judge_call_id" in item and item["status"] == "unparsed" for item in items):
        yield Flag(
            "no_verdict",
            say(
                f"The judge gave no verdict on {count:,} replies: its call failed, was cut off or could not be read. "
                "They count as unparsed, through no fault of the model. Choose another --judge.",
                f"裁判模型未对 {count:,} 次回复给出结论（调用失败、被截断或无法解析）。它们计为无法解析，但并非被测模型之过。"
                "请更换 --judge。",
            ),
        )
    if (judge := (plan.provenance.scaffold or {}).get("judge")) in plan.models:
        yield Flag(
            "self_judged",
            say(
                f"{judge} judged its own replies, which it may favour, and its cost includes the judging. "
                "Choose another --judge.",
                f"{judge} 评判了自己的回复，可能有所偏袒，其费用也包含评判的调用。请更换 --judge。",
            ),
        )


def quality_doubts(evidence: Evidence, items: list[Line]) -> list[Flag]:
    """What speaks against the scores, and then against the times beside them."""
    timing = doubts(measured(evidence.calls), evidence.say, (other_model, buffered, client_lag, missing_usage))
    return [*_data(evidence), *_lost(evidence, items), *_verdicts(evidence, items), *timing]
