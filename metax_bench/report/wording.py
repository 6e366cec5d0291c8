"""The flags of a run's source and log, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "name.success_rate": ("Success rate", "成功率"),
    "name.tokens_per_joule": ("Output tokens per joule", "每焦耳输出 token"),
    "name.per_call": ("List price of a call ({unit})", "每次调用的标价（{unit}）"),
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
