"""A run while it measures: what a suite uses to make its calls, and the rules that stop them."""

import asyncio
import dataclasses
import threading
import uuid
from collections.abc import Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.group import ClientGroup
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.client.wire.engine import engine
from metax_bench.client.wire.exchange import Pacer
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.failures import MODEL_ENDING, RETRYABLE, RUN_ENDING
from metax_bench.evidence.flags import Flag, as_flag, error_flag
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.log import RunWriter, Writer
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Operation, Record, SavedReply
from metax_bench.load.budget import Budget

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

T = TypeVar("T")
Progress = Callable[[int, int], None]  # items done, items planned

LONGEST_BACKOFF_S = 60.0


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
        self.budget = None if budget is None else Budget(plan, budget)
        self.cancel: threading.Event | None = None
        self.done = 0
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

    def next_attempt(
        self, model: str, item: str | None, phase: str = "measure", group: str | None = None
    ) -> int | None:
        """The number of the attempt that an item is owed; None if it was settled before this run resumed."""
        return self._earlier.get((model, phase, group, item), 1)

    async def call(
        self,
        request: Request,
        pacer: Callable[[], Pacer] = Pacer,
        reply: Callable[[], Reply] = Reply,
    ) -> ChatResult | None:
        """Make a planned call, with the retries that it allows. None means that it was not owed, or not sent."""
        owed = self.next_attempt(request.model, request.item, request.phase, request.group)
        attempt = request.attempt if request.attempt > 1 else owed  # a `whole` block names its own
        if attempt is None:
            return None
        request.attempt, request.retries = attempt, max(0, request.retries - (attempt - 1))
        client, model, target = self.clients.route(request.model)
        while not self.stopped and request.model not in self.refused:
            sent = dataclasses.replace(request, model=model, target=target) if target else request
            try:
                result = await client.call(sent, self, _Admission(self, request, pacer()), reply())
            except _NotSentError:
                return None
            except EvidenceError:
                if not self.stopped:
                    raise
                return None
            if result.record.settled or result.record.error_kind not in RETRYABLE:
                return result
            backoff = 0.5 * 2 ** (request.attempt - attempt) if result.retry_after_s is None else result.retry_after_s
            if backoff > LONGEST_BACKOFF_S:
                self.stop(Flag.of("pause", seconds=backoff))
            else:
                await asyncio.sleep(backoff)
            request = dataclasses.replace(request, attempt=request.attempt + 1, retries=request.retries - 1)
        return None

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        """Log a finished call, and stop the run if its failure would only be repeated."""
        try:
            self._writer.write(record, reply)
        except EvidenceError:
            self.stop(Flag("disk_full"))
            raise
        self._count(record)
        if record.error_kind in RUN_ENDING | MODEL_ENDING:
            model, error = record.qualified_model, error_flag(record.error_kind, record.error)
            refusal = Flag.of("model_refused", model=model, error=error)
            if record.error_kind in MODEL_ENDING:
                self.refused[model] = refusal
            else:
                self.stop(refusal if record.target else error)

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
        for path, shape in ((folder.calls_file, Record), (folder.operations_file, Operation)):
            for entry in read_lines(path, shape):
                assert isinstance(entry, Record | Operation)
                key = entry.qualified_model, entry.phase, entry.group, entry.item
                self._earlier[key] = None if entry.settled else entry.attempt + 1
                self._count(entry)

    def tick(self) -> None:
        """Show progress, and raise KeyboardInterrupt if the run was cancelled. Call it from the suite's own thread."""
        if self._progress:
            self._progress(self.done, self._size)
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
    """The last check before a request leaves: is the run still going, and can it pay?"""

    def __init__(self, job: Caller, request: Request, pacer: Pacer) -> None:
        self._job, self._request, self._pacer = job, request, pacer
        self._most = job.budget.most(request) if job.budget else 0.0

    async def wait(self) -> float:
        due, job, budget = await self._pacer.wait(), self._job, self._job.budget
        while budget and not job.stopped and not budget.affords(self._most):
            if budget.affords(self._most, beside_others=False):
                await asyncio.sleep(0.01)  # the calls in flight may cost less than was set aside
            else:
                job.stop(Flag.of("budget", limit=budget.limit))
        if job.cancel and job.cancel.is_set():
            job.stop(Flag("interrupted"))
        if job.stopped or self._request.model in job.refused:
            self._pacer.leave()
            raise _NotSentError
        if budget:
            budget.reserve(self._most)
        return due

    def replied(self) -> None:
        self._pacer.replied()

    def leave(self) -> None:
        if self._job.budget:
            self._job.budget.reserve(-self._most)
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
