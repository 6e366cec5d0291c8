"""The reasons not to trust a run. Each check takes the measured calls, and names the figure and the cure."""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from metax_bench.analysis.statistics import fewest_samples
from metax_bench.evidence.summary import Flag
from metax_bench.language import Language
from metax_bench.text import number

Check = Callable[[pd.DataFrame, Language], Iterator[Flag]]

CACHED_SHARE = 0.2  # a chat template's opening is always cached; more than this is the prompt itself
LENGTH_RATIO_BETWEEN_MODELS = 1.1
LENGTH_RATIO_WITHIN_MODEL = 1.5
STALL_MS, USUAL_LAG_MS = 100, 20
IDLE_SHARE, IDLE_MS = 0.1, 5


def _affected(calls: pd.DataFrame, which: "pd.Series[bool]") -> Iterator[tuple[str, pd.DataFrame, int]]:
    """For each model with such calls: its name, those calls, and how many it had in all."""
    totals = calls.model.value_counts()
    for model, hit in calls[which].groupby("model"):
        yield str(model), hit, int(totals[str(model)])


def failures(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    for model, failed, n in _affected(calls, ~calls.ok):
        errors = failed.error.fillna("").value_counts(sort=False)
        count, share, error = len(failed), number(len(failed) / n, "share"), errors.idxmax() or "–"
        yield Flag(
            "failures",
            say(
                f"{model}: {count} of {n} calls failed ({share}). Times and speeds cover only the others, so they "
                f"flatter it; remove the cause and run again. The commonest error: {error}",
                f"{model}：{n} 次调用中有 {count} 次失败（{share}）。时间和速度只统计成功的调用，因此偏于乐观；"
                f"请排除原因后重测。最常见的错误：{error}",
            ),
        )


def few_samples(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    successes = calls.ok.groupby(calls.model).sum()
    needed, for_median = fewest_samples(0.95), fewest_samples(0.5)
    if (few := successes[(successes > 0) & (successes < needed)]).size:
        n = int(few.min())
        also = say(f", and a median's needs {for_median}", f"，中位数需要 {for_median} 次") if n < for_median else ""
        yield Flag(
            "few_samples",
            say(
                f"Too few samples for a P95: n = {n}, where a 95% interval needs {needed}{also}. "
                f"Read the values marked † as rough, or use --runs {needed} or more.",
                f"样本太少，不足以估计 P95：n = {n}，而 95% 置信区间需要 {needed} 次{also}。"
                f"标有 † 的数值仅供参考；请使用 --runs {needed} 或更多。",
            ),
        )


def cache_hits(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    cached = calls.ok & (calls.cache_read_tokens > CACHED_SHARE * calls.prompt_tokens)
    for model, hit, n in _affected(calls, cached):
        share = number((hit.cache_read_tokens / hit.prompt_tokens).median(), "share")
        yield Flag(
            "cache_hits",
            say(
                f"{model}: in {len(hit)} of {n} calls the server read {share} of the prompt from its cache, so a new "
                "prompt would wait longer for its first token. Use --cache cold and a longer prompt.",
                f"{model}：{n} 次调用中有 {len(hit)} 次，服务器从缓存读取了提示词的 {share}，"
                "新提示词的首 token 时延会更长。请使用 --cache cold 和更长的提示词。",
            ),
        )


def unequal_lengths(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    lengths = calls.output_tokens[calls.ok].dropna().groupby(calls.model)
    medians = lengths.median()
    spans = [(str(m), v.quantile(0.1), v.quantile(0.9), LENGTH_RATIO_WITHIN_MODEL) for m, v in lengths]
    spans.append((say("The models", "各模型"), medians.min(), medians.max(), LENGTH_RATIO_BETWEEN_MODELS))
    for who, short, long, ratio in spans:
        if long > ratio * short:
            yield Flag(
                "unequal_lengths",
                say(
                    f"{who} gave replies of unequal length, typically {short:,.0f} to {long:,.0f} tokens, so total "
                    f"times do not compare. Compare time per token, or use --max-tokens {max(short, 1):.0f}.",
                    f"{who}的回复长度不一，通常为 {short:,.0f} 至 {long:,.0f} 个 token，总耗时不可比。"
                    f"请比较每 token 耗时，或使用 --max-tokens {max(short, 1):.0f}。",
                ),
            )


def buffered(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    for model, hit, n in _affected(calls, calls.ok & calls.buffered):
        yield Flag(
            "buffered",
            say(
                f"{model}: {len(hit)} of {n} replies arrived in clumps, as behind a buffering proxy. Their first "
                "token was held back, and no decode speed is claimed for them. Turn off buffering on the way.",
                f"{model}：{n} 次回复中有 {len(hit)} 次成批到达，像是经过了带缓冲的代理。"
                "其首 token 被推迟，也不计算解码速度。请关闭链路上的缓冲。",
            ),
        )


def missing_usage(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    for model, hit, n in _affected(calls, calls.ok & calls.completion_tokens.isna()):
        yield Flag(
            "missing_usage",
            say(
                f"{model}: the server reported no token counts for {len(hit)} of {n} calls, so they have no length "
                "or speed. Use a server that honours stream_options.include_usage.",
                f"{model}：{n} 次调用中有 {len(hit)} 次服务器未报告 token 数，因此没有长度和速度。"
                "请使用支持 stream_options.include_usage 的服务器。",
            ),
        )


def client_lag(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    usual, worst = float(calls.lag_ms.median()), float(calls.lag_ms.max())
    if worst > STALL_MS or usual > USUAL_LAG_MS:
        yield Flag(
            "client_lag",
            say(
                f"The client fell behind, by {number(usual)} ms in a typical call and {number(worst)} ms at worst, "
                "and times may be too long by up to that much. Use a quiet machine, or fewer calls at once.",
                f"客户端出现滞后，典型调用为 {number(usual)} ms，最严重为 {number(worst)} ms，测得的时间最多可能偏长这么多。"
                "请使用空闲的机器，或降低并发。",
            ),
        )


def thin_load(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    idle, busy = float(calls.queue_ms.median()), float(calls.total_ms.median())
    if idle > IDLE_MS and idle > IDLE_SHARE * busy:
        yield Flag(
            "thin_load",
            say(
                f"The client took {number(idle)} ms to follow one call of {number(busy)} ms with the next, so the "
                "server met fewer calls at once than were asked for. Use run capacity with --workers.",
                f"每次调用耗时 {number(busy)} ms，而客户端要 {number(idle)} ms 才能发出下一次，"
                "服务器承受的并发低于设定值。请使用 run capacity 并加上 --workers。",
            ),
        )


def other_model(calls: pd.DataFrame, say: Language) -> Iterator[Flag]:
    differs = calls.reported_model.notna() & (calls.reported_model.str.lower() != calls.model.str.lower())
    for model, hit, n in _affected(calls, differs):
        names = ", ".join(sorted(hit.reported_model.unique())[:3])
        yield Flag(
            "other_model",
            say(
                f"{model}: {len(hit)} of {n} replies named another model: {names}. Ask the provider whether that is "
                "an alias, or publish the figures under that name.",
                f"{model}：{n} 次回复中有 {len(hit)} 次报告了另一个模型名：{names}。"
                "请向服务商确认它是否只是别名，或以该名称发布结果。",
            ),
        )


TIMING_CHECKS = (
    failures,
    other_model,
    buffered,
    client_lag,
    thin_load,
    cache_hits,
    missing_usage,
    unequal_lengths,
    few_samples,
)


def doubts(calls: pd.DataFrame, say: Language, checks: Iterable[Check] = TIMING_CHECKS) -> list[Flag]:
    """What the checks find, gravest first."""
    return [flag for check in checks for flag in check(calls, say)]
