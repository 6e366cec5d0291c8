"""The claims of who answered, and the reasons for each verdict, in English and Chinese."""

from metax_bench.attribution import observations
from metax_bench.language import Wording

_PROBLEMS = {
    observations.NO_ANSWER: "没有响应",
    observations.UNKNOWN_FORMAT: "格式无法识别",
    observations.NOT_INSTALLED: "未安装",
    observations.NOT_METAX: "不是沐曦的工具",
    observations.NO_SUCH_GPU: "没有指定的 GPU",
    observations.RESTARTED: "服务器已重启",
    observations.UNFINISHED: "缺少结束时的读数",
}

WORDING: Wording = {
    "claim.hardware": ("A MetaX GPU answered", "作答的是沐曦 GPU"),
    "simulator_answered": ("The simulator answered, on no GPU.", "作答的是模拟器，没有用到 GPU。"),
    "no_hardware_in_log": ("A bare log holds nothing on the hardware.", "单独的日志不含任何硬件信息。"),
    "claim.trace_ids": ("The provider can look up each call", "服务商可以查到每次调用"),
    "untraced": (
        "No reply carried a trace id. Match the calls in the usage log by time and tokens.",
        "回复中没有 trace id。请在使用日志中按时间和 token 数核对。",
    ),
    "traced": (
        "{count:,} of {n:,} replies carry a trace id of their own, to match in the provider's console. "
        "The first is {first}.",
        "{n:,} 次回复中有 {count:,} 次带有各自的 trace id，可在服务商的控制台核对。第一个是 {first}。",
    ),
    "claim.host": ("The platform's own host answered", "作答方是平台自己的主机"),
    "other_host": ("Some calls went to another host, or not over HTTPS.", "有些调用发往了其他主机，或未使用 HTTPS。"),
    "no_certificate": ("No reply came, or one came without a certificate.", "没有成功的回复，或有回复缺少证书。"),
    "certificate.public": (
        "Every reply came over TLS, with a public authority's certificate for that name: SHA-256 {digests}",
        "每次回复都经由 TLS，其证书属于该域名，并由公共证书机构签发：SHA-256 {digests}",
    ),
    "certificate.private": (
        "The client trusted a private authority, and anyone can be one: SHA-256 {digests}",
        "客户端信任了私有的证书机构，而任何人都能自建这样的机构：SHA-256 {digests}",
    ),
    "certificate.unrecorded": (
        "Every reply came over TLS, with a certificate for that name that the client trusted. The log does not say "
        "whether its authority was a public one: SHA-256 {digests}",
        "每次回复都经由 TLS，其证书属于该域名并受客户端信任。日志没有记录签发者是否为公共证书机构：SHA-256 {digests}",
    ),
    "claim.failover": ("Failover was off", "故障转移已关闭"),
    "failover_off": (
        "{count:,} of {n:,} calls sent X-Failover-Enabled: false. That stops a move to other compute after a fault; "
        "it does not choose the first.",
        "{n:,} 次调用中有 {count:,} 次发送了 X-Failover-Enabled: false。它只阻止故障后切换算力，并不指定最初的算力。",
    ),
    "claim.catalogue": ("The catalogue puts {model} on MetaX only", "平台目录显示 {model} 只在沐曦算力上"),
    "vendors.metax": ("Its only vendor there is metax.", "其唯一的算力厂商是 metax。"),
    "vendors.several": (
        "It has several vendors: {vendors}. Any of them may have answered, unless the token is bound to the MetaX "
        "package.",
        "它有多个算力厂商：{vendors}。除非令牌只绑定沐曦资源包，否则任何一家都可能作答。",
    ),
    "vendors.unnamed": ("The catalogue does not name its vendors.", "平台目录没有列明它的算力厂商。"),
    "vendors.others": (
        "Gitee.AI's catalogue does not put {model} on MetaX, but on: {vendors}. Do not publish its figures as MetaX's.",
        "Gitee.AI 的目录显示 {model} 不在沐曦算力上，而在：{vendors}。请勿把它的结果作为沐曦的成绩发布。",
    ),
    "claim.package": ("A MetaX package paid", "费用由沐曦资源包支付"),
    "package": ("{name} ({fell:money} CNY)", "{name}（{fell:money} CNY）"),
    "balance_fell": ("The balance fell in: {packages}.", "余额减少的资源包：{packages}。"),
    "no_balance_fell": (
        "No balance fell: the model may be free, the token a trial one, or the charge late.",
        "没有资源包的余额减少：可能是免费模型、体验令牌，或扣费有延迟。",
    ),
    "rival_paid": ("Another vendor's package paid, not MetaX's.", "付费的是其他厂商的资源包。"),
    "package_untied": ("Only a MetaX package is tied to MetaX GPUs.", "只有沐曦资源包限定使用沐曦算力。"),
    "claim.charge": ("The charge matches these calls", "扣费与这些调用相符"),
    "charged.unknown": (
        "The balance fell by {total:money} CNY; the expected cost is unknown.",
        "余额减少了 {total:money} CNY；预期费用未知。",
    ),
    "charged.reported": (
        "The balance fell by {total:money} CNY, against {expected:money} CNY that the replies reported.",
        "余额减少了 {total:money} CNY，按回复中报告的费用应为 {expected:money} CNY。",
    ),
    "charged.listed": (
        "The balance fell by {total:money} CNY, against {expected:money} CNY at the list price.",
        "余额减少了 {total:money} CNY，按标价应为 {expected:money} CNY。",
    ),
    "charge_differs": (
        "Another price, other use of the account or a late charge would explain that.",
        "可能是价格不同、账户另有消费，或扣费有延迟。",
    ),
    "claim.gpu": ("The server's machine has MetaX GPUs", "服务器所在的机器装有沐曦 GPU"),
    "cards": ("{source} reports {cards}.", "{source} 报告：{cards}。"),
    "exporter_elsewhere": (
        "The exporter has another host name than the target, so only the author says that they are one machine.",
        "exporter 与目标的主机名不同，二者是同一台机器只是作者的声明。",
    ),
    "claim.gpu_load": ("Those GPUs worked during the calls", "调用期间这些 GPU 在工作"),
    "few_readings": ("There are too few readings of their load.", "负载读数太少。"),
    "gpus_idle": (
        "The MetaX GPUs that were watched stayed idle during the calls, so something else answered them.",
        "调用期间，所监测的沐曦 GPU 始终空闲，作答的是别的设备。",
    ),
    "busiest.alone": (
        "The busiest, GPU {card}, averaged {during:.0f}% load.",
        "最忙的 GPU {card} 平均负载为 {during:.0f}%。",
    ),
    "busiest.against": (
        "The busiest, GPU {card}, averaged {during:.0f}% load, against {before:.0f}% just before.",
        "最忙的 GPU {card} 平均负载为 {during:.0f}%，开始前为 {before:.0f}%。",
    ),
    "load_untied": ("That does not tie it to the calls.", "这无法认定负载来自这些调用。"),
    "claim.counters": ("The server counted these calls and no others", "服务器的计数恰好是这些调用"),
    "counted.same": (
        "vLLM counted {theirs[0]:,} requests, {theirs[1]:,} input and {theirs[2]:,} output tokens, as we did.",
        "vLLM 计得 {theirs[0]:,} 个请求、{theirs[1]:,} 个输入和 {theirs[2]:,} 个输出 token，与我们的记录一致。",
    ),
    "counted.other": (
        "vLLM counted {theirs[0]:,} requests, {theirs[1]:,} input and {theirs[2]:,} output tokens; our successful "
        "calls have {ours[0]:,} requests, {ours[1]:,} input and {ours[2]:,} output tokens.",
        "vLLM 计得 {theirs[0]:,} 个请求、{theirs[1]:,} 个输入和 {theirs[2]:,} 个输出 token；"
        "我们成功的调用共有 {ours[0]:,} 个请求、{ours[1]:,} 个输入和 {ours[2]:,} 个输出 token。",
    ),
    "another_server": (
        "Another server, such as a replica, must have answered some.",
        "部分调用应由其他服务器（如副本）作答。",
    ),
    "other_clients": ("The rest may be other clients' or failed calls'.", "多出的部分可能来自其他客户端或失败的调用。"),
    "uncovered": ("This covers only {covered:,} of {n:,} calls.", "这只涵盖 {n:,} 次调用中的 {covered:,} 次。"),
    "not_asked.catalogue": ("The catalogue was not read.", "未读取平台目录。"),
    "not_asked.balance": ("The balance was not read.", "未读取余额。"),
    "not_asked.gpus": (
        "No reply names a GPU. --mx-smi or --mx-exporter reads the cards.",
        "回复中不含 GPU 信息。可用 --mx-smi 或 --mx-exporter 读取。",
    ),
    "not_asked.metrics": ("--vllm-metrics reads its counters.", "可用 --vllm-metrics 读取其计数器。"),
    "unreadable.catalogue": ("The catalogue could not be read: {problem}.", "无法读取平台目录：{problem}。"),
    "unreadable.balance": ("The balance could not be read: {problem}.", "无法读取余额：{problem}。"),
    "unreadable.gpus": ("The GPUs' identity could not be read: {problem}.", "无法读取 GPU 信息：{problem}。"),
    "unreadable.metrics": ("Its /metrics could not be read: {problem}.", "无法读取其 /metrics：{problem}。"),
    "problem": ("{text}", "{text}"),
    **{f"problem.{problem}": (problem, chinese) for problem, chinese in _PROBLEMS.items()},
    "other_traffic": (
        "The server finished requests besides ours: {count:,}. They shared its GPUs, which slows our calls and adds "
        "to the power. Measure a server that nobody else is using.",
        "除我们的调用外，服务器还完成了 {count:,} 个请求。它们占用同样的 GPU，会拖慢调用并增加功耗。请在无人使用时测量。",
    ),
    "gpu_few_readings": (
        "Load and power need {needed} fresh readings of the GPUs during the calls, and this run has {n}. Run for "
        "longer. By default, mx-exporter refreshes only every 10 s.",
        "调用期间只有 {n} 个新的 GPU 读数，而负载和功耗至少需要 {needed} 个。请延长运行时间；mx-exporter 默认每 10 秒才刷新一次。",
    ),
    "gpu_idle_cards": (
        "Load, power and tokens per joule include cards that were idle. To leave those out, use {cure}.",
        "负载、功耗和每焦耳 token 数包含了空闲的卡。要排除它们，请使用 {cure}。",
    ),
}
