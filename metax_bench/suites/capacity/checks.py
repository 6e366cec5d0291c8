"""The reasons not to trust a capacity run: those of any timed run, and those of its levels."""

from collections.abc import Callable, Iterator

from metax_bench.analysis import checks
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import proportion_interval
from metax_bench.evidence.summary import Flag
from metax_bench.language import Language
from metax_bench.suites.capacity.levels import MeasuredLevel, meet, verdicts, within
from metax_bench.suites.capacity.search import highest_met, lowest_missed
from metax_bench.suites.capacity.slos import calls_needed
from metax_bench.text import number

HELD_SHARE = 0.9  # of the asked load
LATE_MS = 20
LENGTH_ERROR, TEMPLATE_TOKENS = 0.25, 50
FULL_REPLY_SHARE = 0.9
CLOCK_DOUBT_MS = 50

# A check gives None, or what it saw at this level ("" if the level's name says enough).
LevelCheck = Callable[[MeasuredLevel], str | None]


def _capped(level: MeasuredLevel) -> bool:
    """Whether the user limited an open loop's calls in flight, so that waiting to be sent is no fault of ours."""
    return level.axis != "concurrency" and bool(level.settings["concurrency"])


def _not_held(level: MeasuredLevel) -> str | None:
    # Refusals empty a closed loop, and have a flag of their own.
    if level.axis == "concurrency" and not (level.window and level.window.steady):
        return None
    low = level.achieved_load < HELD_SHARE * level.load and level.timed.ok.mean() > HELD_SHARE
    return f"{number(level.achieved_load)} / {level.load:g}" if low else None


def _client_limit(level: MeasuredLevel) -> str | None:
    if _capped(level):
        return None
    late = float(level.timed.queue_ms.quantile(0.95))
    return _not_held(level) or (f"queue_ms P95 = {number(late)}" if late > LATE_MS else None)


def _short(level: MeasuredLevel) -> str | None:
    if not level.attempt.finished:
        return None
    unsettled = level.window and not level.window.steady and level.timed.ok.any() and not level.piled_up
    return "" if level.timed.empty or unsettled else None


def _ran_out(level: MeasuredLevel) -> str | None:
    if level.axis != "concurrency" or not level.window or not (duration := level.settings["duration"]):
        return None
    lasted = level.window.closes - level.calls.due_s.min() - level.settings["ramp"]
    return f"{number(max(lasted, 0))} s" if lasted < HELD_SHARE * duration else None


def _close_call(level: MeasuredLevel) -> str | None:
    """A verdict is settled if every limit is surely met, or any is surely missed."""
    n, unsure = len(level.timed), []
    for limit in () if level.piled_up else level.limits:
        kept = int(within(level.timed, limit).sum())
        low, high = proportion_interval(kept, n) or (0, 1)
        if high < limit.share:
            return None
        if low < limit.share and kept < n:
            unsure.append(f"{limit.name}: {kept} / {n}")
    return ", ".join(unsure) or None


def _stampede(level: MeasuredLevel) -> str | None:
    if level.axis != "concurrency" or level.met is not False or level.settings["ramp"]:
        return None
    return "" if meet(level.timed.sort_values("start_s").iloc[int(level.load) :], level.limits) else None


def _other_input(level: MeasuredLevel) -> str | None:
    asked, counted = level.settings["input_tokens"], level.timed.prompt_tokens[level.timed.ok].median()
    wrong = level.settings["turns"] == 1 and abs(counted - asked) > LENGTH_ERROR * asked + TEMPLATE_TOKENS
    return f"{number(counted)} / {asked}" if wrong else None


def _short_replies(level: MeasuredLevel) -> str | None:
    asked, counted = level.settings["max_tokens"], level.timed.output_tokens[level.timed.ok].median()
    return f"{number(counted)} / {asked}" if counted < FULL_REPLY_SHARE * asked else None


def _loose_clocks(level: MeasuredLevel) -> str | None:
    worst = max((clock.within_ms for clock in level.attempt.clocks), default=0)
    return f"± {number(worst)} ms" if worst > CLOCK_DOUBT_MS else None


def _level_flags(levels: list[MeasuredLevel], model: str, say: Language) -> Iterator[Flag]:
    def flag(code: str, check: LevelCheck, english: str, chinese: str) -> Iterator[Flag]:
        seen = ((level.group, check(level)) for level in levels)
        if found := [f"{group} ({what})" if what else group for group, what in seen if what is not None]:
            yield Flag(
                code, say(f"{model}, at {', '.join(found)}: {english}", f"{model}，{'、'.join(found)}：{chinese}")
            )

    judged, needed, settings = verdicts(levels, model), calls_needed(levels[0].limits), levels[0].settings
    deciding = highest_met(judged), lowest_missed(judged)
    yield from flag(
        "level_cut",
        lambda level: None if level.attempt.finished else "",
        "the level was cut short, so it has no throughput and no verdict. --resume measures it again from its start.",
        "该档被中断，因此没有吞吐量和结论。--resume 会从头重测该档。",
    )
    yield from flag(
        "client_limit",
        _client_limit,
        "the client fell short of the asked load or sent late, so it may have been the limit, and not the server. "
        "Use a quiet machine, or --workers.",
        "客户端未能达到要求的负载或发送迟缓，瓶颈可能在客户端而不在服务器。请使用空闲的机器，或使用 --workers。",
    )
    yield from flag(
        "load_not_reached",
        lambda level: _not_held(level) if _capped(level) else None,
        "--concurrency held calls back, so the server got less than the asked load. Their wait counts in the limits.",
        "--concurrency 限制了发送，服务器收到的负载低于要求。等待的时间已计入限值判定。",
    )
    yield from flag(
        "backlog",
        lambda level: "" if level.piled_up else None,
        "calls were still piling up when the level ended, so this load counts as not met. Either the server cannot "
        "keep up, or the level is too short for calls this long; a longer --duration tells which.",
        "该档结束时请求仍在积压，因此记为未达标。可能是服务器处理不过来，也可能是该档相对于调用时长太短；加长 --duration 即可分辨。",
    )
    yield from flag(
        "first_wave",
        _stampede,
        "the limits were missed only because of the first calls, which all users sent at one instant. "
        "If real users would not, measure again with a --ramp as long as one call.",
        "未达标完全是由所有用户同时发出的第一批调用造成的。如果真实用户不会这样，请加上与一次调用等长的 --ramp 重测。",
    )
    yield from flag(
        "short_level",
        _short,
        "the level ended before the load was steady, so its throughput is rough. Raise --runs or --duration.",
        "负载尚未稳定该档就已结束，吞吐量仅供参考。请加大 --runs 或 --duration。",
    )
    yield from flag(
        "call_cap",
        _ran_out,
        "the plan's cap on calls was reached before --duration was over. Raise the cap with --runs.",
        "--duration 未到就已达到计划的调用上限。请用 --runs 提高上限。",
    )
    yield from flag(
        "few_samples",
        lambda level: f"n = {len(level.timed)}" if level.attempt.finished and 0 < len(level.timed) < needed else None,
        f"too few calls for a P95 or for the limits' quantiles, where a 95% interval needs {needed}. "
        f"Read them as rough, or use --runs {needed} or more.",
        f"调用太少，不足以估计 P95 或限值中的分位数，95% 置信区间需要 {needed} 次。请仅作参考，或使用 --runs {needed} 或更多。",
    )
    yield from flag(
        "close_call",
        lambda level: _close_call(level) if level.load in deciding else None,
        "so nearly as many calls kept to the limit as it asks that another run could decide otherwise. "
        "Raise --runs or --duration.",
        "达标的调用比例与要求十分接近，重测可能得出相反的结论。请加大 --runs 或 --duration。",
    )
    if not (settings["prompts"] or settings["trace"]):
        yield from flag(
            "input_length",
            _other_input,
            "the server counted another input length than was asked. Quote its count, or scale --input-tokens.",
            "服务器统计的输入长度与要求不符。请引用服务器的数字，或按比例调整 --input-tokens。",
        )
        yield from flag(
            "short_replies",
            _short_replies,
            "replies were shorter than --max-tokens, so the load was lighter than asked. Try --ignore-eos.",
            "回复短于 --max-tokens，实际负载比要求的轻。可尝试 --ignore-eos。",
        )
    yield from flag(
        "retaken",
        lambda level: f"#{level.attempt.attempt}" if level.attempt.attempt > 1 else None,
        "the level was cut short and measured again. The earlier attempts are in the log and the cost, and in no "
        "other figure.",
        "该档曾被中断并已重测。此前的尝试保留在日志和费用中，不计入其他数字。",
    )
    yield from flag(
        "loose_clocks",
        _loose_clocks,
        "the workers' clocks could be compared only roughly, which blurs the window. Use a longer level.",
        "各工作进程的时钟只能粗略对齐，统计窗口的边界因此不够准确。请加长每档的时间。",
    )


def capacity_doubts(evidence: Evidence, levels: list[MeasuredLevel]) -> list[Flag]:
    settings, say, calls = evidence.plan.settings, evidence.say, evidence.calls
    last = calls.groupby(["model", "group"]).attempt.transform("max")
    timed = measured(calls[calls.attempt == last])
    flags = checks.doubts(timed, say, [checks.failures, checks.other_model, checks.buffered, checks.client_lag])
    for model in dict.fromkeys(level.model for level in levels):
        own = sorted((level for level in levels if level.model == model), key=lambda level: level.load)
        flags += _level_flags(own, model, say)
    cache_wanted = settings["shared_prefix"] or settings["turns"] > 1 or settings["cache"] == "warm"
    return flags + checks.doubts(timed, say, [checks.missing_usage, *([checks.cache_hits] if not cache_wanted else [])])
