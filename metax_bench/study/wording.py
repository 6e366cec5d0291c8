"""A study's flags, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "name.recommended": ("Recommended (1 or 0)", "是否建议（1 或 0）"),
    "name.qualifies": ("Meets the limits and gates (1 or 0)", "是否满足限值和阈值（1 或 0）"),
    "name.max_load": ("Load within limits", "达标的负载"),
    "name.missed_load": ("First miss", "首个未达标档"),
    "name.tokens_per_s_per_card": ("Tokens/s a card", "单卡 token/s"),
    "name.tokens_per_s": ("Tokens/s", "token/s"),
    "name.replicas": ("Replicas", "副本数"),
    "name.cards_needed": ("Cards needed", "所需卡数"),
    "name.cost_per_hour": ("Cost an hour", "每小时成本"),
    "name.cost_per_million_tokens": ("A million tokens", "每百万 token 成本"),
    "name.tokens_per_joule": ("Tokens a joule", "每焦耳 token"),
    "name.score": ("Score", "得分"),
    "name.best_flags": ("The best flags of its sweep (1 or 0)", "是否为最佳参数（1 或 0）"),
    "name.within_noise": ("Within the noise of the best (1 or 0)", "与最佳的差距是否在噪声之内（1 或 0）"),
    "name.rank": ("Place in its sweep", "在参数扫描中的名次"),
    "name.ready_s": ("Time to ready (s)", "就绪耗时（秒）"),
    "name.failed": ("Its server failed (1 or 0)", "服务器是否发生故障（1 或 0）"),
    "name.runs_finished": ("Runs finished", "已完成的运行数"),
    "name.rent": ("Paid for its hours", "按时计费的花费"),
    "name.gates_met": ("Gates met", "达到的阈值数"),
    "name.baseline": ("The baseline of the tests (1)", "检验的基准（1）"),
    "qualifier.leads": ("Leads in: {words} (1 or 0)", "是否领先：{words}（1 或 0）"),
    "suite.study": ("Studies", "研究"),
    "field.title": ("Title", "标题"),
    "field.baseline": ("Baseline", "基准"),
    "field.need": ("Need", "需求"),
    "field.assembled": ("Made of runs that existed", "是否由已有的运行汇编而成"),
    "field.runs": ("Runs", "各次运行"),
    "field.launched": ("Launched targets", "由本研究启动的目标"),
    "field.asked": ("What each target was asked", "对各目标的测试要求"),
    "names": ("{first}", "{first}"),
    "names.more": ("{first} and {more} more", "{first} 及另外 {more} 个"),
    "server_failed.not_started": ("{name} did not start. {reason}", "{name} 未能启动。{reason}"),
    "server_failed.unusable": (
        "{name} started, but could not be measured. {reason}",
        "{name} 已启动，但无法测量。{reason}",
    ),
    "server_failed.died": (
        "The server of {name} died while it was measured. {reason}",
        "{name} 的服务器在测量期间退出。{reason}",
    ),
    "server_failed.cut_off": (
        "The connection to {name} broke while it was measured. {reason}",
        "测量期间，与 {name} 的连接中断。{reason}",
    ),
    "overloaded": (
        "The server of {name} died at a load of {load:,g} in {shape}, so keep it to the levels that it met.",
        "{name} 的服务器在 {shape}、负载为 {load:,g} 时退出，因此须把负载控制在已达标的档位之内。",
    ),
    "down_failed": (
        "`down` failed for {names}, which may have cost more than is shown. metax-bench down removes what is left.",
        "{names} 的 `down` 命令失败，实际费用可能高于所示。可用 metax-bench down 清除残留。",
    ),
    "failed_before": (
        "{name} was started again after it had failed (times: {times}), so it may not be stable. {reason}",
        "{name} 曾发生 {times} 次故障，之后重新启动，因此可能不够稳定。{reason}",
    ),
    "one_at_a_time": (
        "Each target had one turn, after another's, so even a gap beyond the noise may come from the machine or from "
        "that start. Before you rely on the order, measure the best few again, listed in reverse.",
        "各目标先后各测了一轮，因此即使差距超出噪声，也可能来自机器状态或那一次启动。"
        "在依据这一名次作决定之前，请把最好的几个倒序列出，再测一次。",
    ),
    "whole_servers": (
        "The combinations of {sweep} are ranked as whole servers. If they use different numbers of cards, let hardware "
        'follow the flag, as in cards: "{{tp}}".',
        '{sweep} 的各组合按整台服务器排序。如果它们使用的卡数不同，请让 hardware 跟随参数，例如 cards: "{{tp}}"。',
    ),
    "limits": ("The limits, with times in milliseconds: {limits}.", "限值（时间单位为毫秒）：{limits}。"),
    "limits.some": ("The limits of {shapes}: {limits}.", "{shapes} 的限值：{limits}。"),
    "of_run": ("{run}: {flags:sentences}", "{run}：{flags:sentences}"),
    "of_run.more": (
        "{run}: {flags:sentences} Its own report has {more} more of this kind.",
        "{run}：{flags:sentences}其报告中还有 {more} 条同类提示。",
    ),
    "of_run.others": (
        "{run}: {flags:sentences} The same kind of doubt holds for {others}.",
        "{run}：{flags:sentences}{others} 也有同类提示。",
    ),
    "partial": (
        "The study was cut short. {reasons:sentences} --resume makes the rest.",
        "研究提前结束。{reasons:sentences}可用 --resume 补齐。",
    ),
    "partial.missing": (
        "The study was cut short, with {missing:,} of its {planned:,} runs unfinished. {reasons:sentences} "
        "--resume makes the rest.",
        "研究提前结束，{planned:,} 次运行中还有 {missing:,} 次未完成。{reasons:sentences}可用 --resume 补齐。",
    ),
    "run_stopped": ("The run {run} stopped. {flags:sentences}", "运行 {run} 已停止。{flags:sentences}"),
    "assembled": (
        "These runs were chosen after they had been made, so they may be the best of many. verify --log lists others.",
        "这些运行是在完成之后挑选的，可能是多次运行中最好的几次。可用 verify --log 列出其他运行。",
    ),
    "replicas_add_up": (
        "The number of cards assumes that replicas add up: that each further one serves as many users as the one that "
        "was measured, with the load spread evenly and none to spare.",
        "卡数的计算假定各副本的能力可以相加：每多一个副本，就多承担与被测副本相同的负载，负载均匀分配且不留余量。",
    ),
    "limit_not_reached": (
        "{name} met the limits at the highest level that was tried ({shapes}), so that level was not the server's "
        "limit, and it may need fewer cards than is said here.",
        "{name} 在所测的最高一档仍然达标（{shapes}），因此该档并非服务器的上限，实际所需的卡数可能更少。",
    ),
    "limit_not_reached.several": (
        "{name} met the limits at the highest level that was tried ({shapes}), so that level was not their limit.",
        "{name} 在所测的最高一档仍然达标（{shapes}），因此该档并非它们的上限。",
    ),
    "unsized.cards": (
        "The cards that {name} needs are unknown, because its hardware does not say how many cards it has.",
        "{name} 的 hardware 没有写明卡数，因此无法算出所需的卡数。",
    ),
    "unsized.kind": (
        "The cards that {name} needs are unknown, because the need is in users and the load was not. Give need a rate, "
        "or measure with concurrency.",
        "需求以用户数表示，而负载不是，因此无法算出 {name} 所需的卡数。请把 need 改为 rate，或按并发数测量。",
    ),
    "no_limits": (
        "The load was measured without limits, so nothing is sized. Add some, such as limit: [ttft_ms.p95=2000].",
        "测量负载时没有设置限值，因此未估算卡数。请添加限值，例如 limit: [ttft_ms.p95=2000]。",
    ),
    "declared_hardware": (
        "The cards and their prices are as the author declared them. Nothing checks them.",
        "卡的型号、数量和价格均为作者的声明，未经核验。",
    ),
    "undecided.nobody": (
        "No target meets all the limits and gates. Next, try a lower load or more cards a replica, or ease the limits.",
        "没有目标能满足全部限值和阈值。下一步：降低负载、增加每个副本的卡数，或放宽限值。",
    ),
    "undecided.coarse": (
        "{rival} could still come out ahead: in {shape} its limit lies somewhere between {met:,g} and {missed:,g}. "
        "Next, search that range, with search: true and the levels [{met:g}, {missed:g}].",
        "{rival} 仍有可能胜出：在 {shape} 中，其上限介于 {met:,g} 与 {missed:,g} 之间。"
        "下一步：用 search: true 和 [{met:g}, {missed:g}] 这两档搜索该区间。",
    ),
    "undecided.top": (
        "{rival} could still come out ahead: in {shape} it met the limits at {met:,g}, the highest level tried. "
        "Next, add higher levels.",
        "{rival} 仍有可能胜出：在 {shape} 中，它在所测的最高一档 {met:,g} 仍然达标。下一步：增加更高的档位。",
    ),
    "undecided.close": (
        "{rival} is within 5% of it in {shape}, which is no more than two runs can differ. Next, measure for longer.",
        "在 {shape} 中，{rival} 与之相差不到 5%，不超过两次运行之间的波动。下一步：延长测量时间。",
    ),
    "undecided.others": ("An untried level could also put {rivals} ahead.", "未测的档位也可能使 {rivals} 胜出。"),
    "undecided.noise": (
        "The lead over {rivals} is inside the noise, so another run may reverse it. Next, measure for longer.",
        "最佳组合对 {rivals} 的领先在噪声范围之内，再测一次可能就会逆转。下一步：延长测量时间。",
    ),
    "undecided.noise_in": (
        "In {shape}, the lead over {rivals} is inside the noise.",
        "在 {shape} 中，对 {rivals} 的领先在噪声范围之内。",
    ),
    "undecided.depends": (
        "No target is best for every shape. Next, measure your own traffic, with prompts or a trace.",
        "没有哪个目标在所有长度组合下都最优。下一步：用 prompts 或 trace 测量你自己的流量。",
    ),
    "undecided.tie": (
        "The best targets come out the same. Next, give each a price_per_hour, or search for their exact limits.",
        "最优的几个目标结果相同。下一步：为各目标给出 price_per_hour，或搜索其确切上限。",
    ),
    "undecided.tie_at_top": (
        "The best targets come out the same, at the highest level tried. Next, add higher levels.",
        "最优的几个目标在所测的最高一档结果相同。下一步：增加更高的档位。",
    ),
    "undecided.less_accurate": (
        "{leader} is less accurate than another target, beyond chance. Next, say how accurate is enough, with assert.",
        "{leader} 的准确率确实低于另一个目标。下一步：用 assert 写明可以接受的准确率。",
    ),
    "undecided.alike": (
        "No difference sets one target apart beyond chance. Next, measure more calls or items, or add load with limits.",
        "没有哪项差异足以排除偶然因素而分出高下。下一步：增加调用或题目的数量，或加入带限值的负载测试。",
    ),
    "undecided.trade_off": (
        "Each target is worse than another in something. Next, say what is good enough, with assert or limit.",
        "每个目标都有不如其他目标之处。下一步：用 assert 或 limit 写明可以接受的水平。",
    ),
    "undecided.unrelated": (
        "No benchmark tested the speed or accuracy of all the targets. Next, run one on all, with enough calls.",
        "没有一项测试检验了所有目标的速度或准确率。下一步：在所有目标上运行同一项测试，并保证调用次数足够。",
    ),
    "undecided.simulated": (
        "Simulated numbers are never set against real ones. Next, leave out the simulated target.",
        "模拟数据从不与真实数据比较。下一步：去掉模拟的目标。",
    ),
    "undecided.all_failed": (
        "Every server failed. Next, read the ends of their logs, and mend the command or the machine.",
        "所有服务器都发生了故障。下一步：查看各自的日志末尾，修正命令或机器的问题。",
    ),
    "undecided.unfinished": (
        "Not every run is finished. Next, finish them.",
        "还有运行没有完成。下一步：完成这些运行。",
    ),
}
