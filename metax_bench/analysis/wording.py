"""What the checks of any suite's calls may find, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "failures": (
        "{model}: {count} of {n} calls failed ({share:share}). Times and speeds cover only the others, so they "
        "flatter it; remove the cause and run again. The commonest error: {error}",
        "{model}：{n} 次调用中有 {count} 次失败（{share:share}）。时间和速度只统计成功的调用，因此偏于乐观；"
        "请排除原因后重测。最常见的错误：{error}",
    ),
    "few_samples.p95": (
        "There are too few samples for a P95: n = {n}, where a 95% interval needs {needed}. "
        "Read the values marked † as rough, or use --runs {needed} or more.",
        "样本太少，不足以估计 P95：n = {n}，而 95% 置信区间需要 {needed} 次。标有 † 的数值仅供参考；请使用 --runs {needed} 或更多。",
    ),
    "few_samples.median": (
        "There are too few samples for a P95: n = {n}, where a 95% interval needs {needed}, and a median's needs "
        "{for_median}. Read the values marked † as rough, or use --runs {needed} or more.",
        "样本太少，不足以估计 P95：n = {n}，而 95% 置信区间需要 {needed} 次，中位数需要 {for_median} 次。"
        "标有 † 的数值仅供参考；请使用 --runs {needed} 或更多。",
    ),
    "warm_cache": (
        "Prompts had no nonce, so repeats measure the server's cache. Use --cache cold to avoid it.",
        "提示词未加随机数，重复的提示词测到的是服务器的缓存。要测新提示词，请使用 --cache cold。",
    ),
    "cache_hits": (
        "{model}: in {count} of {n} calls the server read {share:share} of the prompt from its cache, so a new "
        "prompt would wait longer for its first token. Use --cache cold and a longer prompt.",
        "{model}：{n} 次调用中有 {count} 次，服务器从缓存读取了提示词的 {share:share}，"
        "新提示词的首 token 时延会更长。请使用 --cache cold 和更长的提示词。",
    ),
    "unequal_lengths.model": (
        "{model} gave replies of unequal length, typically {short:,.0f} to {long:,.0f} tokens, so total times do not "
        "compare. Compare time per token, or use --max-tokens {cap:.0f}.",
        "{model} 的回复长度不一，通常为 {short:,.0f} 至 {long:,.0f} 个 token，总耗时不可比。"
        "请比较每 token 耗时，或使用 --max-tokens {cap:.0f}。",
    ),
    "unequal_lengths.models": (
        "The models gave replies of unequal length, typically {short:,.0f} to {long:,.0f} tokens, so total times do "
        "not compare. Compare time per token, or use --max-tokens {cap:.0f}.",
        "各模型的回复长度不一，通常为 {short:,.0f} 至 {long:,.0f} 个 token，总耗时不可比。"
        "请比较每 token 耗时，或使用 --max-tokens {cap:.0f}。",
    ),
    "buffered": (
        "{model}: {count} of {n} replies arrived in clumps, as behind a buffering proxy. Their first token was held "
        "back, and no decode speed is claimed for them. Turn off buffering on the way.",
        "{model}：{n} 次回复中有 {count} 次成批到达，像是经过了带缓冲的代理。其首 token 被推迟，也不计算解码速度。请关闭链路上的缓冲。",
    ),
    "missing_usage": (
        "{model}: the server reported no token counts for {count} of {n} calls, so they have no length or speed. "
        "Use a server that honours stream_options.include_usage.",
        "{model}：{n} 次调用中有 {count} 次服务器未报告 token 数，因此没有长度和速度。请使用支持 stream_options.include_usage 的服务器。",
    ),
    "client_lag": (
        "The client fell behind, by {usual_ms:number} ms in a typical call and {worst_ms:number} ms at worst, and "
        "times may be too long by up to that much. Use a quiet machine, or fewer calls at once.",
        "客户端出现滞后，典型调用为 {usual_ms:number} ms，最严重为 {worst_ms:number} ms，测得的时间最多可能偏长这么多。"
        "请使用空闲的机器，或降低并发。",
    ),
    "thin_load": (
        "The client took {idle_ms:number} ms to follow one call of {busy_ms:number} ms with the next, so the server "
        "met fewer calls at once than were asked for. Spread the load with --workers, in a suite that has it.",
        "每次调用耗时 {busy_ms:number} ms，而客户端要 {idle_ms:number} ms 才能发出下一次，服务器承受的并发低于设定值。"
        "请在支持 --workers 的套件中用它分担负载。",
    ),
    "other_model": (
        "{model}: {count} of {n} replies named another model: {names}. Ask the provider whether that is an alias, or "
        "publish the figures under that name.",
        "{model}：{n} 次回复中有 {count} 次报告了另一个模型名：{names}。请向服务商确认它是否只是别名，或以该名称发布结果。",
    ),
}
