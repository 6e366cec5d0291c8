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
        "There are too few samples for a P95: n = {n}, where a 95% interval needs {needed}. So short a run may also "
        "be too short to tell whether calls resemble their neighbours, which would make its intervals too narrow. "
        "Read the values marked † as rough, or use --runs {needed} or more.",
        "样本太少，不足以估计 P95：n = {n}，而 95% 置信区间需要 {needed} 次。"
        "这么短的运行也可能无法判断相邻调用是否相关；若相关，其区间会偏窄。标有 † 的数值仅供参考；请使用 --runs {needed} 或更多。",
    ),
    "few_samples.median": (
        "There are too few samples for a P95: n = {n}, where a 95% interval needs {needed}, and a median's needs "
        "{for_median}. So short a run is also too short to tell whether calls resemble their neighbours. "
        "Read the values marked † as rough, or use --runs {needed} or more.",
        "样本太少，不足以估计 P95：n = {n}，而 95% 置信区间需要 {needed} 次，中位数需要 {for_median} 次。"
        "这么短的运行也无法判断相邻调用是否相关。标有 † 的数值仅供参考；请使用 --runs {needed} 或更多。",
    ),
    "batched": (
        "{model}: so many calls were in flight that most were read in batches. Every first token and every end has its "
        "own time. The gaps between chunks, and a first answer that follows reasoning, come from {count:,} of {n:,} "
        "calls, drawn by lot. To observe them all, give the capacity suite a --limit on max_gap_ms.",
        "{model}：同时进行的调用很多，因此大多数调用是成批读取的。每次调用的首个 token 和结束都有各自的时间。"
        "数据块之间的间隔，以及推理之后的首个回答 token，来自 {n:,} 次调用中抽签选出的 {count:,} 次。"
        "若要全部观测，请在 capacity 测试中对 max_gap_ms 设置 --limit。",
    ),
    "drift": (
        "{model} was not steady: {drifted}. Its figures blend the two and depend on the run's length. If it was warming "
        "up, use --warmup; else find what changed, and run again.",
        "{model} 不稳定：{drifted}。各项数字混合了前后两种状态，并随运行长度而变。若是预热所致，请使用 --warmup；否则请查明原因后重测。",
    ),
    **{
        f"drifted.{metric}": (
            f"the median {english} went from {{first_ms:number}} ms at the start to {{last_ms:number}} ms at the end",
            f"{chinese}的中位数从开始时的 {{first_ms:number}} ms 变为结束时的 {{last_ms:number}} ms",
        )
        for metric, english, chinese in (
            ("ttft_ms", "time to first token", "首 token 时延"),
            ("tpot_ms", "time per token", "每 token 耗时"),
            ("total_ms", "total time", "总耗时"),
        )
    },
    "dependent_calls": (
        "{model}: calls resembled their neighbours, so {worth}. Its intervals are wider for that, or left out (†). "
        "A longer run narrows them.",
        "{model}：相邻的调用彼此相关，{worth}。其区间已相应加宽，或不予给出（†）。加长运行可使区间变窄。",
    ),
    "worth": ("{n:,} calls are worth about {worth:,} independent ones", "{n:,} 次调用约相当于 {worth:,} 次独立调用"),
    "over_cap": (
        "{model}: in {count} of {n} calls the server counted more output than the cap allows, as much as "
        "{counted:,.0f} tokens under a cap of {allowed:,.0f}. It ignores the cap, leaves reasoning out of it, or "
        "miscounts; so lengths, speeds and costs are not those of the work that was asked.",
        "{model}：{n} 次调用中有 {count} 次服务器统计的输出超过了上限，最多为 {counted:,.0f} 个 token，而上限是 {allowed:,.0f}。"
        "服务器可能忽略了上限、未把推理计入上限，或计数有误；长度、速度和费用因此与所要求的工作不符。",
    ),
    "over_prompt": (
        "{model}: in {count} of {n} calls the server counted more input than was sent, as much as {counted:,.0f} "
        "tokens for at most {allowed:,.0f}. It adds a prompt of its own, or miscounts. Ask the provider which.",
        "{model}：{n} 次调用中有 {count} 次服务器统计的输入多于实际发送的，最多为 {counted:,.0f} 个 token，而发送的至多 {allowed:,.0f} 个。"
        "服务器可能加入了自己的提示词，或计数有误。请向服务商确认。",
    ),
    "cut_prompt": (
        "{model}: the server counted only {counted:,.0f} tokens in a prompt of {characters:,} characters, so it "
        "probably cut the prompt short. Raise its context length.",
        "{model}：提示词有 {characters:,} 个字符，服务器却只统计了 {counted:,.0f} 个 token，很可能截断了提示词。请加大其上下文长度。",
    ),
    "short_replies": (
        "{model}: replies had typically {counted:,.0f} tokens, where --ignore-eos asked for {asked:,.0f}. The server "
        "does not heed it, so times are those of shorter replies.",
        "{model}：回复通常只有 {counted:,.0f} 个 token，而 --ignore-eos 要求 {asked:,.0f} 个。服务器没有遵从，测得的是较短回复的时间。",
    ),
    "name.inputs_per_s": ("Inputs a second", "每秒输入条数"),
    "name.input_tokens_per_s": ("Input tokens a second", "每秒输入 token 数"),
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
