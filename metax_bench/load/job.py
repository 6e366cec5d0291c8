"""A run while it measures: what a suite uses to make its calls, and the rules that stop them."""

import asyncio
import dataclasses
import os
import random
import threading
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.group import ClientGroup
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.client.wire.engine import engine
from metax_bench.client.wire.exchange import Pacer
from metax_bench.clocks import wall_time
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.failures import MODEL_ENDING, RETRYABLE, RUN_ENDING, UNFINISHED, is_the_services
from metax_bench.evidence.flags import Flag, as_flag, error_flag
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.log import NotingWriter, RunWriter, Writer
from metax_bench.evidence.notes import Note
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Operation, Record, SavedReply
from metax_bench.load.budget import Budget, most_cost_of

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

T = TypeVar("T")
Progress = Callable[[int, int], None]  # items done, items planned

FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 1.0, 60.0  # each wait is four times the one before


class _NotSentError(Exception):
    """The run stopped while this call waited for its turn."""


class Caller:
    """Makes a plan's calls under the rules that stop them. A worker has one of these, and no folder."""

    def __init__(
        self, plan: Plan, writer: Writer, client: "MetaXClient | ClientGroup | None", budget: float | None
    ) -> None:
        self.plan, self._writer, self._clients = plan, writer, ClientGroup.of(client) if client else None
        self.stopped: Flag | None = None  # why no further call is made
        self.refused: dict[str, Flag] = {}  # models that get no further call, and why
        self.owed: list[Flag] = []  # why the run stays open, although it went on to its end
        self._noting = writer if isinstance(writer, NotingWriter) else None
        self._clock: tuple[float, float] | None = None
        self.budget = None if budget is None else Budget(plan, budget)
        self.cancel: threading.Event | None = None
        self.done = 0
        self._lots = None if any("gap_ms" in name for name in plan.thresholds) else random.Random(plan.run_id)
        self._earlier: dict[tuple[str, str, str | None, str | None], int | None] = {}

    @property
    def clients(self) -> ClientGroup:
        assert self._clients, "this suite said that it needs no target"
        return self._clients

    @property
    def client(self) -> "MetaXClient":
        """The client of a run that has one target."""
        if len(self.clients.clients) > 1:
            raise SettingsError("This suite takes one target. Give --target once.")
        return self.clients.first

    def stop(self, reason: Flag | str) -> None:
        """Send nothing more, and let the calls in flight finish. The reason is published."""
        self.stopped = self.stopped or as_flag(reason)

    def against_the_clock(self, model: str, group: str, seconds: float) -> None:
        """Say that a group begins now and lasts so long, as every group does. Progress is then counted in seconds."""
        self._clock = time.monotonic(), seconds

    def next_attempt(
        self, model: str, item: str | None, phase: str = "measure", group: str | None = None
    ) -> int | None:
        """The number of the attempt that an item is owed; None if it was settled before this run resumed."""
        return self._earlier.get((model, phase, group, item), 1)

    async def call(
        self,
        request: Request,
        pacer: Callable[[], Pacer] = Pacer,
        reply: Callable[[], Reply] | None = None,
    ) -> ChatResult | None:
        """Make a planned call, with the retries that it allows. None means that it was not owed, or not sent.

        A patient request with a `case` is scored: however often the service fails, its item stays owed.
        """
        owed = self.next_attempt(request.model, request.item, request.phase, request.group)
        attempt = request.attempt if request.attempt > 1 else owed  # a `whole` block names its own
        if attempt is None:
            return None
        scored = request.patient and request.case is not None
        request.attempt, request.retries = attempt, max(0, request.retries - (0 if scored else attempt - 1))
        if self._lots and not (request.every_chunk or request.patient):
            request.draw = self._lots.randrange(10**6) / 10**6
        client, model, target = self.clients.route(request.model)
        while not self.stopped and request.model not in self.refused:
            sent = client.prepared(dataclasses.replace(request, model=model, target=target) if target else request)
            admission = _Admission(self, request.model, self._note_of(sent, request.model, client, scored), pacer())
            try:
                result = await client.call(sent, admission, admission, reply() if reply else None)
            except _NotSentError:
                return None
            except EvidenceError:
                if not self.stopped:
                    raise
                return None
            if result.record.refused_field:
                continue  # the client now sends it as the server wants it
            kind = result.record.error_kind
            if (
                result.record.settled
                or request.retries < 1
                or (kind in UNFINISHED if scored else kind not in RETRYABLE)
            ):
                return result
            if (asked := result.retry_after_s or 0) > LONGEST_BACKOFF_S:
                self.stop(Flag.of("pause", seconds=asked))
            await self._pause(
                max(asked, min(FIRST_BACKOFF_S * 4 ** min(request.attempt - attempt, 9), LONGEST_BACKOFF_S))
            )
            request = dataclasses.replace(request, attempt=request.attempt + 1, retries=request.retries - 1)
        return None

    async def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.stopped and (left := until - time.monotonic()) > 0:  # noqa: ASYNC110 (any thread may stop it)
            await asyncio.sleep(min(left, 0.25))

    def _note_of(self, request: Request, qualified_model: str, client: "MetaXClient", scored: bool) -> Note:
        priced = qualified_model in self.plan.prices
        return Note(
            id=os.urandom(16).hex(),
            model=request.model,
            endpoint=client.target.url_of(request.path).partition("?")[0],
            attribution=client.target.attribution,
            proxy=client.target.proxy_url,
            item=request.item,
            attempt=request.attempt,
            phase=request.phase,
            group=request.group,
            target=request.target,
            session=request.session,
            turn=request.turn,
            most_cost=most_cost_of(request, self.plan.prices[qualified_model]) if priced else None,
            timeout_s=client.timeout_s if client.timeout_s > (self.plan.timeout_s or client.timeout_s) else None,
            scored=scored or None,
            case=request.case,
        )

    def note(self, note: Note) -> bool:
        """Put it on record that a call is about to be sent. If that fails it may not go, and the run stops."""
        try:
            if self._noting:
                self._noting.note(note)
        except EvidenceError:
            self.stop(Flag("disk_full"))
            return False
        return True

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        """Log a finished call, and stop the run if its failure would only be repeated."""
        try:
            self._writer.write(record, reply)
        except EvidenceError:
            self.stop(Flag("disk_full"))
            raise
        self._count(record)
        if record.scored:  # it may be asked again before the run ends
            self._remember(record)
        if record.error_kind in RUN_ENDING | MODEL_ENDING:
            model, error = record.qualified_model, error_flag(record.error_kind, record.error)
            refusal = Flag.of("model_refused", model=model, error=error)
            if record.error_kind in MODEL_ENDING:
                self.refused[model] = refusal
            else:
                self.stop(refusal if record.target else error)

    def _remember(self, entry: Record | Operation) -> None:
        key = entry.qualified_model, entry.phase, entry.group, entry.item
        self._earlier[key] = None if entry.settled else entry.attempt + 1

    def _count(self, entry: Record | Operation) -> None:
        self.done += entry.settled
        if self.budget and isinstance(entry, Record):
            self.budget.charge(entry)


class Job(Caller):
    def __init__(
        self,
        folder: RunFolder,
        writer: RunWriter,
        client: "MetaXClient | ClientGroup | None" = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        budget: float | None = None,
    ) -> None:
        super().__init__(folder.plan, writer, client, budget)
        self.folder, self._run_writer, self._progress, self.cancel = folder, writer, progress, cancel
        self._size = sum(block.count for block in self.plan.work)
        whole = {(block.model, block.group) for block in self.plan.work if block.whole}  # these name their own attempts
        self._begun: set[tuple[str, str | None]] = set()
        for path, shape in ((folder.calls_file, Record), (folder.operations_file, Operation)):
            for entry in read_lines(path, shape):
                assert isinstance(entry, Record | Operation)
                self._begun.add(key := (entry.qualified_model, entry.group))
                if key not in whole:
                    self._remember(entry)
                self._count(entry)
        self._groups = {(block.model, block.group) for block in self.plan.work}

    def against_the_clock(self, model: str, group: str, seconds: float) -> None:
        self._begun.add((model, group))
        super().against_the_clock(model, group, seconds)

    def _extent(self) -> tuple[int, int]:
        """How much is done, and how much there is: items, or seconds where the plan's counts are only caps."""
        if not self._clock:
            return self.done, self._size
        began, seconds = self._clock
        done_s = (len(self._begun) - 1) * seconds + min(seconds, time.monotonic() - began)
        return round(done_s), round(len(self._groups) * seconds)

    def note_file_for_worker(self) -> Path:
        return self._run_writer.note_file_for_worker()

    def tick(self) -> None:
        """Show progress, and raise KeyboardInterrupt if the run was cancelled. Call it from the suite's own thread."""
        if self._progress:
            self._progress(*self._extent())
        if self.cancel and self.cancel.is_set():
            raise KeyboardInterrupt

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine of calls to its end."""
        return engine().run(work, self.tick)

    def write_operation(self, operation: Operation) -> None:
        if self.plan.targets and not operation.target:
            operation.model, operation.target = self.plan.split(operation.model)
        self._run_writer.write_operation(operation)
        self._count(operation)


class _Admission(Pacer):
    """One attempt's last check before it leaves: is the run still going, can it pay, and is the call noted?

    It also takes the attempt's line, to which it adds what the note says.
    """

    def __init__(self, job: Caller, qualified_model: str, note: Note, pacer: Pacer) -> None:
        self._job, self._model, self._note, self._pacer = job, qualified_model, note, pacer
        self._reserved = 0.0

    async def wait(self) -> float:
        due, job, budget = await self._pacer.wait(), self._job, self._job.budget
        while budget and not job.stopped:
            self._reserved = budget.to_set_aside(self._model, self._note.most_cost)
            if budget.affords(self._reserved):
                break
            if budget.affords(self._reserved, beside_others=False):
                await asyncio.sleep(0.01)  # the calls in flight may cost less than was set aside
            else:
                job.stop(Flag.of("budget", limit=budget.limit))
        if job.cancel and job.cancel.is_set():
            job.stop(Flag("interrupted"))
        self._note.at = wall_time()
        if job.stopped or self._model in job.refused or not job.note(self._note):
            self._pacer.leave()
            raise _NotSentError
        if budget:
            budget.reserve(self._reserved)
        return due

    def replied(self) -> None:
        self._pacer.replied()

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        note = self._note
        record.id, record.most_cost, record.timeout_s, record.scored = (
            note.id,
            note.most_cost,
            note.timeout_s,
            note.scored,
        )
        if reply:
            reply.id = note.id
        if note.scored and is_the_services(record.error_kind, record.http_status):
            record.settled = False
        self._job.write(record, reply)

    def leave(self) -> None:
        if self._job.budget:
            self._job.budget.reserve(-self._reserved)
        self._pacer.leave()


def owed_operations(job: Job) -> Iterator[Operation]:
    """The planned operations that the run still lacks, in order. Do each, fill it in, and `job.write_operation` it."""
    for block in job.plan.work:
        for item in block.names() if block.kind == "operation" else ():
            job.tick()
            attempt = job.next_attempt(block.model, item, block.phase, block.group)
            if attempt and not job.stopped:
                yield Operation(
                    id=uuid.uuid4().hex,
                    timestamp=timestamp(),
                    model=block.model,
                    ok=False,
                    item=item,
                    attempt=attempt,
                    phase=block.phase,
                    group=block.group,
                )
