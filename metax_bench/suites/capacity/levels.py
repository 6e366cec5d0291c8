"""A capacity run's calls, level by level. The search asks these for their verdicts, as does the report."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, wraps
from typing import TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metax_bench.analysis.apis import Replies
from metax_bench.analysis.evaluation import Evidence
from metax_bench.suites.capacity.attempts import LevelAttempt, counted_attempts, is_soak, read_attempts
from metax_bench.suites.capacity.chunks import Chunks, Gaps, Wanted, read_chunks
from metax_bench.suites.capacity.shapes import limits_of, place_of, shapes_of
from metax_bench.suites.capacity.slos import JUDGED, Slo
from metax_bench.suites.capacity.windows import Window, backlog_grew, closed_window, open_window, whole_window

_USED = """seq phase item worker timestamp ok settled error_kind queue_ms wait_ms lag_ms ttft_ms first_answer_ms
last_token_ms total_ms tpot_ms decode_tokens_per_s max_gap_ms bursts buffered sampled prompt_tokens output_tokens
cache_read_tokens asked_input_tokens asked_output_tokens"""

T = TypeVar("T")
Rows = NDArray[np.intp]


def _on_one_clock(calls: pd.DataFrame, rows: Iterable[tuple[LevelAttempt, Rows]]) -> pd.DataFrame:
    """The calls with their instants, in seconds since 1970 by the writer's clock, and their waits from being due."""
    worker, ahead_ms = calls.worker.fillna(0), np.zeros(len(calls))
    for attempt, own in rows:
        for clock in attempt.clocks:
            ahead_ms[own[worker.to_numpy()[own] == clock.worker]] = clock.offset_ms
    sent = calls.timestamp.dt.as_unit("us").astype("int64") / 1e6 - ahead_ms / 1e3  # total_seconds rounds by version
    queue_ms = calls.queue_ms.fillna(0)
    wait_ms = calls.wait_ms.fillna(queue_ms)
    end = sent + calls.total_ms.fillna(0) / 1e3
    return calls.assign(
        worker=worker,
        sent_s=sent,
        due_s=sent - wait_ms / 1e3,
        start_s=sent - (wait_ms - queue_ms) / 1e3,  # a call that is connecting is in flight
        first_s=(sent + calls.ttft_ms / 1e3).fillna(end),
        last_s=(sent + calls.last_token_ms / 1e3).fillna(end),
        end_s=end,
        scheduled_ttft_ms=wait_ms + calls.ttft_ms,
        scheduled_first_answer_ms=wait_ms + calls.first_answer_ms,
        scheduled_total_ms=wait_ms + calls.total_ms,
    )


def within(calls: pd.DataFrame, limit: Slo) -> "pd.Series[bool]":
    """Which calls kept to a limit. One that failed, or that could not be timed, did not."""
    if not limit.metric:
        return calls.ok
    kept = calls[JUDGED[limit.metric]].to_numpy() <= limit.most_ms
    if limit.metric in ("tpot_ms", "max_gap_ms"):  # a reply of a token or two has no pace
        kept |= (calls.bursts.to_numpy() == 1) & ~calls.buffered.to_numpy() & pd.notna(calls.output_tokens.to_numpy())
    return pd.Series(calls.ok.to_numpy() & kept, calls.index)


def meet(calls: pd.DataFrame, limits: Iterable[Slo]) -> bool:
    return not calls.empty and all(within(calls, limit).sum() >= limit.share * len(calls) - 1e-9 for limit in limits)


class Sitting:
    """The calls of one attempt at a level. Only a soak test that was resumed has several that count."""

    def __init__(self, attempt: LevelAttempt, calls: pd.DataFrame, turns: int) -> None:
        self.attempt, self.calls, self._turns = attempt, calls, turns
        counted = np.flatnonzero((calls.phase.to_numpy() == "measure") & (calls.error_kind.to_numpy() != "cancelled"))
        self.timed = calls.take(
            counted[np.lexsort((calls.sent_s.to_numpy()[counted], calls.due_s.to_numpy()[counted]))]
        )

    @cached_property
    def sessions(self) -> pd.DataFrame:
        """A row for each conversation."""
        if self._turns == 1:
            return self.calls
        spans = {"due_s": "min", "start_s": "min", "end_s": "max", "ok": "all", "worker": "first"}
        return self.calls.groupby(["phase", "conversation"]).agg(spans).reset_index()

    @cached_property
    def sending(self) -> Window:
        """From when the first timed call was due to when the last was."""
        return Window(self.timed.due_s.min(), self.timed.due_s.max())

    @cached_property
    def known_until(self) -> float:
        """Calls that a break took had done work that nobody can count."""
        return float(np.min(self.calls.start_s.to_numpy()[~self.calls.settled.to_numpy()], initial=math.inf))

    def window(self, axis: str, load: float) -> Window | None:
        if self.timed.empty:
            return None
        until = math.inf if self.attempt.finished else self.known_until
        if axis == "concurrency":
            window = closed_window(self.sessions, int(load), len(self.attempt.clocks) or 1, until)
        else:
            window = open_window(self.sessions) if axis == "rate" else whole_window(self.sessions)
        window = window._replace(closes=min(window.closes, until))
        return window if window.seconds > 0 else None


class MeasuredLevel:
    """One level: its last attempt, with any that this went on from.

    `calls` includes its ramp. `timed` are the calls whose times count, in the order in which they were due.
    """

    def __init__(
        self, evidence: Evidence, sittings: Sequence[Sitting], chunks: Callable[["MeasuredLevel"], Chunks]
    ) -> None:
        self.sittings, self.attempt, self._chunks = sittings, sittings[-1].attempt, chunks
        self.model, self.group, self.settings = self.attempt.model, self.attempt.group, evidence.plan.settings
        self.shape, axis, load = place_of(self.group)
        self.axis, self.load = axis or "concurrency", load or 0.0
        self.limits, self.replies = limits_of(self.settings, self.shape), Replies.of(evidence.plan, self.model)
        self.worked_out: dict[object, object] = {}
        self.soak = is_soak(self.settings["duration"])
        self.calls, self.timed = _joined([each.calls for each in sittings]), _joined([each.timed for each in sittings])

    @cached_property
    def _windows(self) -> dict[Sitting, Window]:
        found = {sitting: sitting.window(self.axis, self.load) for sitting in self.sittings if self.attempt.finished}
        steady = any(window and window.steady for window in found.values())
        return {sitting: window for sitting, window in found.items() if window and window.steady == steady}

    @property
    def windows(self) -> list[Window]:
        """Where throughput is counted: one to a sitting, so never across a break. A level that is cut short has none."""
        return list(self._windows.values())

    @property
    def window(self) -> Window | None:
        """The longest of them."""
        return max(self.windows, key=lambda window: window.seconds, default=None)

    @property
    def window_s(self) -> float:
        return sum(window.seconds for window in self.windows) or math.nan

    def _holds(self, instants: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.asarray(np.any([window.holds(instants) for window in self.windows], axis=0))

    def _shares(self, begins: str, ends: str, windows: Sequence[Window]) -> NDArray[np.float64]:
        spans = self.calls[begins].to_numpy(), self.calls[ends].to_numpy()
        return sum((window.shares(*spans) for window in windows), np.zeros(len(self.calls)))

    @cached_property
    def _crossing(self) -> Rows:
        """The places in `calls` of the replies that cross the edge of a window, and whose chunks have times."""
        shares = self._shares("first_s", "last_s", self.windows)
        return np.flatnonzero(
            self.calls.ok.to_numpy() & self.calls.bursts.notna().to_numpy() & (shares > 0) & (shares < 1)
        )

    @property
    def wanted_chunks(self) -> Wanted:
        pooled = self.timed.ok.to_numpy() & self.timed.sampled.to_numpy()
        return Wanted(self.timed.row.to_numpy()[pooled], self.calls.row.to_numpy()[self._crossing])

    @property
    def gaps(self) -> Gaps:
        """Between the chunks of the successful timed calls, or of their sample."""
        return self._chunks(self).gaps

    @cached_property
    def _written(self) -> NDArray[np.float64]:
        """The share of each reply that arrived in a window.

        Replies speed up as a level drains, so those that cross an edge are counted by their chunks' own times.
        """
        shares = self._shares("first_s", "last_s", self.windows)
        rows, first_s = self.calls.row.to_numpy(), self.calls.first_s.to_numpy()
        for place in self._crossing:
            after_us = np.concatenate([[0], self._chunks(self).kept_us[rows[place]].cumsum()])
            shares[place] = np.count_nonzero(self._holds(first_s[place] + after_us / 1e6)) / len(after_us)
        return shares

    def per_second(self, what: str, among: str = "ok") -> float:
        """Calls, `prompt_tokens` or `output_tokens` a second, of those that are `ok` or `good`."""
        if not self.windows:
            return math.nan
        calls = self.calls
        shares = self._holds(calls.first_s.to_numpy()) if what == "prompt_tokens" else self._written
        amounts = 1 if what == "calls" else calls[what].to_numpy()
        return Window(0, self.window_s).per_second(amounts, shares * calls[among].to_numpy())

    def in_flight(self, window: Window | None = None) -> float:
        """The mean number of calls in flight."""
        if not (windows := [window] if window else self.windows):
            return math.nan
        lasted = self.calls.end_s.to_numpy() - self.calls.start_s.to_numpy()
        seconds = sum(each.seconds for each in windows)
        return Window(0, seconds).per_second(lasted, self._shares("start_s", "end_s", windows))

    @cached_property
    def achieved_load(self) -> float:
        if self.axis == "concurrency" or not self.windows:
            return self.in_flight()
        timed = [sitting.sessions[sitting.sessions.phase == "measure"] for sitting in self._windows]
        planned, taken = (sum(float(np.ptp(each[name].to_numpy())) for each in timed) for name in ("due_s", "start_s"))
        return self.load * planned / taken if planned > 1e-3 and taken > 0 else math.nan

    @cached_property
    def piled_up(self) -> bool:
        return self.axis == "rate" and any(backlog_grew(each.sessions, span) for each, span in self._windows.items())

    @cached_property
    def met(self) -> bool | None:
        """Whether it met every limit at a load that could go on. None without limits, or if it was cut short."""
        if not self.limits or not self.attempt.finished:
            return None
        return not self.piled_up and meet(self.timed, self.limits)


def once(work: Callable[[MeasuredLevel], T]) -> Callable[[MeasuredLevel], T]:
    """Keep a result with its level. Measurements, flags, figures and the check before sealing all ask for the same."""

    @wraps(work)
    def kept(level: MeasuredLevel) -> T:
        if work not in level.worked_out:
            level.worked_out[work] = work(level)
        return cast(T, level.worked_out[work])

    return kept


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return frames[0] if len(frames) == 1 else pd.concat(frames)


def _build(evidence: Evidence, attempts: list[LevelAttempt]) -> list[MeasuredLevel]:
    """What can be said of each call is worked out for all at once. `row` is a call's line in the log, from 0."""
    settings, every = evidence.plan.settings, evidence.calls
    loading = every.phase.isin(["ramp", "measure"])
    places = every.loc[loading, ["model", "group", "attempt"]].groupby(["model", "group", "attempt"]).indices
    counted = [
        [(each, np.asarray(places.get((*level, each.attempt), []), np.intp)) for each in own]
        for level, own in counted_attempts(attempts).items()
    ]
    pairs = [pair for own in counted for pair in own]
    calls = _on_one_clock(every.loc[loading, every.columns.intersection(_USED.split())], pairs)
    conversation, turn = np.divmod(calls.item.astype(int).to_numpy(), settings["turns"])
    good = calls.ok.to_numpy().copy()
    for shape in shapes_of(settings):
        own = np.concatenate([[], *(rows for each, rows in pairs if place_of(each.group).shape == shape)]).astype(int)
        for limit in limits_of(settings, shape):
            good[own] &= within(calls, limit).to_numpy()[own]
    calls = calls.assign(row=calls.index, conversation=conversation, turn=turn, good=good).copy()  # in few blocks

    @cache
    def chunks() -> dict[MeasuredLevel, Chunks]:
        found = read_chunks(evidence.folder.calls_file, [level.wanted_chunks for level in levels])
        return dict(zip(levels, found, strict=True))

    levels: list[MeasuredLevel] = []
    for parts in counted:
        sittings = [Sitting(each, calls.take(rows), settings["turns"]) for each, rows in parts]
        levels.append(MeasuredLevel(evidence, sittings, lambda level: chunks()[level]))
    return levels


def measured_levels(evidence: Evidence) -> list[MeasuredLevel]:
    """In the order in which they were measured. They are built once, and kept with the evidence."""
    attempts = read_attempts(evidence.folder)
    calls, known, levels = vars(evidence).get("_levels", (None, None, []))
    if calls is not evidence.calls or known != attempts:
        levels = _build(evidence, attempts)
        vars(evidence)["_levels"] = evidence.calls, attempts, levels
    return list(levels)


def curves_of(levels: Iterable[MeasuredLevel]) -> dict[tuple[str, str | None], list[MeasuredLevel]]:
    """The levels of each model and shape, from the lowest load up. A model's shapes stay together."""
    each: dict[str, dict[str | None, list[MeasuredLevel]]] = {}
    for level in levels:
        each.setdefault(level.model, {}).setdefault(level.shape, []).append(level)
    return {
        (model, shape): sorted(own, key=lambda level: level.load)
        for model, shapes in each.items()
        for shape, own in shapes.items()
    }


def verdicts(levels: Iterable[MeasuredLevel], model: str, shape: str | None = None) -> dict[float, bool]:
    own = (level for level in levels if (level.model, level.shape) == (model, shape))
    return {level.load: level.met for level in own if level.met is not None}
