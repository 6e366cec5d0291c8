"""An open loop: calls leave at their scheduled times, whether or not earlier ones have been answered."""

import asyncio
from collections.abc import Callable, Iterable
from time import perf_counter as now
from typing import TYPE_CHECKING

from metax_bench.load.slots import Ready, Session, Slots, at_once, sleep_until, task_group

if TYPE_CHECKING:
    from metax_bench.client.wire.pool import Pool

BUILD_AHEAD_S = 0.25
CONNECT_AHEAD = 32


async def open_loop(
    pool: "Pool",
    slots: Slots,
    sessions: Iterable[tuple[float, Session]],
    over: Callable[[], bool],
    ready: Ready = at_once,
) -> None:
    """Begin each session shortly before its time, in seconds from the start, so that it is built when it is due."""
    await pool.connect_ahead(min(slots.width, CONNECT_AHEAD))
    start = await ready() + BUILD_AHEAD_S
    room = asyncio.Semaphore(2 * slots.width)  # a backlog stays in the schedule, where it takes no memory
    async with task_group(slots.width) as tasks:
        tasks.create_task(slots.open(start))
        for due, session in sessions:
            await room.acquire()
            await asyncio.sleep(0)
            await _pause(start + due - BUILD_AHEAD_S, over)
            if over():
                break
            tasks.create_task(session()).add_done_callback(lambda _: room.release())


async def _pause(until: float, over: Callable[[], bool]) -> None:
    while now() < until and not over():
        await sleep_until(min(until, now() + BUILD_AHEAD_S))
