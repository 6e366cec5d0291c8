"""A race's own flags, stops and measurements, in English and Chinese."""

from metax_bench.language import Wording

_OBSERVED = ("That is an observation of the server, and fails nothing.", "这只是对服务器的观测，不影响运行的成败。")

WORDING: Wording = {
    "failures": (
        "{who}: {count} of {n} trials gave no answer. They count against its accuracy, and are in none of its times. "
        "The commonest error: {error}",
        "{who}：{n} 次试验中有 {count} 次没有作答，计入准确率的分母，但不计入耗时。最常见的错误：{error}",
    ),
    "error.process": ("{text}", "CLI 进程失败，其输出见 operations.jsonl。"),
    "error.request_limit": ("{text}", "所需的请求数超过了 --max-requests。"),
    "error.bypassed": ("{text}", "它没有询问目标就作了回答。请检查是否有设置把它指向了别处。"),
    "not_scored": (
        "{who}: not all of its {n} trials could be scored: {misses:clauses}. These do not pass, but are not counted as "
        "wrong answers. See items.jsonl.",
        "{who}：{n} 次试验并非都能评分：{misses:clauses}。它们不算通过，但也不计为答错。详见 items.jsonl。",
    ),
    "miss.unparsed": ("no single label ({count})", "未给出唯一的标签（{count}）"),
    "miss.truncated": ("cut off by the length cap ({count})", "被长度上限截断（{count}）"),
    "miss.limit": ("ended by the limit on time or requests ({count})", "因时间或请求数上限而中止（{count}）"),
    "extra_requests": (
        "{who}: {count} of {n} trials made several requests, up to {most:.0f}. Its time, tokens and cost include those "
        "retries and continuations, which the direct API is not given.",
        "{who}：{n} 次试验中有 {count} 次发出了多个请求，最多 {most:.0f} 个。其耗时、token 和费用包含这些重试与续写，"
        "而直连 API 没有这样的机会。",
    ),
    "refused": (
        "{who}: the recorder refused {requests:clauses}.",
        "{who}：记录器拒绝转发了一些请求，详见 operations.jsonl。",
    ),
    "prompt_changed": (
        "{who}: {count} of {n} requests did not hold the task's prompt unchanged.",
        "{who}：{n} 个请求中有 {count} 个未原样包含任务的提示词。",
    ),
    "missing_usage": (
        "{who}: {count} of {n} trials have a reply without token counts. Tokens cover only the others, and a cost that "
        "goes by tokens is unknown.",
        "{who}：{n} 次试验中有 {count} 次的回复没有 token 数。token 只统计其余试验，按 token 计的费用未知。",
    ),
    "self_report_differs": (
        "{who}: in {count} of {n} trials its own token counts differ from the server's, which are used here.",
        "{who}：{n} 次试验中有 {count} 次，其自报的 token 数与服务器的不同。本报告采用服务器的数字。",
    ),
    "unequal_requests": (
        "The requests, as recorded, were not alike in: {differences:clauses}. A dash means unset.",
        "据记录，各方的请求在这些方面不同：{differences:clauses}。短横线表示未设置。",
    ),
    "sent.effort": ("reasoning effort ({values})", "推理强度（{values}）"),
    "sent.temperature": ("temperature ({values})", "温度（{values}）"),
    "sent.max_tokens": ("length cap ({values})", "长度上限（{values}）"),
    "sent.tools": ("tools ({values})", "工具数（{values}）"),
    "cache_read": (
        "These cache reads were observed, in tokens over the run: {reads}. The server's cache is not under our control, "
        "and a nonce does not cover what a CLI puts in front of it.",
        "整次运行观测到的缓存读取（token）：{reads}。服务器的缓存不受我们控制，随机数也管不到 CLI 加在它前面的内容。",
    ),
    "read.seen": ("{who} {n:,.0f}", "{who} {n:,.0f}"),
    "read.unreported": ("{who} unreported", "{who} 未报告"),
    "zero_cache_read.held": (
        f"The zero-cache-read diagnostic held: observed cache read 0 in every trial. {_OBSERVED[0]}",
        f"“缓存读取为零”诊断成立：每次试验观测到的缓存读取均为 0。{_OBSERVED[1]}",
    ),
    "zero_cache_read.not held": (
        f"The zero-cache-read diagnostic did not hold. {_OBSERVED[0]}",
        f"“缓存读取为零”诊断不成立。{_OBSERVED[1]}",
    ),
    "zero_cache_read.unreported": (
        f"The zero-cache-read diagnostic could not be judged, as cache reads went unreported. {_OBSERVED[0]}",
        f"“缓存读取为零”诊断无法判断，因为缓存读取未被报告。{_OBSERVED[1]}",
    ),
    "busy_machine": (
        "This machine was busy, with a load of {load:.1f} for each core. That slows a CLI's start-up and hardly touches "
        "the direct API. Run again on a quiet machine.",
        "本机繁忙，每个核心的负载为 {load:.1f}。这会拖慢 CLI 的启动，却几乎不影响直连 API。请在空闲的机器上重测。",
    ),
    "self_reported": (
        "The CLIs ran under a vendor sign-in, not against the target, and no request of theirs was seen. Their usage is "
        "self-reported: a 0 may mean unreported, and retries are hidden.",
        "各 CLI 以厂商账号登录运行，未经过目标端点，其请求均未被记录。用量为其自报：0 可能表示未报告，重试也不可见。",
    ),
    "single_run": (
        "The task ran once. One run shows no winner and no cause: use --runs 3 or more.",
        "任务只运行了一遍。单次运行说明不了胜负，也说明不了原因：请使用 --runs 3 或更多。",
    ),
    "no_cli": (
        "Only the direct API ran. To race it, install a CLI and name it with --provider: {commands:clauses}.",
        "只运行了直连 API。如需对比，请安装 CLI 并用 --provider 指定：{commands:clauses}。",
    ),
    "requests_spent": (
        "{provider} has made all the requests that the plan allows.",
        "{provider} 已用完计划允许的全部请求。",
    ),
    "lacks_api": (
        "{provider} speaks only {path}, to which {url} answers HTTP {status}. "
        "Use a server that offers it, or leave out --provider {provider}.",
        "{provider} 只支持 {path}，而 {url} 对它返回 HTTP {status}。请换用提供该接口的服务器，或去掉 --provider {provider}。",
    ),
    "name.in_requests_ms": ("Time in requests (ms)", "请求耗时（ms）"),
    "name.process_ms": ("Whole process (ms)", "整个进程耗时（ms）"),
    "name.request_ms": ("One request (ms)", "单个请求耗时（ms）"),
    "name.overhead_ms": ("Time outside requests (ms)", "请求之外的耗时（ms）"),
    "name.serial_total_ms": ("The whole task (ms)", "整个任务耗时（ms）"),
    "name.extra_bytes": ("Bytes beyond the prompt", "提示词之外的字节数"),
    "name.extra_input_tokens": ("Input tokens beyond the direct API's", "比直连 API 多出的输入 token"),
    "name.requests": ("Requests a trial", "每次试验的请求数"),
    "name.failed_requests": ("Failed requests a trial", "每次试验的失败请求数"),
    "name.plain_input": ("Plain input", "普通输入"),
    "name.cache_read": ("Input read from cache", "缓存读取"),
    "name.cache_write": ("Input written to cache", "缓存写入"),
    "name.output": ("Output", "输出"),
    "name.reasoning": ("Reasoning", "推理"),
    "name.clis.cost.total": ("In all", "合计"),
    "qualifier.tokens": ("Tokens a trial: {words}", "每次试验的 token 数：{words}"),
    "qualifier.cost": ("Cost of a trial: {words}", "每次试验的费用：{words}"),
    "status.limit": ("over its limit", "超出限制"),
    "status.request_limit": ("too many requests", "请求过多"),
    "phase.trial": ("trials", "试验"),
    "field.providers": ("Providers", "调用方"),
    "field.effort": ("Reasoning effort", "推理强度"),
    "field.max_requests": ("Most requests a case", "每题最多请求数"),
    "field.no_nonce": ("Without a nonce", "不加随机前缀"),
    "field.require_zero_cache_read": ("Check that no cache was read", "检查是否未读缓存"),
    "field.sign_in": ("Signed in to the vendors", "使用厂商账号"),
    "field.repeat": ("Repeat", "重复序号"),
    "field.requests": ("Requests", "请求"),
    "field.prompt_bytes": ("Prompt (bytes)", "提示词字节数"),
    "field.load": ("Machine's load", "机器负载"),
    "field.self_reported": ("Self-reported", "自行报告"),
    "suite.clis": ("Coding CLIs", "编程 CLI"),
    "field.case": ("Case", "用例"),
    "field.bytes": ("Bytes", "字节数"),
    "field.intact": ("Prompt unchanged", "提示词未被改动"),
    "field.refused": ("Refused requests", "被拒绝的请求"),
    "field.texts_sha256": ("Digest of the texts", "文本摘要"),
    "field.labels_sha256": ("Digest of the labels", "标签摘要"),
    "field.schema_sha256": ("Digest of the schema", "schema 摘要"),
    "field.order_sha256": ("Digest of the order", "顺序摘要"),
    "field.model_sha256": ("Digest of the models", "模型摘要"),
    "field.effort_sha256": ("Digest of the effort", "推理强度摘要"),
}
