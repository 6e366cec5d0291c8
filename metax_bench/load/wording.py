"""Why a run stopped, and what that leaves undone, in English and Chinese."""

from metax_bench.evidence.failures import IN_CHINESE
from metax_bench.language import Wording

WORDING: Wording = {
    "text": ("{text}", "{text}"),
    "error": ("{text}", "{text}"),
    **{f"error.{kind}": ("{text}", f"{chinese}{{text:words {kind}}}") for kind, chinese in IN_CHINESE.items()},
    "model_refused": ("{model}: {error}", "{model}：{error}"),
    "interrupted": ("It was interrupted.", "运行被中断。"),
    "killed": ("The process ended before the run did.", "进程在运行结束之前退出。"),
    "budget": ("The next call could have passed the budget of {limit:g}.", "下一次调用可能超出预算 {limit:g}。"),
    "pause": ("The server asked for a pause of {seconds:.0f} s.", "服务器要求暂停 {seconds:.0f} 秒。"),
    "disk_full": ("The evidence could not be written. Free some space on the disk.", "无法写入证据，请腾出磁盘空间。"),
    "partial": (
        "The run was cut short. {reasons:sentences} --resume makes the rest.",
        "运行提前结束。{reasons:sentences}可用 --resume 补齐。",
    ),
    "partial.missing": (
        "The run was cut short, with {missing:,} of {planned:,} planned items missing. {reasons:sentences} "
        "--resume makes the rest.",
        "运行提前结束，计划的 {planned:,} 项中缺少 {missing:,} 项。{reasons:sentences}可用 --resume 补齐。",
    ),
    "cancelled": (
        "Calls were cancelled in flight: {count:,}. They are in no statistic, and slow calls are the likeliest to be "
        "cut. For a figure to publish, run again without interruption.",
        "{count:,} 次调用在进行中被取消，未计入任何统计，而慢的调用最容易被打断。如需发布，请不中断地重测。",
    ),
}
