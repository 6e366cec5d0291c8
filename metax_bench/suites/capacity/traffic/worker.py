"""What runs on a Dask worker: its share of a level, and the outbox from which the run's one writer collects."""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import signal
from collections import deque
from itertools import islice
from pathlib import Path
from time import perf_counter as now

import msgspec

from metax_bench import __version__
from metax_bench.client.chat import MetaXClient
from metax_bench.client.group import ClientGroup
from metax_bench.client.options import RequestOptions
from metax_bench.client.targets import Target, key_in
from metax_bench.client.wire.engine import engine
from metax_bench.clocks import wall_time
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.notes import Note, NoteFile
from metax_bench.evidence.plan import Endpoint, Plan
from metax_bench.evidence.record import Record, SavedReply
from metax_bench.load.job import Caller
from metax_bench.load.process import allow_streams, short_collections
from metax_bench.suites.capacity.traffic.level import Level, run_level

SILENCE_S = 10.0  # a worker that has not heard from the writer for this long makes no further call
LINES_A_REPORT = 5000


@dataclasses.dataclass
class Access:
    """How to reach the targets. It names each key's variable, which a worker reads for itself."""

    targets: list[tuple[Endpoint, str | None, tuple[str, ...]]]  # with the key's variable, and headers by theirs
    timeout_s: float
    version: str = __version__

    def clients(self, stack: contextlib.ExitStack) -> ClientGroup:
        if self.version != __version__:
            raise SettingsError(f"It has metax-bench {__version__}. Install {self.version} there.")
        return ClientGroup([stack.enter_context(self._client(*target)) for target in self.targets])

    def _client(self, endpoint: Endpoint, key_env: str | None, header: tuple[str, ...]) -> MetaXClient:
        target = Target.of(endpoint, key_in(key_env) if key_env else None)
        target = dataclasses.replace(target, options=target.options.under(RequestOptions(header=header)))
        return MetaXClient(target, timeout_s=self.timeout_s)


@dataclasses.dataclass
class Orders:
    """What the writer tells a worker each time that it asks for a report."""

    received: int = 0  # lines that are safely written
    start: float | None = None  # by the worker's wall clock
    stop: Flag | None = None
    cancel: bool = False


@dataclasses.dataclass
class Report:
    lines: list[bytes]  # each a call's line, or a note, which is a JSON array
    ready: bool
    done: bool  # and these are the last lines
    stopped: Flag | None


class Share:
    def __init__(
        self, access: Access, plan: Plan, level: Level, budget: float | None, notes: str | None = None
    ) -> None:
        allow_streams(level.own_width)
        self._level, self._open = level, contextlib.ExitStack()
        self._caller = Caller(plan, self, access.clients(self._open), budget)
        self._notes: NoteFile | None = None
        if notes:
            with contextlib.suppress(OSError):  # another machine need not see the run's folder
                self._notes = self._open.enter_context(contextlib.closing(NoteFile(Path(notes))))
        self._outbox: deque[bytes] = deque()
        self._orders, self._heard, self._ready = Orders(), now(), False
        self._running: concurrent.futures.Future[None] = asyncio.run_coroutine_threadsafe(self._run(), engine().loop)

    def note(self, note: Note) -> None:
        """In the run's folder if this worker sees it, and else with the next report."""
        note.worker = self._level.worker
        if not self._notes:
            return self._outbox.append(msgspec.json.encode(note))
        try:
            self._notes.add(note)
            self._notes.path.stat()  # it is gone if the writer died, and another has logged the notes so far
        except OSError as error:
            raise EvidenceError(f"Cannot note a call: {error.strerror}.") from None

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        record.worker = self._level.worker
        self._outbox.append(msgspec.json.encode(record))

    def report(self, orders: Orders) -> Report:
        """Lines stay in the outbox until the writer says that it has them."""
        for _ in range(orders.received - self._orders.received):
            self._outbox.popleft()
        self._orders, self._heard = orders, now()
        if orders.stop:
            self._caller.stop(orders.stop)
        ended = self._running.done()
        lines = list(islice(self._outbox.copy(), LINES_A_REPORT))
        if ended and (error := self._running.exception()):
            self._caller.stop(Flag.of("worker_failed", cause=type(error).__name__))
        return Report(lines, self._ready, ended and len(lines) < LINES_A_REPORT, self._caller.stopped)

    def abandon(self) -> list[bytes]:
        """Make no further call, and give all that a writer which died had not confirmed."""
        self._caller.stop(Flag("worker_cut_off"))
        self._orders.cancel = True
        concurrent.futures.wait([self._running], SILENCE_S)
        return list(self._outbox.copy())

    async def _run(self) -> None:
        with self._open, short_collections():
            work = asyncio.create_task(run_level(self._caller, self._level, self._await_start))
            while not work.done():
                if now() - self._heard > SILENCE_S:
                    self._caller.stop(Flag("worker_cut_off"))
                if self._orders.cancel and not work.cancelling():
                    work.cancel()
                await asyncio.wait([work], timeout=0.05)
            if not work.cancelled():
                work.result()

    async def _await_start(self) -> float:
        self._ready = True
        while self._orders.start is None and not self._caller.stopped:  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.01)
        return now() + ((self._orders.start or wall_time()) - wall_time())


_shares: dict[str, Share] = {}  # by run, as several runs may use one cluster


def ignore_interrupts() -> None:
    """Ctrl-C reaches every process of a local cluster, and would end a worker before it has reported."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


async def check(access: Access, streams: int) -> None:
    """Raise what would keep this worker from taking part."""
    allow_streams(streams)
    with contextlib.ExitStack() as stack:
        for client in access.clients(stack).clients.values():
            await asyncio.to_thread(client.models)


def clock() -> float:
    return wall_time()


def left_over(run_id: str) -> list[bytes]:
    return _shares[run_id].abandon() if run_id in _shares else []


def begin(access: Access, plan: Plan, level: Level, budget: float | None, notes: str) -> None:
    _shares[plan.run_id] = Share(access, plan, level, budget, notes)


def report(run_id: str, orders: Orders) -> Report:
    answer = _shares[run_id].report(orders)
    if answer.done and not answer.lines:
        del _shares[run_id]
    return answer
