"""A folder that stays open while a conversation lasts, and takes its calls one by one."""

import dataclasses
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from metax_bench.client.chat import MetaXClient
from metax_bench.client.dialects.chat import Reply
from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.errors import EvidenceError
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.record import Record
from metax_bench.load.job import Job
from metax_bench.recording.names import AGENT_PHASE
from metax_bench.recording.planning import Recording, call_again_after_refusal, open_plan
from metax_bench.recording.signals import undisturbed
from metax_bench.run.measuring import measure
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import start
from metax_bench.run.reporting import Run, analyse


@dataclasses.dataclass(kw_only=True)
class Conversation(Recording):
    """It hands its job over, and lasts until it is told to end."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.job, self.ended = Future[Job](), threading.Event()

    def run(self, job: Job) -> None:
        self.job.set_result(job)
        self.ended.wait()


class Copilot(Conversation):
    name, phases = "copilot", (AGENT_PHASE, "measure")


class Mcp(Conversation):
    name = "mcp"


class Session:
    """`measure` holds the folder on a thread of its own, from here until `seal`."""

    def __init__(self, conversation: Conversation, client: MetaXClient, options: RunOptions) -> None:
        client.log.check()
        self.client, self._conversation = client, conversation
        self.folder: RunFolder = start(open_plan(conversation, client, options), options.out, yes=True)
        self._items, self._taken, self._measured = itertools.count(), 0, Future[Job]()
        threading.Thread(target=self._measure, name="metax-bench-session", daemon=True).start()
        first, _ = wait([conversation.job, self._measured], return_when=FIRST_COMPLETED)
        self._job = first.pop().result()

    def _measure(self) -> None:
        try:
            measure(self.folder, self._conversation, self.client, progress=lambda done, total: None)
            self._measured.set_result(self._conversation.job.result())
        except BaseException as error:
            self._measured.set_exception(error)

    def call(self, request: Request, reply: Callable[[], Reply], tick: Callable[[], None]) -> ChatResult:
        """Make one call. If `tick` raises, it is cut short and logged as cancelled."""
        request.item = str(next(self._items))
        result = self.client.engine.run(self._job.call(request, reply=reply), tick)
        if not result:
            raise EvidenceError(f"{self.folder} takes no more calls. Free some space on the disk, and start again.")
        call_again_after_refusal(self._job, result.record)
        return result

    def new_calls(self) -> list[Record]:
        """The lines that were logged since this was last asked."""
        new = list(itertools.islice(read_lines(self.folder.calls_file, Record), self._taken, None))
        self._taken += len(new)
        return new

    def seal(self) -> Run:
        with undisturbed():
            self._conversation.ended.set()
            self._measured.result()
            return analyse(self.folder, seal_partial=True)
