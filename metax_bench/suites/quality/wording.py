"""A scored run's own flags and stops, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "stand_in": (
        "These are stand-in items of our own, not real ones. For real {suite} items, give --data.",
        "这些是我们自编的替代题，并非真实题目。要使用真实的 {suite} 题目，请指定 --data。",
    ),
    "altered_data": (
        "The data does not have the digest of the authors' {suite}, so the score does not compare with published ones. "
        "Leave out --data, or give the authors' files unchanged.",
        "数据的摘要与作者发布的 {suite} 不符，因此得分不能与已发表的结果比较。请去掉 --data，或提供未经改动的原始文件。",
    ),
    "sample": (
        "This is a random sample, {count:,} of {n:,} items. For a score to publish, leave out --limit.",
        "这是从 {n:,} 题中随机抽取的 {count:,} 题。如需发布得分，请去掉 --limit。",
    ),
    "failures": (
        "{model}: {count:,} of {n:,} calls failed for good. They score 0, so the score understates the model; remove "
        "the cause and run again. The commonest error: {error}",
        "{model}：{n:,} 次调用中有 {count:,} 次最终失败，均计 0 分，因此得分偏低；请排除原因后重测。最常见的错误：{error}",
    ),
    "truncated": (
        "{model}: {count:,} of {n:,} replies were cut off, and score 0. Raise --max-tokens from {cap}.",
        "{model}：{n:,} 次回复中有 {count:,} 次被截断，均计 0 分。请调高 --max-tokens（现为 {cap}）。",
    ),
    "unparsed": (
        "{model}: in {count:,} of {n:,} replies no one answer could be read, and they score 0. items.jsonl names their "
        "calls, and replies.jsonl has their text.",
        "{model}：{n:,} 次回复中有 {count:,} 次读不出唯一的答案，均计 0 分。items.jsonl 列出了这些调用，原文见 replies.jsonl。",
    ),
    "retried": (
        "{model}: {count:,} calls were second or later attempts. Times leave out the attempts before them and the "
        "waits between. To avoid retries, lower --concurrency.",
        "{model}：有 {count:,} 次调用是重试。耗时不含此前的尝试和其间的等待。要避免重试，请降低 --concurrency。",
    ),
    "unscored": (
        "{count:,} saved replies are not scored yet, since the run ended first. --resume scores them.",
        "运行提前结束，已保存的 {count:,} 次回复尚未评分。可用 --resume 完成评分。",
    ),
    "no_verdict": (
        "The judge gave no verdict on {count:,} replies: its call failed, was cut off or could not be read. They count "
        "as unparsed, through no fault of the model. Choose another --judge.",
        "裁判模型未对 {count:,} 次回复给出结论（调用失败、被截断或无法解析）。它们计为无法解析，但并非被测模型之过。请更换 --judge。",
    ),
    "self_judged": (
        "{judge} judged its own replies, which it may favour, and its cost includes the judging. Choose another --judge.",
        "{judge} 评判了自己的回复，可能有所偏袒，其费用也包含评判的调用。请更换 --judge。",
    ),
    "failing": ("{n} items in a row failed. The last error: {error}", "连续 {n} 题调用失败。最后一个错误：{error}"),
    "sandbox_failed": ("The sandbox stopped working.", "沙箱停止了工作。"),
}
