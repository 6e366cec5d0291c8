"""A capacity run's own flags, stops and measurements, in English and Chinese."""

from metax_bench.language import Wording

_AT_LEVELS = {
    "level_cut": (
        "the level was cut short, so it has no throughput and no verdict. --resume measures it again from its start.",
        "该档被中断，因此没有吞吐量和结论。--resume 会从头重测该档。",
    ),
    "level_cut.soak": (
        "the level was cut short, so it has no verdict yet. --resume keeps what was measured, and adds the rest.",
        "该档被中断，因此尚无结论。--resume 会保留已测的部分，并补足其余时间。",
    ),
    "outage": ("the server served nobody for a time.", "服务器有一段时间没有为任何请求提供服务。"),
    "soak_drift": (
        "the server's pace changed, so the level's figures blend different states. Read them interval by interval.",
        "服务器的速度发生了变化，该档的数字混合了不同的状态。请按时段查看。",
    ),
    "resumed": (
        "the level was interrupted and went on later, so the server may have rested. Its parts are judged together, "
        "and no throughput is counted across a break.",
        "该档曾被中断并在之后继续，服务器可能因此得到了休息。各部分合并判定，中断期间不统计吞吐量。",
    ),
    "client_limit": (
        "the client fell short of the asked load or sent late, so it may have been the limit, and not the server. "
        "Use a quiet machine, or --workers.",
        "客户端未能达到要求的负载或发送迟缓，瓶颈可能在客户端而不在服务器。请使用空闲的机器，或使用 --workers。",
    ),
    "load_not_reached": (
        "--concurrency held calls back, so the server got less than the asked load. Their wait counts in the limits.",
        "--concurrency 限制了发送，服务器收到的负载低于要求。等待的时间已计入限值判定。",
    ),
    "backlog": (
        "calls were still piling up when the level ended, so this load counts as not met. Either the server cannot "
        "keep up, or the level is too short for calls this long; a longer --duration tells which.",
        "该档结束时请求仍在积压，因此记为未达标。可能是服务器处理不过来，也可能是该档相对于调用时长太短；加长 --duration 即可分辨。",
    ),
    "drift": (
        "the server was not steady. The level's figures blend its start and its end, and a longer one would give others. "
        "If the server was warming up, use --ramp; else see with --duration where it settles.",
        "服务器不稳定。该档的数字混合了前后两种状态，时间更长结果就会不同。若是预热所致，请使用 --ramp；否则请用 --duration 观察它稳定在何处。",
    ),
    "dependent_calls": (
        "calls resembled their neighbours, so intervals are wider, or left out (†). Raise --runs or --duration to "
        "narrow them.",
        "相邻的调用彼此相关，因此区间已加宽，或不予给出（†）。加大 --runs 或 --duration 可使区间变窄。",
    ),
    "first_wave": (
        "the limits were missed only because of the first calls, which all users sent at one instant. "
        "If real users would not, measure again with a --ramp as long as one call.",
        "未达标完全是由所有用户同时发出的第一批调用造成的。如果真实用户不会这样，请加上与一次调用等长的 --ramp 重测。",
    ),
    "short_level": (
        "the level ended before the load was steady, so its throughput is rough. Raise --runs or --duration.",
        "负载尚未稳定该档就已结束，吞吐量仅供参考。请加大 --runs 或 --duration。",
    ),
    "call_cap": (
        "the plan's cap on calls was reached before --duration was over. Raise the cap with --runs.",
        "--duration 未到就已达到计划的调用上限。请用 --runs 提高上限。",
    ),
    "few_samples": (
        "there were too few calls for a P95 or for the limits' quantiles, where a 95% interval needs {needed}. "
        "A short level may also be too short to tell whether calls resemble their neighbours. "
        "Read the figures as rough, or use --runs {needed} or more.",
        "调用太少，不足以估计 P95 或限值中的分位数，95% 置信区间需要 {needed} 次。"
        "过短的一档也可能无法判断相邻调用是否相关。请仅作参考，或使用 --runs {needed} 或更多。",
    ),
    "close_call": (
        "so nearly as many calls kept to the limit as it asks that another run could decide otherwise. "
        "Raise --runs or --duration.",
        "达标的调用比例与要求十分接近，重测可能得出相反的结论。请加大 --runs 或 --duration。",
    ),
    "input_length": (
        "the server counted another input length than was asked. Quote its count. "
        "If that is lower, see whether it cuts long prompts.",
        "服务器统计的输入长度与要求不符。请引用服务器的数字；若其偏小，请检查它是否截断了长提示词。",
    ),
    "short_replies": (
        "replies were shorter than their cap, so the load was lighter than asked. Try --ignore-eos.",
        "回复短于其上限，实际负载比要求的轻。可尝试 --ignore-eos。",
    ),
    "retaken": (
        "the level was cut short and measured again. The earlier attempts are in the log and the cost, and in no "
        "other figure.",
        "该档曾被中断并已重测。此前的尝试保留在日志和费用中，不计入其他数字。",
    ),
    "loose_clocks": (
        "the workers' clocks could be compared only roughly, which blurs the window. Use a longer level.",
        "各工作进程的时钟只能粗略对齐，统计窗口的边界因此不够准确。请加长每档的时间。",
    ),
}

WORDING: Wording = {
    **{
        code: ("For {model} at {levels}, " + english, "{model} 在 {levels} 时，" + chinese)
        for code, (english, chinese) in _AT_LEVELS.items()
    },
    "level": ("{group}", "{group}"),
    "level.ratio": ("{group} ({seen:number} / {asked:g})", "{group}（{seen:number} / {asked:g}）"),
    "level.because": ("{group} ({what})", "{group}（{what}）"),
    "level.late": ("{group} (queue_ms P95 = {ms:number})", "{group}（queue_ms P95 = {ms:number}）"),
    "level.lasted": ("{group} ({seconds:number} s)", "{group}（{seconds:number} 秒）"),
    "level.kept": ("{group} ({limits})", "{group}（{limits}）"),
    "level.clocks": ("{group} (± {ms:number} ms)", "{group}（± {ms:number} ms）"),
    "level.few": ("{group} (n = {n})", "{group}（n = {n}）"),
    "level.attempt": ("{group} (attempt {n})", "{group}（第 {n} 次）"),
    "level.events": ("{group} ({events:clauses})", "{group}（{events:clauses}）"),
    "out": (
        "from {began} to {ended} UTC, {seconds:number} s in which {failed:,} calls failed",
        "{began} 至 {ended} UTC，共 {seconds:number} 秒，{failed:,} 次调用失败",
    ),
    "out.stall": (
        "from {began} to {ended} UTC, {seconds:number} s in which every call waited",
        "{began} 至 {ended} UTC，共 {seconds:number} 秒，所有调用都在等待",
    ),
    "moved": (
        "the median {metric} was {before_ms:number} at first, and {during_ms:number} from {began} UTC to the end",
        "{metric} 的中位数起初为 {before_ms:number}，从 {began} UTC 到结束为 {during_ms:number}",
    ),
    "moved.recovered": (
        "the median {metric} was {before_ms:number} at first, and {during_ms:number} from {began} to {ended} UTC",
        "{metric} 的中位数起初为 {before_ms:number}，{began} 至 {ended} UTC 期间为 {during_ms:number}",
    ),
    "break": (
        "a break from {began} to {ended} UTC; calls that it cut off: {dropped:,}",
        "{began} 至 {ended} UTC 中断，{dropped:,} 次在途调用被切断",
    ),
    "more_events": ("and {count:,} more", "另有 {count:,} 次"),
    "kept": ("{limit}: {count} / {n}", "{limit}：{count} / {n}"),
    "rough_lengths": (
        "For {model}, prompts have only roughly the asked length.",
        "{model} 的提示词长度只是大致符合要求。",
    ),
    "rough_lengths.no_counts": (
        "The server gave no count of {model}'s prompt tokens when asked, so prompts have only roughly the asked length.",
        "服务器没有给出 {model} 的提示词 token 数，因此提示词长度只是大致符合要求。",
    ),
    "rough_lengths.unsteady": (
        "The server's counts of {model}'s prompt tokens do not follow the text, so prompts have only roughly the asked "
        "length, and figures that rest on those counts are doubtful.",
        "服务器统计的 {model} 提示词 token 数不随文本变化，因此提示词长度只是大致符合要求，依赖这些计数的数字也不可靠。",
    ),
    "shortest_prompt": (
        "For {model}, the template, system prompt, nonce and task alone take {tokens} tokens, so shorter prompts "
        "were sent at that length.",
        "{model} 的模板、系统提示词、随机前缀和任务本身就占 {tokens} 个 token，更短的提示词只能按这个长度发送。",
    ),
    "level_given_up": (
        "The level {group} was cut short {times} times. Start a new run.",
        "{group} 这一档已被中断 {times} 次，请开始新的运行。",
    ),
    "worker_stopped": ("Worker {worker}: {reason}", "工作进程 {worker}：{reason}"),
    "worker_stopped.budget": (
        "Worker {worker}: {reason} That was its share of the budget of {limit:g}.",
        "工作进程 {worker}：{reason}这是它在总预算 {limit:g} 中的份额。",
    ),
    "worker_lost": (
        "Worker {worker} was lost ({cause}). Its calls in flight are logged as lost, and none was repeated.",
        "工作进程 {worker} 已失联（{cause}）。它的在途调用已记为丢失，没有重发。",
    ),
    "worker_cut_off": ("A worker lost touch with the run's writer.", "有工作进程与写入进程失去了联系。"),
    "worker_failed": ("A worker failed with {cause}.", "有工作进程因 {cause} 而失败。"),
    "name.scheduled_ttft_ms": ("First token since due (ms)", "自计划时刻起的首 token 时延（ms）"),
    "name.scheduled_total_ms": ("Total time since due (ms)", "自计划时刻起的总耗时（ms）"),
    "name.output_tokens_per_s": ("Throughput (tokens/s)", "吞吐量（token/s）"),
    "name.good_tokens_per_s": ("Goodput (tokens/s)", "有效吞吐量（token/s）"),
    "unit.users": ("users", "用户数"),
    "unit.arrivals/s": ("arrivals/s", "每秒到达数"),
    "unit.× trace": ("× trace", "回放倍速"),
    "name.max_load": ("Highest load within the limits ({unit})", "满足限值的最高负载（{unit}）"),
    "name.peak_tokens_per_s": ("Peak throughput (tokens/s)", "峰值吞吐量（token/s）"),
    "name.knee": ("Load at the knee ({unit})", "拐点处的负载（{unit}）"),
    "name.achieved_load": ("Achieved load ({unit})", "实际负载（{unit}）"),
    "name.in_flight": ("Calls in flight", "在途调用数"),
    "name.window_s": ("Measured window (s)", "测量窗口（秒）"),
    "name.good_calls_per_s": ("Calls a second within the limits", "每秒达标调用数"),
    "name.total_tokens_per_s": ("Input and output (tokens/s)", "输入加输出吞吐量（token/s）"),
    "name.cached_share": ("Input from cache", "缓存命中比例"),
    "name.chunk_gap_ms": ("Gap between chunks (ms)", "数据块间隔（ms）"),
    "name.limits_met": ("Limits met (1 or 0)", "是否满足限值（1 或 0）"),
    "name.outage_s": ("Outage (s)", "中断时长（秒）"),
    "suite.capacity": ("Capacity", "容量"),
    "phase.ramp": ("ramp", "爬坡"),
    "field.rate": ("Calls a second", "每秒调用数"),
    "field.arrivals": ("Arrivals", "到达方式"),
    "field.duration": ("Seconds a level", "每档秒数"),
    "field.ramp": ("Ramp (s)", "爬坡时间（秒）"),
    "field.limits": ("Limits", "限值"),
    "field.search": ("Search for the highest load", "搜索最高负载"),
    "field.shapes": ("Input/output lengths", "输入/输出长度"),
    "field.shared_prefix": ("Shared prefix", "公共前缀比例"),
    "field.turns": ("Turns", "对话轮数"),
    "field.trace": ("Trace", "流量轨迹"),
    "field.speed": ("Speed of replay", "回放倍速"),
    "field.workers": ("Workers", "工作进程数"),
    "field.scheduler": ("Scheduler", "调度器"),
}
