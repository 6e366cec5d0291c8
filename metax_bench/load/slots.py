"""The slots among the calls in flight, and the pacers at which calls wait for one."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from time import perf_counter as now
from typing import Any

from metax_bench.client.wire.exchange import Pacer
from metax_bench.load.process import no_collections_for

# Up to this many, a call is logged before the next is sent. Beyond it, waiting for that would thin the load.
LOG_FIRST_UP_TO = 64
# A wider wave is spread a little. Its first tokens would otherwise come faster than they can be read.
AT_ONCE, STARTS_A_SECOND, LONGEST_SPREAD_S = 256, 10_000, 1.5

Session = Callable[[], Coroutine[Any, Any, None]]  # makes one call, or the calls of one conversation
Ready = Callable[[], Awaitable[float]]  # told that a load is ready, it gives the instant at which to start


async def at_once() -> float:
    return now()


async def sleep_until(instant: float) -> None:
    if (early := instant - now()) > 0:
        await asyncio.sleep(early)


@contextlib.asynccontextmanager
async def task_group(streams: int) -> AsyncIterator[asyncio.TaskGroup]:
    """A TaskGroup for the calls of a load, which raises its first failure as it is."""
    try:
        with no_collections_for(streams):
            async with asyncio.TaskGroup() as group:
                yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class TooLateError(Exception):
    """A call's time had passed when its turn came, so it was not sent."""


class Slots:
    """`free` holds the instants at which slots were given up. There are none until `open`."""

    def __init__(self, width: int) -> None:
        self.width, self.start = width, math.inf
        self.free: asyncio.Queue[float] = asyncio.Queue()

    async def open(self, start: float, ramp_s: float = 0) -> None:
        """Add the slots at `start`, or one by one over a ramp."""
        self.start = start
        ramp_s = max(ramp_s, min((self.width - AT_ONCE) / STARTS_A_SECOND, LONGEST_SPREAD_S))
        for slot in range(self.width):
            await sleep_until(due := start + ramp_s * slot / self.width)
            self.free.put_nowait(due)

    def elapsed(self) -> float:
        return max(0.0, now() - self.start)


class Slot(Pacer):
    """A call is due as soon as it has a slot, between two times in seconds from the start."""

    def __init__(self, slots: Slots, opens: float = 0, closes: float = math.inf) -> None:
        self._slots, self._opens, self._closes = slots, opens, closes
        self._held, self._wanted = False, now()

    async def wait(self) -> float:
        freed = await self._slots.free.get()
        if self._slots.elapsed() >= self._closes:
            self._slots.free.put_nowait(freed)
            raise TooLateError
        self._held = True
        await sleep_until(opens := self._slots.start + self._opens)
        return max(freed, self._wanted, opens)

    def replied(self) -> None:
        if self._slots.width > LOG_FIRST_UP_TO:
            self.leave()

    def leave(self) -> None:
        if self._held:
            self._held = False
            self._slots.free.put_nowait(now())


class ScheduledSlot(Slot):
    """A call is due at its time, however long it then waits for a slot."""

    async def wait(self) -> float:
        await sleep_until(due := self._slots.start + self._opens)
        await super().wait()
        return due
