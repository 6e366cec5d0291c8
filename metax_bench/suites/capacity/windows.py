"""Throughput, counted only while a load was fully on.

Dividing all tokens by the whole run's length counts the filling at its start and the draining at its end as if the
server had been busy. Counting only the calls that began and ended in a window drops the work of those at its edges.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

LEAST_STEADY_SHARE = 0.25  # of the time in which an open loop was sending
GROWTH_SHARE = 0.05  # of the arrivals


class Window(NamedTuple):
    """In seconds. One that is not `steady` is the whole level, which never settled."""

    opens: float
    closes: float
    steady: bool = True

    @property
    def seconds(self) -> float:
        return self.closes - self.opens

    def holds(self, instants: ArrayLike) -> NDArray[np.bool_]:
        at = np.asarray(instants, dtype=float)
        return (self.opens < at) & (at <= self.closes)

    def shares(self, begins: ArrayLike, ends: ArrayLike) -> NDArray[np.float64]:
        """How much of each span lies in the window, from 0 to 1."""
        begin, end = np.asarray(begins, dtype=float), np.asarray(ends, dtype=float)
        inside = np.clip(end, self.opens, self.closes) - np.clip(begin, self.opens, self.closes)
        shares: NDArray[np.float64] = np.divide(inside, end - begin, out=self.holds(end) * 1.0, where=end > begin)
        return shares

    def per_second(self, amounts: ArrayLike, shares: ArrayLike) -> float:
        """NaN if an amount that counts is unknown."""
        return float(np.sum(np.multiply(amounts, shares), where=np.greater(shares, 0)) / self.seconds)


def whole_window(sessions: pd.DataFrame, steady: bool = True) -> Window:
    """`sessions` has a row for each conversation, and a single call is a conversation of one turn."""
    starts = sessions.start_s.to_numpy()[sessions.phase.to_numpy() == "measure"]
    return Window(starts.min(), sessions.end_s.to_numpy().max(), steady)


def closed_window(sessions: pd.DataFrame, concurrency: int, workers: int, until: float = math.inf) -> Window:
    """Whole rounds of `concurrency` completions, up to the moment when some place first has nothing more to send.

    Users who start together move in waves. Edges that are whole rounds apart cut a wave at the same point, so what
    one edge leaves out the other takes in.
    """
    end_s, worker_of = sessions.end_s.to_numpy(), sessions.worker.to_numpy()
    closes = min(
        np.sort(own)[-len(range(worker, concurrency, workers)) :][0]
        for worker in range(workers)
        if len(own := end_s[worker_of == worker])
    )
    whole = whole_window(sessions, steady=False)
    ends = np.sort(end_s[Window(whole.opens, min(closes, until)).holds(end_s)])
    return Window(ends[(len(ends) - 1) % concurrency], ends[-1]) if len(ends) > concurrency else whole


def open_window(sessions: pd.DataFrame) -> Window:
    """From when the slowest of the first calls could have ended, to the first end after the last send."""
    timed = sessions[sessions.phase == "measure"]
    first, served = timed.start_s.min(), timed[timed.ok]
    first_wave = served[served.start_s <= served.end_s.min()]
    opens = first + (first_wave.end_s - first_wave.start_s).max()
    closes = sessions.end_s[sessions.end_s >= sessions.start_s.max()].min()
    if closes - opens > LEAST_STEADY_SHARE * (closes - first):
        return Window(opens, closes)
    return whole_window(sessions, steady=False)


def backlog_grew(sessions: pd.DataFrame, window: Window) -> bool:
    """Whether calls were piling up when the last was due, by more than the chance of arrivals explains."""
    last = sessions.due_s.max()
    since = min(window.opens, last) if window.steady else (window.opens + last) / 2
    before, after = (int(((sessions.due_s <= at) & (sessions.end_s > at)).sum()) for at in (since, last))
    return after - before > max(3 * math.sqrt(before + after), GROWTH_SHARE * int((sessions.due_s > since).sum()))
