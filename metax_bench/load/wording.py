"""Why a run stopped, and what that leaves undone, in English and Chinese."""

from metax_bench.evidence.failures import IN_CHINESE
from metax_bench.language import Wording

_LOST = (
    "Calls were lost: {count:,} of {n:,} were in flight when a process was killed or the disk was full. They count as "
    "failures and have no times, and slow calls are the likeliest to be lost. For a figure to publish, run again.",
    "{n:,} 次调用中有 {count:,} 次丢失：进程被终止或磁盘写满时它们仍在进行。它们计为失败且没有耗时，而慢的调用最容易丢失。"
    "如需发布，请重测。",
)

WORDING: Wording = {
    "lost": _LOST,
    "lost.priced": (
        f"{_LOST[0]} The total cost has each at the most that it can have cost.",
        f"{_LOST[1]}总费用中，它们各按可能的最高费用计算。",
    ),
    "crashed": ("It ended with an error: {cause}", "运行因错误而结束：{cause}"),
    "owed": (
        "The service failed on {count:,} items, which are still owed and in no score. The last error: {error}",
        "服务在 {count:,} 题上出错，这些题有待补测，未计入得分。最后一个错误：{error}",
    ),
    "timeout_raised": (
        "The time-out was raised on resuming: {count:,} calls had up to {seconds:g} s.",
        "续跑时调高了超时：{count:,} 次调用的时限最高为 {seconds:g} 秒。",
    ),
    "silent_end": (
        "{model}: {count:,} replies went on after their last text, and the server counted tokens that may have been "
        "made then. Those replies have no decode speed or time per token.",
        "{model}：有 {count:,} 次回复在最后一段文字之后仍未结束，服务器计入的部分 token 可能产生于此时。"
        "这些回复没有解码速度和每 token 耗时。",
    ),
    "impossible_usage": (
        "{model}: in {count:,} calls the server's token counts contradict each other or the reply. A cost by tokens is "
        "unknown, and every figure in tokens is in doubt.",
        "{model}：有 {count:,} 次调用中，服务器的 token 计数自相矛盾或与回复不符。按 token 计的费用未知，以 token 计的各项数字均存疑。",
    ),
    "maybe_billed": (
        "{model}: {count:,} calls did not succeed but may have been served. The bill can be up to {most:money} "
        "{currency} above the cost.",
        "{model}：有 {count:,} 次调用未成功，但服务器可能已处理。账单最多可能比费用高 {most:money} {currency}。",
    ),
    "text": ("{text}", "{text}"),
    "error": ("{text}", "{text}"),
    **{f"error.{kind}": ("{text}", f"{chinese}{{text:words {kind}}}") for kind, chinese in IN_CHINESE.items()},
    "model_refused": ("{model}: {error}", "{model}：{error}"),
    "failing": ("{n} calls in a row failed. The last error: {error}", "连续 {n} 次调用失败。最后一个错误：{error}"),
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
