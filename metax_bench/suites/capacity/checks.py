"""The reasons not to trust a capacity run: those of any timed run, and those of its levels."""

from collections.abc import Callable, Iterator
from typing import Any

from metax_bench.analysis import checks
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import share_interval
from metax_bench.analysis.steadiness import drift_of, worth_of
from metax_bench.evidence.flags import Flag
from metax_bench.prompts.lengths import length_flags
from metax_bench.suites.capacity.levels import MeasuredLevel, meet, verdicts, within
from metax_bench.suites.capacity.search import highest_met, lowest_missed
from metax_bench.suites.capacity.slos import calls_needed

HELD_SHARE = 0.9  # of the asked load
LATE_MS = 20
LENGTH_ERROR, TEMPLATE_TOKENS = 0.25, 50
WRONG_SHARE = 0.05  # of the prompts; a server may cut only the longest
CLOCK_DOUBT_MS = 50

Seen = dict[str, Any] | None  # the figures that show a doubt at one level; None if there is no doubt
LevelCheck = Callable[[MeasuredLevel], Seen]


def _capped(level: MeasuredLevel) -> bool:
    """Whether the user limited an open loop's calls in flight, so that waiting to be sent is no fault of ours."""
    return level.axis != "concurrency" and bool(level.settings["concurrency"])


def _ratio(seen: float, asked: float) -> Seen:
    return {"case": "ratio", "seen": seen, "asked": asked}


def _not_held(level: MeasuredLevel) -> Seen:
    # Refusals empty a closed loop, and have a flag of their own.
    if level.axis == "concurrency" and not (level.window and level.window.steady):
        return None
    low = level.achieved_load < HELD_SHARE * level.load and level.timed.ok.mean() > HELD_SHARE
    return _ratio(level.achieved_load, level.load) if low else None


def _client_limit(level: MeasuredLevel) -> Seen:
    if _capped(level):
        return None
    late = float(level.timed.queue_ms.quantile(0.95))
    return _not_held(level) or ({"case": "late", "ms": late} if late > LATE_MS else None)


def _short(level: MeasuredLevel) -> Seen:
    if not level.attempt.finished:
        return None
    unsettled = level.window and not level.window.steady and level.timed.ok.any() and not level.piled_up
    return {} if level.timed.empty or unsettled else None


def _ran_out(level: MeasuredLevel) -> Seen:
    if level.axis != "concurrency" or not level.window or not (duration := level.settings["duration"]):
        return None
    lasted = level.window.closes - level.calls.due_s.min() - level.settings["ramp"]
    return {"case": "lasted", "seconds": max(lasted, 0)} if lasted < HELD_SHARE * duration else None


def _close_call(level: MeasuredLevel) -> Seen:
    """A verdict is settled if every limit is surely met, or any is surely missed."""
    n, unsure = len(level.timed), []
    for limit in () if level.piled_up else level.limits:
        outcomes = within(level.timed, limit)
        kept, (low, high) = int(outcomes.sum()), share_interval(outcomes) or (0, 1)
        if high < limit.share:
            return None
        if low < limit.share and kept < n:
            unsure.append(Flag.of("kept", limit=limit.name, count=kept, n=n))
    return {"case": "kept", "limits": unsure} if unsure else None


def _stampede(level: MeasuredLevel) -> Seen:
    if level.axis != "concurrency" or level.met is not False or level.settings["ramp"]:
        return None
    return {} if meet(level.timed.sort_values("start_s").iloc[int(level.load) :], level.limits) else None


def _setting(level: MeasuredLevel, length: str) -> int | None:
    """A length that the settings ask of every call. A file's rows may ask their own."""
    return None if level.settings["prompts"] or level.settings["trace"] else int(level.settings[length])


def _other_input(level: MeasuredLevel) -> Seen:
    opening = level.timed[level.timed.ok & (level.timed.turn == 0)]
    counted = opening.prompt_tokens / level.replies.batch
    asked = checks.asked_tokens(opening, "input", _setting(level, "input_tokens"))
    wrong = (counted - asked).abs() > LENGTH_ERROR * asked + TEMPLATE_TOKENS
    return _ratio(counted[wrong].median(), asked[wrong].median()) if wrong.mean() > WRONG_SHARE else None


def _short_replies(level: MeasuredLevel) -> Seen:
    if not level.replies.written:
        return None
    served = level.timed[level.timed.ok]
    counted, asked = served.output_tokens, checks.asked_tokens(served, "output", _setting(level, "max_tokens"))
    return _ratio(counted.median(), asked.median()) if (counted / asked).median() < checks.FULL_REPLY_SHARE else None


def _drift(level: MeasuredLevel) -> Seen:
    """Later turns have longer prompts, so only the first are alike."""
    found = drift_of(level.timed[level.timed.turn == 0])
    return {"case": "because", "what": found} if found else None


def _dependent(level: MeasuredLevel) -> Seen:
    found = worth_of(level.timed, ("scheduled_ttft_ms", "tpot_ms", "scheduled_total_ms"))
    return {"case": "because", "what": found} if found else None


def _loose_clocks(level: MeasuredLevel) -> Seen:
    worst = max((clock.within_ms for clock in level.attempt.clocks), default=0)
    return {"case": "clocks", "ms": worst} if worst > CLOCK_DOUBT_MS else None


def _level_flags(levels: list[MeasuredLevel], model: str) -> Iterator[Flag]:
    judged, needed = verdicts(levels, model), calls_needed(levels[0].limits)
    deciding = highest_met(judged), lowest_missed(judged)

    def few(level: MeasuredLevel) -> Seen:
        n = len(level.timed)
        return {"case": "few", "n": n} if level.attempt.finished and 0 < n < needed else None

    by_code: dict[str, LevelCheck] = {
        "level_cut": lambda level: None if level.attempt.finished else {},
        "client_limit": _client_limit,
        "load_not_reached": lambda level: _not_held(level) if _capped(level) else None,
        "backlog": lambda level: {} if level.piled_up else None,
        "drift": _drift,
        "first_wave": _stampede,
        "short_level": _short,
        "call_cap": _ran_out,
        "few_samples": few,
        "close_call": lambda level: _close_call(level) if level.load in deciding else None,
        "input_length": _other_input,
        "short_replies": _short_replies,
        "dependent_calls": _dependent,
        "retaken": lambda level: {"case": "attempt", "n": level.attempt.attempt} if level.attempt.attempt > 1 else None,
        "loose_clocks": _loose_clocks,
    }
    for code, check in by_code.items():
        seen = ((level.group, check(level)) for level in levels)
        if found := [Flag.of("level", group=group, **what) for group, what in seen if what is not None]:
            yield Flag.of(code, model=model, levels=found, **({"needed": needed} if check is few else {}))


def capacity_doubts(evidence: Evidence, levels: list[MeasuredLevel]) -> list[Flag]:
    settings, calls = evidence.plan.settings, evidence.calls
    last = calls.groupby(["model", "group"]).attempt.transform("max")
    timed, warm = measured(calls[calls.attempt == last]), settings["cache"] == "warm"
    flags = [Flag("warm_cache")] if warm else []
    flags += checks.doubts(timed, [checks.failures, checks.other_model, checks.buffered, checks.client_lag])
    for model in dict.fromkeys(level.model for level in levels):
        own = sorted((level for level in levels if level.model == model), key=lambda level: level.load)
        flags += _level_flags(own, model)
    flags += checks.missing_usage(timed)
    flags += length_flags(evidence.folder)
    traced_prefixes = "block_tokens" in (evidence.plan.provenance.scaffold or {})
    cache_wanted = warm or traced_prefixes or settings["shared_prefix"] or settings["turns"] > 1
    return flags if cache_wanted else [*flags, *checks.cache_hits(timed)]
