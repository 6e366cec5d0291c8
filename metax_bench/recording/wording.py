"""A recording's flags, in English and Chinese. Some reword shared ones, whose advice is for a suite."""

from metax_bench.language import Wording

WORDING: Wording = {
    "no_benchmark": (
        "The caller chose the prompts, their lengths and the load, so these times describe its calls and do not rank "
        "models. For that, run a suite.",
        "提示词、长度和负载都由调用方决定，这些时间只描述它的调用，不能用来给模型排名。如需排名，请运行测试套件。",
    ),
    "no_calls": ("No call was made.", "没有发出任何调用。"),
    "no_calls.record": (
        "No call reached the target. A program is recorded only if it takes its address from OPENAI_BASE_URL or "
        "ANTHROPIC_BASE_URL.",
        "没有任何调用到达目标。只有从 OPENAI_BASE_URL 或 ANTHROPIC_BASE_URL 读取地址的程序才会被记录。",
    ),
    "exit_code": ("The program ended with exit code {code}.", "程序的退出码为 {code}。"),
    "not_started": ("The program could not be started: {cause}.", "程序无法启动（{cause}）。"),
    "calls_spent": ("The program wanted more than {most:,} calls.", "程序要求的调用超过了 {most:,} 次。"),
    "not_forwarded": (
        "Requests were refused, and never reached the target: {count:,}. The commonest was {reason}.",
        "{count:,} 个请求被拒绝，未到达目标。最常见的是：{reason}。",
    ),
    "cap_added": (
        "Requests that set no limit on their reply were given one of {cap:,} tokens: {count:,}. Replies that ended at "
        "a limit: {cut:,}. --max-tokens changes it.",
        "{count:,} 个请求没有限制回复长度，已为其加上 {cap:,} 个 token 的上限；共有 {cut:,} 次回复在上限处结束。可用 --max-tokens 调整。",
    ),
    "missing_usage": (
        "{model}: {count} of {n} replies came without token counts, and the totals leave them out. A streaming "
        "program gets them by asking for stream_options.include_usage.",
        "{model}：{n} 次回复中有 {count} 次没有 token 数，未计入合计。流式调用的程序需请求 stream_options.include_usage。",
    ),
    "partial": ("The recording was cut short. {reasons:sentences}", "记录提前结束。{reasons:sentences}"),
    "cancelled": (
        "Calls were given up in flight: {count:,}. They are counted, but are in no time, token total or success rate.",
        "{count:,} 次调用在进行中被放弃。它们计入调用数，但不计入时间、token 合计和成功率。",
    ),
    "name.input_tokens.total": ("Input tokens in all", "输入 token 总数"),
    "name.output_tokens.total": ("Output tokens in all", "输出 token 总数"),
    "phase.agent": ("the agent's own", "智能体自身"),
    "field.program": ("Program", "程序"),
    "field.max_calls": ("Most calls", "调用数上限"),
    "suite.record": ("Recordings", "程序录制"),
    "suite.copilot": ("Copilot", "Copilot"),
    "suite.mcp": ("MCP", "MCP"),
}
