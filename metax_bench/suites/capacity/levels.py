"""A capacity run's calls, level by level. The search asks these for their verdicts, as does the report."""

import math
from collections.abc import Iterable
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from metax_bench.analysis.apis import Replies
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.evidence.folder import whole_lines
from metax_bench.evidence.record import Record
from metax_bench.suites.capacity.attempts import LevelAttempt, axis_and_load, last_attempts, read_attempts
from metax_bench.suites.capacity.slos import JUDGED, Slo, parse_slos
from metax_bench.suites.capacity.windows import Window, backlog_grew, closed_window, open_window, whole_window

_USED = """seq phase item worker timestamp ok error_kind queue_ms wait_ms lag_ms ttft_ms first_answer_ms last_token_ms
total_ms tpot_ms decode_tokens_per_s max_gap_ms bursts buffered prompt_tokens output_tokens cache_read_tokens
asked_input_tokens asked_output_tokens"""


def _on_one_clock(calls: pd.DataFrame, attempt: LevelAttempt) -> pd.DataFrame:
    """The calls with their instants, in seconds since 1970 by the writer's clock, and their waits from being due."""
    worker = calls.worker.fillna(0)
    ahead_ms = worker.map({clock.worker: clock.offset_ms for clock in attempt.clocks}).astype(float).fillna(0)
    sent = calls.timestamp.dt.as_unit("us").astype("int64") / 1e6 - ahead_ms / 1e3  # total_seconds rounds by version
    queue_ms = calls.queue_ms.fillna(0)
    wait_ms = calls.wait_ms.fillna(queue_ms)
    end = sent + calls.total_ms.fillna(0) / 1e3
    return calls.assign(
        worker=worker,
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
    kept = calls[JUDGED[limit.metric]] <= limit.most_ms
    if limit.metric in ("tpot_ms", "max_gap_ms"):  # a reply of a token or two has no pace
        kept |= (calls.bursts == 1) & ~calls.buffered & calls.output_tokens.notna()
    return calls.ok & kept


def meet(calls: pd.DataFrame, limits: Iterable[Slo]) -> bool:
    return not calls.empty and all(within(calls, limit).sum() >= limit.share * len(calls) - 1e-9 for limit in limits)


class MeasuredLevel:
    """The last attempt at one level.

    `calls` includes its ramp. `timed` are the calls whose times count, in the order in which they were due.
    """

    def __init__(self, attempt: LevelAttempt, evidence: Evidence) -> None:
        calls, settings, self._log = evidence.calls, evidence.plan.settings, evidence.folder.calls_file
        own = (calls.model == attempt.model) & (calls.group == attempt.group) & (calls.attempt == attempt.attempt)
        self.attempt, self.model, self.group, self.settings = attempt, attempt.model, attempt.group, settings
        self.axis, self.load = axis_and_load(attempt.group)
        self.limits, self.replies = parse_slos(settings["limits"]), Replies.of(evidence.plan, attempt.model)
        used = calls.loc[own, calls.columns.intersection(_USED.split())]
        self.calls = _on_one_clock(used, attempt)
        self.calls["turn"] = self.calls.item.astype(int) % settings["turns"]
        self.calls["good"] = self.calls.ok
        for limit in self.limits:
            self.calls["good"] &= within(self.calls, limit)
        self.timed = measured(self.calls).sort_values("due_s", kind="stable")

    @cached_property
    def sessions(self) -> pd.DataFrame:
        """A row for each conversation."""
        number = self.calls.item.astype(int) // self.settings["turns"]
        spans = {"due_s": "min", "start_s": "min", "end_s": "max", "ok": "all", "worker": "first"}
        return self.calls.groupby([self.calls.phase, number]).agg(spans).reset_index()

    @cached_property
    def window(self) -> Window | None:
        """None if the level was cut short: the calls that were lost had done work that nobody can count."""
        if not self.attempt.finished or self.timed.empty:
            return None
        if self.axis == "concurrency":
            window = closed_window(self.sessions, int(self.load), len(self.attempt.clocks) or 1)
        else:
            window = open_window(self.sessions) if self.axis == "rate" else whole_window(self.sessions)
        return window if window.seconds > 0 else None

    @cached_property
    def _written(self) -> "pd.Series[float]":
        """The share of each reply that arrived in the window.

        Replies speed up as a level drains, so those that cross an edge are counted by their chunks' own times.
        """
        calls, window = self.calls, self.window
        assert window
        shares = pd.Series(window.shares(calls.first_s, calls.last_s), calls.index)
        crossing = calls[calls.ok & (shares > 0) & (shares < 1)]
        rows = dict(zip(crossing.seq, crossing.index, strict=True))
        for seq, line in enumerate(whole_lines(self._log) if rows else ()):
            if seq in rows:
                gaps_us = msgspec.json.decode(line, type=Record).chunk_gaps_us or []
                shares[rows[seq]] = window.holds(calls.first_s[rows[seq]] + np.cumsum([0, *gaps_us]) / 1e6).mean()
        return shares

    def per_second(self, what: str, among: str = "ok") -> float:
        """Calls, `prompt_tokens` or `output_tokens` a second, of those that are `ok` or `good`."""
        calls, window = self.calls, self.window
        if not window:
            return math.nan
        shares = window.holds(calls.first_s) if what == "prompt_tokens" else self._written.to_numpy()
        return window.per_second(1 if what == "calls" else calls[what].to_numpy(), shares * calls[among].to_numpy())

    def in_flight(self, window: Window | None = None) -> float:
        """The mean number of calls in flight."""
        window, calls = window or self.window, self.calls
        lasted = (calls.end_s - calls.start_s).to_numpy()
        return window.per_second(lasted, window.shares(calls.start_s, calls.end_s)) if window else math.nan

    @cached_property
    def achieved_load(self) -> float:
        if self.axis == "concurrency" or not self.window:
            return self.in_flight()
        timed = self.sessions[self.sessions.phase == "measure"]
        planned, taken = (float(timed[name].max() - timed[name].min()) for name in ("due_s", "start_s"))
        return self.load * planned / taken if planned > 1e-3 and taken > 0 else math.nan

    @cached_property
    def piled_up(self) -> bool:
        return self.axis == "rate" and self.window is not None and backlog_grew(self.sessions, self.window)

    @cached_property
    def met(self) -> bool | None:
        """Whether it met every limit at a load that could go on. None without limits, or if it was cut short."""
        if not self.limits or not self.attempt.finished:
            return None
        return not self.piled_up and meet(self.timed, self.limits)


def measured_levels(evidence: Evidence) -> list[MeasuredLevel]:
    """In the order in which they were measured."""
    return [MeasuredLevel(attempt, evidence) for attempt in last_attempts(read_attempts(evidence.folder))]


def verdicts(levels: Iterable[MeasuredLevel], model: str) -> dict[float, bool]:
    return {level.load: level.met for level in levels if level.model == model and level.met is not None}
