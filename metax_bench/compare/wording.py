"""What stands in the way of a comparison, or casts doubt on it, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "simulated": ("Simulated numbers are never set beside real ones.", "模拟数据从不与真实数据并列比较。"),
    "edited": (
        "Run {run} was edited after it was sealed ({files}), so its numbers are not used. metax-bench verify says more.",
        "运行 {run} 在封存后被改动过（{files}），因此不使用其数字。详情请用 metax-bench verify 查看。",
    ),
    "too_short": (
        "A difference rests on only {n} values, too few to tell a lasting change from a server that wanders. "
        "Confirm it with {needed} or more in each run.",
        "有差异仅基于 {n} 个数值，不足以区分持久的变化与服务器自身的波动。请在每次运行中测 {needed} 个以上来确认。",
    ),
    "benchmark": (
        "The runs did different work: they differ in {names}. Run again with the same settings.",
        "各次运行的测试内容不同，差别在于 {names}。请用相同的设置重测。",
    ),
    "nothing_shared": (
        "Nothing was measured in both {baseline} and {others}.",
        "{baseline} 与 {others} 没有共同测得的指标。",
    ),
    "studies": (
        "A study is compared run by run, in its folder runs/. These have {names} in common.",
        "研究须按其 runs/ 文件夹中的各次运行逐一比较。它们共有的运行是：{names}。",
    ),
    "failures": (
        "{count:,} of {n:,} failed on {model}. Its times cover only the others, and so flatter it.",
        "{model} 的 {n:,} 次中有 {count:,} 次失败。其时间只统计成功的部分，因此偏于乐观。",
    ),
    "left_out": (
        "These are left out, as the other run lacks them: {names}. To set one model against another, give --model once "
        "for each run.",
        "另一次运行中没有以下各项，故未比较：{names}。要比较两个不同的模型，请为每次运行各给一个 --model。",
    ),
    "unequal_lengths": (
        "A typical reply has {tokens[0]:,.0f} tokens from {models[0]} and {tokens[1]:,.0f} from {models[1]}, so total "
        "times differ for that reason too. Compare time per token.",
        "{models[0]} 的回复通常为 {tokens[0]:,.0f} 个 token，{models[1]} 为 {tokens[1]:,.0f} 个，总耗时也会因此不同。"
        "请比较每 token 耗时。",
    ),
    "unequal_prompts": (
        "A typical prompt counts {tokens[0]:,.0f} tokens for {models[0]} and {tokens[1]:,.0f} for {models[1]}, so "
        "times to the first token may differ for that reason too.",
        "{models[0]} 的提示词通常计为 {tokens[0]:,.0f} 个 token，{models[1]} 为 {tokens[1]:,.0f} 个，首 token 时延也可能因此不同。",
    ),
    "other_client": (
        "The clients differ in {names}, which can change the times as well. Measure from one machine.",
        "客户端的 {names} 不同，这也可能影响测得的时间。请在同一台机器上测量。",
    ),
}
