"""A harness's processes: in a folder and an environment of their own, and ended with all that they start."""

import asyncio
import contextlib
import dataclasses
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from metax_bench.client.targets import redact, spellings
from metax_bench.errors import MetaXError
from metax_bench.evidence.record import Operation
from metax_bench.harness.kept import keep
from metax_bench.processes import Child
from metax_bench.processes.folders import temporary_folder
from metax_bench.text import one_line

if TYPE_CHECKING:
    from metax_bench.load.job import Job

INHERITED = (
    *("PATH", "HOME", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "XDG_RUNTIME_DIR"),
    *("PATHEXT", "SYSTEMROOT", "COMSPEC", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
)
GRACE_S, POLL_S, ANSWER_S = 3.0, 0.05, 30
FIRST_LINES = LAST_LINES = 2000  # a harness that has lost its server may complain a million times
LONGEST_LINE, LONGEST_ERROR = 1 << 16, 600


def answer_of(*command: str) -> str | None:
    """What a program prints when it is asked something before a run; None if it fails."""
    try:
        ended = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=ANSWER_S)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if ended.returncode else ended.stdout.decode(errors="replace").strip()


@dataclasses.dataclass
class Ended:
    """`code` is None if its time ran out. `output` has both streams as they came, without the middle if it was long."""

    code: int | None
    seconds: float
    output: str

    @property
    def last_words(self) -> str:
        return self.output.strip().rpartition("\n")[2].strip()


class _Output:
    """Held in memory, since a harness may echo a password."""

    def __init__(self, on_line: Callable[[str], None] | None) -> None:
        self._first: list[str] = []
        self._last, self._count, self._on_line = deque[str](maxlen=LAST_LINES), 0, on_line

    def read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while raw := pipe.readline(LONGEST_LINE):
                line, self._count = raw.decode(errors="replace").replace("\r\n", "\n"), self._count + 1
                (self._first if self._count <= FIRST_LINES else self._last).append(line)
                if self._on_line:
                    self._on_line(line.removesuffix("\n"))

    def text(self) -> str:
        left_out = self._count - FIRST_LINES - LAST_LINES
        return "".join([*self._first, f"[{left_out:,} lines left out]\n" if left_out > 0 else "", *self._last])


def _feed(pipe: IO[bytes], content: bytes) -> None:
    with contextlib.suppress(OSError, ValueError), pipe:  # the harness may end without reading it
        pipe.write(content)


class Workspace:
    """Where a suite runs its harness. `folder` is private, and goes away even if we are killed."""

    def __init__(self, job: "Job", folder: Path, secrets: Sequence[str], places: Mapping[str, Path]) -> None:
        self.folder, self._job, self._secrets = folder, job, spellings(list(secrets))
        self._children: set[Child] = set()
        usual = {"<project>": Path.cwd(), "<tmp>": folder.parent, "<python>": Path(sys.prefix), "~": Path.home()}
        self._places = {
            spelling: label
            for label, path in {**usual, "<run>": job.folder.path, "<work>": folder, **places}.items()
            for whole in (path.absolute(), path.resolve())
            if whole != whole.parent
            for spelling in spellings([str(whole), whole.as_posix(), whole.as_uri().removeprefix("file://")])
        }

    async def run(
        self,
        command: Sequence[str | Path],
        *,
        variables: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        stdin: bytes = b"",
        timeout_s: float | None = None,
        on_line: Callable[[str], None] | None = None,
        cleanup: Sequence[str] = (),
    ) -> Ended:
        """Run a command to its end, under `job.wait`; any number may run at once.

        It sees `variables` and the few that any program needs. Give secrets there or in `stdin`, since all can read a
        command line. `on_line` is called from another thread. `cleanup` runs afterwards, even if we are killed.
        """
        program, *arguments = map(str, command)
        output, (reading, writing) = _Output(on_line), os.pipe()
        reader = threading.Thread(target=output.read, args=[os.fdopen(reading, "rb")], daemon=True)
        reader.start()
        try:
            child = Child(
                [shutil.which(program) or program, *arguments],
                grace_s=GRACE_S,
                cleanup=cleanup,
                cwd=cwd or self.folder,
                env={name: os.environ[name] for name in INHERITED if name in os.environ} | dict(variables or {}),
                stdin=subprocess.PIPE,
                stdout=writing,
                stderr=writing,
            )
        except OSError as error:
            raise MetaXError(f"Cannot start {Path(program).name}: {error.strerror}.") from None
        finally:
            os.close(writing)
        self._children.add(child)
        try:
            threading.Thread(target=_feed, args=[child.stdin, stdin], daemon=True).start()
            while True:
                code, seconds = child.poll(), time.perf_counter() - child.started
                if code is not None or (timeout_s is not None and seconds > timeout_s):
                    break
                await asyncio.sleep(POLL_S)
        finally:
            await asyncio.to_thread(child.end)
            self._children.discard(child)
        await asyncio.to_thread(reader.join, GRACE_S)  # a daemon that escaped may hold the pipe open
        return Ended(code, seconds, output.text())

    @contextlib.contextmanager
    def subfolder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as name:
            yield Path(name)

    def publishable(self, text: str) -> str:
        """Text without the secrets and this machine's folders."""
        places = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        return re.sub(rf"(?<![\w.])(?:{places})(?![\w-])", lambda at: self._places[at[0]], redact(text, self._secrets))

    def keep(self, operation: Operation, name: str, content: str | bytes, *, verbatim: bool = False) -> None:
        """Save a file of an operation, for `kept`. Keep figures and patches `verbatim`: a password may be 1234."""
        if not verbatim:
            content = self.publishable(content if isinstance(content, str) else content.decode(errors="replace"))
        keep(self._job.folder, operation, name, content.encode() if isinstance(content, str) else content)

    def fail(self, operation: Operation, kind: str, cause: str) -> None:
        """Say why an operation has no result. It stays owed."""
        operation.settled, operation.error_kind = False, kind
        operation.error = one_line(self.publishable(cause))[:LONGEST_ERROR]

    def close(self) -> None:
        for child in list(self._children):
            child.end(0)


@contextlib.contextmanager
def workspace(job: "Job", secrets: Sequence[str] = (), places: Mapping[str, Path] | None = None) -> Iterator[Workspace]:
    """What is kept shows each of `places` as its label, such as "<harness>"."""
    with temporary_folder() as folder, contextlib.closing(Workspace(job, folder, secrets, places or {})) as space:
        yield space


@contextlib.contextmanager
def attempt(job: "Job", operation: Operation) -> Iterator[None]:
    """Log an operation when the block ends. One that was interrupted is logged too, and stays owed."""
    try:
        yield
    except (KeyboardInterrupt, asyncio.CancelledError):
        operation.ok = operation.settled = False
        operation.error, operation.error_kind = "Cancelled.", "cancelled"
        job.write_operation(operation)
        raise
    job.write_operation(operation)
