"""A closed loop: so many calls in flight, each followed at once by the next."""

import asyncio
from collections.abc import Callable, Iterable
from itertools import chain, islice
from time import perf_counter as now

from metax_bench.client.exchange import Gate
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.load.job import Job

# Up to this many, a call is logged before the next is sent. Beyond it, waiting for that would thin the load.
LOG_FIRST_UP_TO = 64


class Slot(Gate):
    """A place among the calls in flight. `free` holds the instants at which places were given up."""

    def __init__(self, free: asyncio.Queue[float], log_first: bool) -> None:
        self._free, self._log_first, self._held, self._wanted = free, log_first, False, now()

    async def wait(self) -> float:
        freed = await self._free.get()
        self._held = True
        return max(freed, self._wanted)

    def replied(self) -> None:
        if not self._log_first:
            self.leave()

    def leave(self) -> None:
        if self._held:
            self._held = False
            self._free.put_nowait(now())


async def closed_loop(
    job: Job,
    requests: Iterable[Request],
    concurrency: int,
    on_result: Callable[[Request, ChatResult], None] | None = None,
) -> None:
    """Make the calls in order. Twice as many are built as may fly, so the next is ready when one ends."""
    owed = (r for r in requests if job.next_attempt(r.model, r.item, r.phase, r.group))
    first_wave = list(islice(owed, concurrency))
    free: asyncio.Queue[float] = asyncio.Queue()
    width, queue = len(first_wave), chain(first_wave, owed)

    async def user() -> None:
        while not job.stopped and (request := next(queue, None)):
            result = await job.call(request, lambda: Slot(free, log_first=width <= LOG_FIRST_UP_TO))
            if result and on_result:
                on_result(request, result)

    try:
        async with asyncio.TaskGroup() as users:
            for _ in range(width):
                users.create_task(user())
            await job.client.pool.connect_ahead(width)
            await job.client.engine.turn()  # turns go in order, so the first wave is built by now
            for _ in range(width):
                free.put_nowait(now())
            for _ in range(width):
                users.create_task(user())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
