"""The flags and fields of a run of repeats, in English and Chinese."""

from metax_bench.language import Wording

WORDING: Wording = {
    "repeat_failed": ("A repeat failed, so no further one was begun.", "有一次重复失败，因此没有继续。"),
    "failed_repeats": (
        "Repeats that failed, and are in no figure: {count}. The last: {cause}",
        "有 {count} 次重复失败，未计入任何数字。最后一次：{cause}",
    ),
    "cause.harness": ("the harness gave no result (“{text}”).", "测试程序没有给出结果（“{text}”）。"),
    "cause.timeout": ("the harness did not end in time (“{text}”).", "测试程序没有按时结束（“{text}”）。"),
    "cause.database": ("the database could not be prepared (“{text}”).", "无法准备数据库（“{text}”）。"),
    "cause.load": ("the data was not loaded whole (“{text}”).", "数据没有完整载入（“{text}”）。"),
    "cause.connection": ("a client had no connection (“{text}”).", "有客户端没有连接（“{text}”）。"),
    "cause.errors": ("over 1% of its operations failed (“{text}”).", "超过 1% 的操作失败（“{text}”）。"),
    "cause.idle": (
        "no operation ended in its time. Use a longer --duration.",
        "计时期间没有任何操作结束。请使用更长的 --duration。",
    ),
    "failed_operations": (
        "{count:,} of {n:,} operations failed, and do not count as throughput. Each repeat's run.log has the errors.",
        "{n:,} 次操作中有 {count:,} 次失败，未计入吞吐量。错误信息见各次重复的 run.log。",
    ),
    "unsteady": (
        "Throughput ranged from {low:number} to {high:number} between the repeats. Use a quieter machine, or a longer --duration.",
        "各次重复的吞吐量在 {low:number} 到 {high:number} 之间波动。请使用更空闲的机器，或更长的 --duration。",
    ),
    "unsteady.group": (
        "In workload {group}, throughput ranged from {low:number} to {high:number} between the repeats. Use a quieter "
        "machine, or a longer --duration.",
        "负载 {group} 各次重复的吞吐量在 {low:number} 到 {high:number} 之间波动。请使用更空闲的机器，或更长的 --duration。",
    ),
    "few_samples": (
        "There are too few repeats for an interval: {n}, where a median's needs {needed}. Use --runs {needed}.",
        "重复次数太少，无法给出置信区间：共 {n} 次，而中位数需要 {needed} 次。请使用 --runs {needed}。",
    ),
    "same_machine": (
        "The harness ran on the database's own machine, so the two shared its processors, and no network was timed.",
        "测试程序与数据库在同一台机器上运行，二者共用处理器，且测得的时间不含网络。",
    ),
    "status.harness": ("no result", "没有结果"),
    "status.database": ("database refused", "数据库拒绝"),
    "status.load": ("load incomplete", "载入不完整"),
    "status.connection": ("no connection", "没有连接"),
    "status.errors": ("too many errors", "错误过多"),
    "status.idle": ("no operation", "没有操作"),
    "field.database": ("Database", "数据库"),
    "field.harness": ("Harness", "测试程序"),
    "field.java": ("Java version", "Java 版本"),
    "field.durability": ("Durability settings", "持久性设置"),
    "field.duration": ("Duration (s)", "时长（秒）"),
    "field.files": ("Kept files", "保留的文件"),
}
