"""The reasons not to trust a capacity run: those of any timed run, and those of its levels."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np

from metax_bench.analysis import checks
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.statistics import share_interval
from metax_bench.analysis.steadiness import drift_of, worth_of
from metax_bench.evidence.flags import Flag
from metax_bench.prompts.lengths import length_flags
from metax_bench.suites.capacity.levels import MeasuredLevel, curves_of, meet, once, verdicts, within
from metax_bench.suites.capacity.search import highest_met, lowest_missed
from metax_bench.suites.capacity.shapes import lengths_of
from metax_bench.suites.capacity.slos import calls_needed
from metax_bench.suites.capacity.soak import drifts, intervals, outages

HELD_SHARE = 0.9  # of the asked load
LATE_MS = 20
LENGTH_ERROR, TEMPLATE_TOKENS = 0.25, 50
WRONG_SHARE = 0.05  # of the prompts; a server may cut only the longest
CLOCK_DOUBT_MS = 50
MOST_EVENTS = 12  # named at one level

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


@once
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
    *earlier, last = level.sittings
    lasted = sum(sitting.sending.seconds for sitting in earlier if len(sitting.timed))
    if window := last.window(level.axis, level.load):
        lasted += window.closes - last.calls.due_s.min() - level.settings["ramp"]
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
    if level.shape:
        return lengths_of(level.shape)[0 if length == "input_tokens" else 1]
    return None if level.settings["prompts"] or level.settings["trace"] else int(level.settings[length])


@once
def _other_input(level: MeasuredLevel) -> Seen:
    opening = level.timed.ok.to_numpy() & (level.timed.turn.to_numpy() == 0)
    counted = level.timed.prompt_tokens.to_numpy()[opening] / level.replies.batch
    asked = checks.asked_tokens(level.timed, "input", _setting(level, "input_tokens")).to_numpy()[opening]
    wrong = abs(counted - asked) > LENGTH_ERROR * asked + TEMPLATE_TOKENS
    many = wrong.sum() > WRONG_SHARE * len(wrong)
    return _ratio(float(np.median(counted[wrong])), float(np.median(asked[wrong]))) if many else None


@once
def _short_replies(level: MeasuredLevel) -> Seen:
    if not level.replies.written:
        return None
    served = level.timed[level.timed.ok]
    counted, asked = served.output_tokens, checks.asked_tokens(served, "output", _setting(level, "max_tokens"))
    return _ratio(counted.median(), asked.median()) if (counted / asked).median() < checks.FULL_REPLY_SHARE else None


@once
def _drift(level: MeasuredLevel) -> Seen:
    """Later turns have longer prompts, so only the first are alike."""
    if level.soak and _drift_times(level):
        return None
    found = drift_of(level.timed[level.timed.turn == 0] if level.settings["turns"] > 1 else level.timed)
    return {"case": "because", "what": found} if found else None


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d %H:%M:%S}"


def _when(began: float, ended: float) -> dict[str, Any]:
    return {"began": _moment(began), "ended": _moment(ended), "seconds": round(ended - began, 1)}


def _events(events: list[Flag]) -> Seen:
    if len(events) > MOST_EVENTS:
        events = [*events[:MOST_EVENTS], Flag.of("more_events", count=len(events) - MOST_EVENTS)]
    return {"case": "events", "events": events} if events else None


def _outage_times(level: MeasuredLevel) -> Seen:
    return _events(
        [
            Flag.of("out", case="" if each.failed else "stall", failed=each.failed, **_when(each.began, each.ended))
            for each in (outages(level) if level.soak else ())
        ]
    )


@once
def _drift_times(level: MeasuredLevel) -> Seen:
    return _events(
        [
            Flag.of(
                "moved",
                case="recovered" if each.recovered else "",
                metric=each.metric,
                before_ms=each.before_ms,
                during_ms=each.during_ms,
                **_when(each.began, each.ended),
            )
            for each in (drifts(intervals(level)) if level.soak else ())
        ]
    )


def _breaks(level: MeasuredLevel) -> Seen:
    sittings = [sitting.calls for sitting in level.sittings if len(sitting.calls)]
    return _events(
        [
            Flag.of("break", dropped=int((~a.settled).sum()), **_when(a.end_s.max(), b.start_s.min()))
            for a, b in pairwise(sittings)
        ]
    )


def _retaken(level: MeasuredLevel) -> Seen:
    first = level.sittings[0].attempt.attempt
    return {"case": "attempt", "n": first} if first > 1 else None


@once
def _dependent(level: MeasuredLevel) -> Seen:
    found = worth_of(level.timed, ("scheduled_ttft_ms", "tpot_ms", "scheduled_total_ms"))
    return {"case": "because", "what": found} if found else None


def _loose_clocks(level: MeasuredLevel) -> Seen:
    worst = max((clock.within_ms for clock in level.attempt.clocks), default=0)
    return {"case": "clocks", "ms": worst} if worst > CLOCK_DOUBT_MS else None


def _level_flags(curves: dict[str | None, list[MeasuredLevel]], model: str) -> Iterator[Flag]:
    """`curves` holds the model's levels, by shape."""
    levels = [level for own in curves.values() for level in own]
    judged = {shape: verdicts(own, model, shape) for shape, own in curves.items()}
    deciding = {shape: (highest_met(own), lowest_missed(own)) for shape, own in judged.items()}
    needed = {shape: calls_needed(own[0].limits) for shape, own in curves.items()}

    def few(level: MeasuredLevel) -> Seen:
        n = len(level.timed)
        return {"case": "few", "n": n} if level.attempt.finished and 0 < n < needed[level.shape] else None

    by_code: dict[str, LevelCheck] = {
        "level_cut": lambda level: None if level.attempt.finished else {},
        "client_limit": _client_limit,
        "load_not_reached": lambda level: _not_held(level) if _capped(level) else None,
        "backlog": lambda level: {} if level.piled_up else None,
        "outage": _outage_times,
        "soak_drift": _drift_times,
        "drift": _drift,
        "first_wave": _stampede,
        "short_level": _short,
        "call_cap": _ran_out,
        "few_samples": few,
        "close_call": lambda level: _close_call(level) if level.load in deciding[level.shape] else None,
        "input_length": _other_input,
        "short_replies": _short_replies,
        "dependent_calls": _dependent,
        "retaken": _retaken,
        "resumed": _breaks,
        "loose_clocks": _loose_clocks,
    }
    for code, check in by_code.items():
        seen = ((level.group, check(level)) for level in levels)
        if found := [Flag.of("level", group=group, **what) for group, what in seen if what is not None]:
            more: dict[str, object] = {"needed": max(needed.values())} if check is few else {}
            more |= {"case": "soak"} if code == "level_cut" and levels[0].soak else {}
            yield Flag.of(code, model=model, levels=found, **more)


def capacity_doubts(evidence: Evidence, levels: list[MeasuredLevel]) -> list[Flag]:
    settings, calls = evidence.plan.settings, evidence.calls
    counted = calls.index.isin(np.concatenate([[], *(level.timed.index for level in levels)]))
    timed, curves = measured(calls[counted]), curves_of(levels)
    warm = settings["cache"] == "warm"
    flags = [Flag("warm_cache")] if warm else []
    flags += checks.doubts(timed, [checks.failures, checks.other_model, checks.buffered, checks.client_lag])
    for model in dict.fromkeys(level.model for level in levels):
        flags += _level_flags({shape: own for (of, shape), own in curves.items() if of == model}, model)
    flags += checks.doubts(timed, [checks.missing_usage, checks.batched])
    flags += length_flags(evidence.folder)
    traced_prefixes = "block_tokens" in (evidence.plan.provenance.scaffold or {})
    cache_wanted = warm or traced_prefixes or settings["shared_prefix"] or settings["turns"] > 1
    return flags if cache_wanted else [*flags, *checks.cache_hits(timed)]
