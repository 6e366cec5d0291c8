"""An open loop: calls leave at their scheduled times, whether or not earlier ones have been answered."""

import asyncio
from collections.abc import Callable, Iterable
from time import perf_counter as now

from metax_bench.load.job import Caller
from metax_bench.load.places import Places, Ready, Visit, at_once, sleep_until, task_group

BUILD_AHEAD_S = 0.25
CONNECT_AHEAD = 32


async def open_loop(
    job: Caller,
    places: Places,
    visits: Iterable[tuple[float, Visit]],
    over: Callable[[], bool],
    ready: Ready = at_once,
) -> None:
    """Begin each visit shortly before its time, in seconds from the start, so that it is built when it is due."""
    await job.client.pool.connect_ahead(min(places.width, CONNECT_AHEAD))
    start = await ready() + BUILD_AHEAD_S
    room = asyncio.Semaphore(2 * places.width)  # a backlog stays in the schedule, where it takes no memory
    async with task_group() as tasks:
        tasks.create_task(places.open(start))
        for due, visit in visits:
            await room.acquire()
            await asyncio.sleep(0)
            await _pause(start + due - BUILD_AHEAD_S, over)
            if over():
                break
            tasks.create_task(visit()).add_done_callback(lambda _: room.release())


async def _pause(until: float, over: Callable[[], bool]) -> None:
    while now() < until and not over():
        await sleep_until(min(until, now() + BUILD_AHEAD_S))
