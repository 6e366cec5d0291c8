"""A long level through time: its intervals, and when the server drifted or was out."""

import math
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metax_bench.analysis.statistics import quantile_interval, series
from metax_bench.analysis.steadiness import DRIFT_RATIO, LEAST_DRIFT_MS
from metax_bench.suites.capacity.levels import MeasuredLevel, Sitting, once
from metax_bench.suites.capacity.windows import Window

STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
MOST_INTERVALS = 24
FEWEST_FAILURES, SHORTEST_OUTAGE_S = 3, 2.0
SHORTEST_STALL_S, STALL_RATIO = 5.0, 10  # times a call's usual longest silence
BASELINE_SHARE = 0.2  # of the intervals
FEWEST_DRIFTED = 2  # intervals in a row


class Interval(NamedTuple):
    """With the calls that were due in it, and its throughput."""

    span: Window
    calls: pd.DataFrame
    calls_per_s: float
    output_tokens_per_s: float


class Outage(NamedTuple):
    """In seconds since 1970. If no call failed, the server only kept them all waiting."""

    began: float
    ended: float
    failed: int


class Drift(NamedTuple):
    metric: str
    began: float
    ended: float
    before_ms: float
    during_ms: float
    recovered: bool


@once
def intervals(level: MeasuredLevel) -> list[Interval]:
    """Round stretches of the time in which calls were being sent. None reaches across a break."""
    sittings = [(sitting, sitting.sending) for sitting in level.sittings if sitting.sending.seconds > 0]
    total = sum(sending.seconds for _, sending in sittings)
    step = next((step for step in STEPS_S if round(total / step) <= MOST_INTERVALS), total / MOST_INTERVALS)
    found = []
    for sitting, sending in sittings:
        inner = [sending.opens + step * place for place in range(1, round(sending.seconds / step))]
        places = np.searchsorted(sitting.timed.due_s, [-math.inf, *inner, math.inf])
        served = sitting.calls.loc[sitting.calls.ok, ["first_s", "last_s", "output_tokens"]]
        for edges, (low, high) in zip(pairwise([sending.opens, *inner, sending.closes]), pairwise(places), strict=True):
            known = Window(edges[0], min(edges[1], sitting.known_until))
            shares = known.shares(served.first_s, served.last_s)
            calls, tokens = (
                known.per_second(amounts, shares) if known.seconds > 0 else math.nan
                for amounts in (np.ones(len(served)), served.output_tokens.to_numpy())
            )
            found.append(Interval(Window(*edges), sitting.timed.iloc[low:high], calls, tokens))
    return found


def _refusals(served: pd.DataFrame, failed: pd.DataFrame) -> Iterator[tuple[float, float]]:
    """Stretches in which calls failed, and none that would succeed was in flight."""
    served = served.sort_values("start_s")
    idle_from = np.append(-math.inf, np.maximum.accumulate(served.end_s.to_numpy()))
    idle_to = np.append(served.start_s.to_numpy(), math.inf)
    failed = failed.assign(hole=np.searchsorted(idle_from, failed.end_s) - 1)
    holes = failed[failed.end_s <= idle_to[failed.hole]].groupby("hole")
    for _, calls in holes:
        since, until = idle_from[calls.hole.iloc[0]], float(calls.end_s.max())
        began = max(since, calls.start_s.min())
        if len(calls) >= FEWEST_FAILURES and until - began >= SHORTEST_OUTAGE_S:
            yield began, until


def _stalls(served: pd.DataFrame, failed: pd.DataFrame) -> Iterator[tuple[float, float]]:
    """Stretches in which no reply began or ended, while some call heard nothing for far longer than is usual."""
    if served.empty:
        return
    silence_s = served[["ttft_ms", "max_gap_ms"]].max(axis=1).fillna(served.total_ms) / 1e3
    longest = max(SHORTEST_STALL_S, STALL_RATIO * silence_s.median())
    waiting = pd.concat([served[silence_s > longest], failed[failed.end_s - failed.start_s > longest]])
    edges = [waiting.start_s.min(), waiting.end_s.max()] if len(waiting) else []
    signs: NDArray[np.float64] = np.sort(np.concatenate([served.first_s, served.end_s, edges]))
    for place in np.flatnonzero(np.diff(signs) > longest):
        begins, ends = waiting.start_s.clip(lower=signs[place]), waiting.end_s.clip(upper=signs[place + 1])
        if (spanning := ends - begins > longest).any():
            yield begins[spanning].min(), ends[spanning].max()


def _outages_of(sitting: Sitting) -> list[Outage]:
    served, failed = sitting.calls[sitting.calls.ok], sitting.timed[~sitting.timed.ok & sitting.timed.settled]
    spans: list[list[float]] = []
    for began, ended in sorted([*_refusals(served, failed), *_stalls(served, failed)]):
        if spans and began <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], ended)
        else:
            spans.append([began, ended])
    return [Outage(float(a), float(b), int(failed.end_s.between(a, b).sum())) for a, b in spans]


@once
def outages(level: MeasuredLevel) -> list[Outage]:
    """When the server served nobody. A break in the measuring is not one."""
    return [outage for sitting in level.sittings for outage in _outages_of(sitting)]


def _drifts_of(found: list[Interval], metric: str) -> Iterator[Drift]:
    # Later turns have longer prompts, so only the first are alike.
    times = [series(each.calls[metric][each.calls.ok & (each.calls.turn == 0)]) for each in found]
    start = math.ceil(BASELINE_SHARE * len(found))
    if not len(opening := np.concatenate(times[:start])):
        return
    before = float(np.median(opening))

    def direction(place: int) -> int:
        low, high = sorted((before, now := float(np.median(times[place]))))
        if high <= DRIFT_RATIO * low or high - low <= LEAST_DRIFT_MS[metric]:
            return 0
        likely = quantile_interval(times[place], 0.5) or (times[place].min(), times[place].max())
        return 0 if likely[0] <= before <= likely[1] else 1 if now > before else -1

    judged = [place for place in range(start, len(found)) if len(times[place]) > 2]
    for way, run in groupby(judged, direction):
        if way and len(places := list(run)) >= FEWEST_DRIFTED:
            during = float(np.median(np.concatenate([times[place] for place in places])))
            began, ended = found[places[0]].span.opens, found[places[-1]].span.closes
            yield Drift(metric, began, ended, before, during, recovered=places[-1] != judged[-1])


def drifts(found: list[Interval]) -> list[Drift]:
    """The runs of intervals in which a median time was far from that of the level's beginning."""
    if not found:
        return []
    return [*_drifts_of(found, "ttft_ms"), *_drifts_of(found, "tpot_ms")] or [*_drifts_of(found, "total_ms")]
