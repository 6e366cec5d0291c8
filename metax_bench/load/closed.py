"""A closed loop: so many calls in flight, each followed at once by the next."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.client.wire.engine import engine
from metax_bench.load.job import Caller
from metax_bench.load.slots import Ready, Session, Slot, Slots, at_once, task_group

USERS_A_TURN = 16  # starting a whole wave of them at once would keep the loop from the first tokens


async def keep_full(
    job: Caller,
    slots: Slots,
    sessions: Iterator[Session],
    models: Iterable[str],
    ramp_s: float = 0,
    ready: Ready = at_once,
) -> None:
    """Start the sessions in order. Twice as many are built as may fly, so the next is ready when one ends."""

    async def user() -> None:
        while not job.stopped and (session := next(sessions, None)):
            await session()

    async with task_group(slots.width) as tasks:
        users = [tasks.create_task(user()) for _ in range(slots.width)]
        for client in dict.fromkeys(map(job.clients.client_for, models)):
            await client.pool.connect_ahead(slots.width)
        await engine().turn()  # turns go in order, so the first wave is built by now
        opening = tasks.create_task(slots.open(await ready(), ramp_s))
        for number in range(slots.width):
            users.append(tasks.create_task(user()))
            if not number % USERS_A_TURN:
                await engine().turn()
        if users:  # `await task` would cancel that task alone, and its slot would let one more call go
            await asyncio.wait(users)
        opening.cancel()  # a run that stops need not sit out its ramp


async def closed_loop(
    job: Caller,
    requests: Iterable[Request],
    concurrency: int,
    on_result: Callable[[Request, ChatResult], None] | None = None,
) -> None:
    """Make the calls that are still owed, in order, so many at a time."""
    owed = (r for r in requests if job.next_attempt(r.model, r.item, r.phase, r.group))
    first_wave = list(islice(owed, concurrency))
    slots = Slots(len(first_wave))

    async def call(request: Request) -> None:
        result = await job.call(request, lambda: Slot(slots))
        if result and on_result:
            on_result(request, result)

    sessions = (partial(call, request) for request in chain(first_wave, owed))
    await keep_full(job, slots, sessions, {request.model for request in first_wave})
