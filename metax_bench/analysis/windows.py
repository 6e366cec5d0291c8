"""Throughput, counted only while a load was fully on.

Dividing all tokens by the whole run's length counts the filling at its start and the draining at its end as if the
server had been busy. Counting only the calls that began and ended in a window drops the work of those at its edges.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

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

    def per_second(self, amounts: ArrayLike, begins: ArrayLike, ends: ArrayLike) -> float:
        """Each amount is spread evenly over its own span, and counts by the part of it that lies in the window."""
        begin, end = np.asarray(begins, dtype=float), np.asarray(ends, dtype=float)
        inside = np.clip(end, self.opens, self.closes) - np.clip(begin, self.opens, self.closes)
        instants = ((self.opens < end) & (end <= self.closes)).astype(float)
        share = np.divide(inside, end - begin, out=instants, where=end > begin)
        return float(np.sum(share * np.asarray(amounts, dtype=float)) / self.seconds)


def whole_window(visits: pd.DataFrame, steady: bool = True) -> Window:
    """`visits` has a row for each conversation, and a single call is a conversation of one turn."""
    return Window(visits.start_s[visits.phase == "measure"].min(), visits.end_s.max(), steady)


def closed_window(visits: pd.DataFrame, concurrency: int, workers: int) -> Window:
    """From the first measured call until some place first has nothing more to send."""
    opens, closes = -math.inf, math.inf
    for worker in range(workers):
        own, places = visits[visits.worker == worker], len(range(worker, concurrency, workers))
        opens = max(opens, own.start_s[own.phase == "measure"].min())
        closes = min(closes, own.end_s.nlargest(places).min())
    return Window(opens, closes) if closes > opens else whole_window(visits, steady=False)


def open_window(visits: pd.DataFrame) -> Window:
    """From when the slowest of the first calls could have ended, to the first end after the last send."""
    timed = visits[visits.phase == "measure"]
    first, served = timed.start_s.min(), timed[timed.ok]
    first_wave = served[served.start_s <= served.end_s.min()]
    opens = first + (first_wave.end_s - first_wave.start_s).max()
    closes = visits.end_s[visits.end_s >= visits.start_s.max()].min()
    if closes - opens > LEAST_STEADY_SHARE * (closes - first):
        return Window(opens, closes)
    return whole_window(visits, steady=False)


def backlog_grew(visits: pd.DataFrame, window: Window) -> bool:
    """Whether calls were piling up when the last was due, by more than the chance of arrivals explains."""
    last = visits.due_s.max()
    since = min(window.opens, last) if window.steady else (window.opens + last) / 2
    before, after = (int(((visits.due_s <= at) & (visits.end_s > at)).sum()) for at in (since, last))
    return after - before > max(3 * math.sqrt(before + after), GROWTH_SHARE * int((visits.due_s > since).sum()))
