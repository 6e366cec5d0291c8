"""One level of load on one model: the whole of it, or one worker's share."""

import asyncio
import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from time import perf_counter as now

from metax_bench.client.request import Message, Request, new_nonce
from metax_bench.client.wire.exchange import Pacer
from metax_bench.load.closed import keep_full
from metax_bench.load.job import Caller
from metax_bench.load.open import open_loop
from metax_bench.load.schedule import Arrivals, arrivals, ramp_arrivals
from metax_bench.load.slots import Ready, ScheduledSlot, Session, Slot, Slots, TooLateError, at_once
from metax_bench.suites.capacity.attempts import Axis, is_soak
from metax_bench.suites.capacity.shapes import group_name
from metax_bench.suites.capacity.traffic.workload import Workload

# In a soak test. Else users would spend the plan's whole cap on calls in the first moments of an outage.
PAUSE_AFTER_FAILURE_S = 2.0


@dataclasses.dataclass(kw_only=True)
class Level:
    """Counts are of conversations, and in a closed loop that runs against the clock they are caps."""

    model: str
    axis: Axis
    load: float
    width: int  # the most in flight
    count: int
    ramp_count: int
    duration_s: float | None
    ramp_s: float
    arrivals: Arrivals
    workload: Workload
    shape: str | None = None
    every_chunk: bool = False
    attempt: int = 1
    first: int = 0  # the conversation to go on from, after `measured_s` in earlier attempts
    measured_s: float = 0.0
    nonce: str = dataclasses.field(default_factory=new_nonce)  # in front of a shared prefix, which no other level has
    worker: int = 0
    workers: int = 1

    @property
    def group(self) -> str:
        return group_name(self.axis, self.load, self.shape)

    @property
    def own_width(self) -> int:
        return len(range(self.worker, self.width, self.workers))

    @property
    def end_s(self) -> float:
        """When a closed loop sends no more."""
        timed = self.duration_s if self.axis == "concurrency" else None
        return self.ramp_s + max(0.0, timed - self.measured_s) if timed else math.inf

    def begin(self, job: Caller) -> None:
        if self.end_s < math.inf:
            job.against_the_clock(self.model, self.group, self.end_s)

    def owns(self, index: int) -> bool:
        """Conversations are dealt to slots, and slots to workers, so that all workers finish together."""
        return index % self.width % self.workers == self.worker

    def schedule(self) -> Iterator[tuple[str, int, float]]:
        """The phase, number and time of each conversation in an open loop."""
        seed = f"{self.workload.seed}/arrivals"
        if self.axis == "speed":
            times: Iterator[float] = (prompt.at / self.load for prompt in self.workload.rows[: self.count])
        else:
            times = arrivals(self.count, self.load, self.arrivals, seed)
            ramp = ramp_arrivals(self.load, self.ramp_s, self.arrivals, f"{seed}/ramp")
            yield from (("ramp", index, at) for index, at in enumerate(ramp))
        began = None if self.first else 0.0
        for index, at in islice(enumerate(times), self.first, None):
            began = at if began is None else began
            yield "measure", index, self.ramp_s + (at - began)


async def run_level(job: Caller, level: Level, ready: Ready = at_once) -> None:
    level.begin(job)
    slots = Slots(level.own_width)
    end = level.end_s

    def over() -> bool:
        return bool(job.stopped) or level.model in job.refused

    def session(phase: str, index: int, slot: Slot) -> Session:
        return partial(_converse, job, level, phase, index, slot, lambda: slots.elapsed() >= end)

    def sessions(phase: str, numbers: range, opens: float, closes: float) -> Iterator[Session]:
        for index in filter(level.owns, numbers):
            if over() or slots.elapsed() >= closes:
                return
            yield session(phase, index, Slot(slots, opens, closes))

    if level.axis == "concurrency":
        ramp = sessions("ramp", range(level.ramp_count), 0, level.ramp_s)
        await keep_full(
            job,
            slots,
            chain(ramp, sessions("measure", range(level.first, level.count), level.ramp_s, end)),
            [level.model],
            level.ramp_s,
            ready,
        )
    else:
        own = ((at, session(phase, i, ScheduledSlot(slots, at))) for phase, i, at in level.schedule() if level.owns(i))
        await open_loop(job.clients.client_for(level.model).pool, slots, own, over, ready)


class _Turn(Pacer):
    """A turn of a conversation. The first waits for the slot, which is then kept; the others are due at once."""

    def __init__(self, slot: Slot | None) -> None:
        self._slot, self._due = slot, now()

    async def wait(self) -> float:
        return await self._slot.wait() if self._slot else self._due


async def _converse(job: Caller, level: Level, phase: str, index: int, slot: Slot, late: Callable[[], bool]) -> None:
    """Turn t of conversation c is item c × turns + t. A failed turn ends its conversation."""
    workload, history = level.workload, list[Message]()
    script = workload.script(phase, index)
    nonce = (level.nonce if workload.shared_prefix else new_nonce()) if workload.cold else None
    result = None
    with contextlib.suppress(TooLateError):
        for turn, added in enumerate(script):
            request = Request(
                model=level.model,
                messages=[*history, *added],
                parameters=workload.parameters(phase, index),
                nonce=nonce,
                input_tokens=None if turn else workload.asked_input(phase, index),
                item=str(index * workload.turns + turn),
                phase=phase,
                group=level.group,
                attempt=level.attempt,
                every_chunk=level.every_chunk,
                session=f"{phase}/{index}" if workload.turns > 1 else None,
                turn=turn if workload.turns > 1 else None,
            )
            result = await job.call(
                request, (lambda: slot) if len(script) == 1 else partial(_Turn, None if turn else slot)
            )
            if not result or not result.record.ok or late():
                break
            history = [*request.messages, {"role": "assistant", "content": result.content}]
    slot.leave()
    if result and not result.record.ok and level.axis == "concurrency" and is_soak(level.duration_s):
        await asyncio.sleep(0 if job.stopped or late() else PAUSE_AFTER_FAILURE_S)
