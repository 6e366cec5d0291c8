"""How long the event loop stalled while a call was in flight."""

import asyncio
from time import perf_counter as now

HEARTBEAT_S = 0.01
TIMER_SLACK_S = 0.001  # timers are rounded up to a millisecond


class Stalls:
    """A timer that beats while any call is in flight, and notes how late it is."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._in_flight = 0
        self._expected: float | None = None
        self._worst: list[tuple[float, float]] = []  # when each stall ended, and its length; each longer than all later

    def begin(self) -> float:
        self._in_flight += 1
        if self._expected is None:
            self._beat()
        return now()

    def end(self, began: float) -> float:
        """The longest stall since `began`, counting one that the timer has yet to notice."""
        self._in_flight -= 1
        noted = next((length for ended, length in self._worst if ended > began), 0.0)
        return min(max(noted, self._lateness()), now() - began)

    def _lateness(self) -> float:
        return 0.0 if self._expected is None else now() - self._expected - TIMER_SLACK_S

    def _beat(self) -> None:
        if (late := self._lateness()) > TIMER_SLACK_S:
            while self._worst and self._worst[-1][1] <= late:
                self._worst.pop()
            self._worst.append((now(), late))
        self._expected = now() + HEARTBEAT_S if self._in_flight else None
        if self._in_flight:
            self._loop.call_later(HEARTBEAT_S, self._beat)
