"""The names of the measurements that suites share, and the flags of a run's source and log, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "name.success_rate": ("Success rate", "成功率"),
    "name.tokens_per_joule": ("Output tokens per joule", "每焦耳输出 token"),
    "name.per_call": ("List price of a call ({unit})", "每次调用的标价（{unit}）"),
    "name.cost.total": ("List price of the run ({unit})", "整次运行的标价（{unit}）"),
    "name.gpu.load": ("GPU load", "GPU 负载"),
    "name.power_w": ("GPU power (W)", "GPU 功耗（W）"),
    "name.accuracy": ("Accuracy", "准确率"),
    "name.calls": ("Calls", "调用数"),
    "name.calls_per_s": ("Calls a second", "每秒调用数"),
    "name.max_gap_ms": ("Longest stall (ms)", "最长停顿（ms）"),
    "name.queue_ms": ("Sent late by (ms)", "发送延迟（ms）"),
    "name.lag_ms": ("Client's lag (ms)", "客户端滞后（ms）"),
    "statistic.p50": ("median", "中位数"),
    "statistic.pN": ("P{n}", "P{n}"),
    "statistic.mean": ("mean", "均值"),
    "statistic.geomean": ("geometric mean", "几何平均"),
    "statistic.min": ("lowest", "最小值"),
    "statistic.max": ("highest", "最大值"),
    "qualifier.turn_N": ("Turn {n}: {words}", "第 {n} 轮：{words}"),
    "qualifier.within": ("Calls within the limit on: {words}", "达标调用的比例：{words}"),
    "qualifier.change": ("Change from the baseline: {words}", "相对基线的变化：{words}"),
    "simulated": (
        "These numbers are simulated, and say nothing about any real model or GPU. "
        "To measure one, set GITEE_AI_TOKEN or give a server's URL as the target.",
        "这些数字来自模拟器，与任何真实的模型或 GPU 无关。要实测，请设置 GITEE_AI_TOKEN，或把服务器的 URL 作为目标。",
    ),
    "simulated.some": (
        "The numbers of {models} are simulated, and say nothing about any real model or GPU.",
        "{models} 的数字来自模拟器，与任何真实的模型或 GPU 无关。",
    ),
    "adapted.max_tokens": (
        "{model}: the server refused max_tokens, so the cap was sent as max_completion_tokens. The refusals ({count:,}) "
        "are logged, and are in no statistic.",
        "{model}：服务器拒绝了 max_tokens，因此改用 max_completion_tokens 发送上限。{count:,} 次拒绝已记入日志，未计入任何统计。",
    ),
    "adapted.stream_options": (
        "{model}: the server refused stream_options, so requests went without it, and token counts may be missing. The "
        "refusals ({count:,}) are logged, and are in no statistic.",
        "{model}：服务器拒绝了 stream_options，因此请求中去掉了该字段，token 数可能缺失。{count:,} 次拒绝已记入日志，未计入任何统计。",
    ),
    "bare_log": (
        "These calls come from a log, without a plan, so some may be missing and the report is not sealed. "
        "For a figure to publish, report on a run's folder.",
        "这些调用来自没有计划的日志，可能有所缺失，报告也未封存。如需发布，请对某次运行的文件夹生成报告。",
    ),
    "twelve_fields": (
        "Some lines have only twelve fields: {count:,}. They do not say what was asked, who answered, or how the "
        "times were taken, which may not be as under Method.",
        "{count:,} 行只有十二个字段，没有说明请求内容、作答方和计时方式，其计时方式可能与“方法”一节不同。",
    ),
    "mixed_runs": (
        "The calls of {runs:,} runs are pooled. Where one model was asked at several endpoints, or in several "
        "benchmarks, each has a row of its own. To set runs side by side, use metax-bench compare.",
        "这里合并了 {runs:,} 次运行的调用。同一模型的不同端点或不同基准各占一行。如需对比各次运行，请使用 metax-bench compare。",
    ),
    "torn_lines": (
        "Lines that a dying writer cut short were left out: {count:,}. The first is {first}.",
        "{count:,} 行因写入进程中断而不完整，已略去。第一处为 {first}。",
    ),
}
