"""A run while it measures: what a suite uses to make its calls, and the rules that stop them."""

import asyncio
import dataclasses
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.client.wire.engine import engine
from metax_bench.client.wire.exchange import Pacer
from metax_bench.errors import EvidenceError
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.log import RunWriter, Writer
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import MODEL_ENDING, RETRYABLE, RUN_ENDING, Operation, Record, SavedReply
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

    def __init__(self, plan: Plan, writer: Writer, client: "MetaXClient | None", budget: float | None) -> None:
        self.plan, self._writer, self._client = plan, writer, client
        self.stopped: str | None = None  # why no further call is made
        self.refused: dict[str, str] = {}  # models that get no further call, and why
        self.budget = None if budget is None else Budget(plan, budget)
        self.cancel: threading.Event | None = None
        self.done = 0
        self._earlier: dict[tuple[str, str, str | None, str | None], int | None] = {}

    @property
    def client(self) -> "MetaXClient":
        assert self._client, "this suite said that it needs no target"
        return self._client

    def stop(self, reason: str) -> None:
        """Send nothing more, and let the calls in flight finish. The reason is published."""
        self.stopped = self.stopped or reason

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
        while not self.stopped and request.model not in self.refused:
            try:
                result = await self.client.call(request, self, _Admission(self, request, pacer()), reply())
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
                self.stop(f"The server asked for a pause of {backoff:.0f} s.")
            else:
                await asyncio.sleep(backoff)
            request = dataclasses.replace(request, attempt=request.attempt + 1, retries=request.retries - 1)
        return None

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        """Log a finished call, and stop the run if its failure would only be repeated."""
        try:
            self._writer.write(record, reply)
        except EvidenceError:
            self.stop("The evidence could not be written. Free some space on the disk.")
            raise
        self._count(record)
        if record.error_kind in RUN_ENDING:
            self.stop(record.error or record.error_kind)
        elif record.error_kind in MODEL_ENDING:
            self.refused[record.model] = f"{record.model}: {record.error}"

    def _count(self, entry: Record | Operation) -> None:
        self.done += entry.settled
        if self.budget and isinstance(entry, Record):
            self.budget.charge(entry)


class Job(Caller):
    def __init__(
        self,
        folder: RunFolder,
        writer: RunWriter,
        client: "MetaXClient | None" = None,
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
                key = entry.model, entry.phase, entry.group, entry.item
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
                job.stop(f"The next call could have passed the budget of {budget.limit:g}.")
        if job.cancel and job.cancel.is_set():
            job.stop("It was interrupted.")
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
