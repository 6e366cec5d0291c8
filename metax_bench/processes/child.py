"""A child process that ends, with all that it started, when we leave it or die."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from metax_bench.processes.lifeline import Lifeline

if sys.platform == "win32":
    from metax_bench.processes.windows import APART, Tree
else:
    from metax_bench.processes.posix import APART, Tree

T = TypeVar("T")

GRACE_S = 10.0
CLEANUP_S = 300.0
KILL_S = 10.0  # a killed process may take seconds to give back a card's memory


class Cleanup(NamedTuple):
    command: list[str]
    cwd: str | None
    env: dict[str, str] | None

    def run(self) -> str | None:
        """Why it failed, if it did."""
        try:
            with (
                tempfile.TemporaryFile() as said,
                Child(self.command, grace_s=0, cwd=self.cwd, env=self.env, stdout=said, stderr=said) as child,
            ):
                if child.wait(CLEANUP_S) == 0:
                    return None
                said.seek(0)
                return said.read().decode(errors="replace").strip() or f"exit code {child.returncode}"
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)


def end_tree(tree: Tree, grace_s: float) -> None:
    """Ask, wait and kill. A Ctrl-C cuts the waiting short."""
    try:
        if grace_s and tree.ask_to_end():
            _await_end(tree, grace_s)
    finally:
        tree.kill()
    _await_end(tree, KILL_S)


def _await_end(tree: Tree, limit_s: float) -> None:
    deadline, pause = time.monotonic() + limit_s, 0.0005
    while tree.alive() and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


class Child(subprocess.Popen[bytes]):
    """A `Popen` for a `with` block, out of reach of the terminal's Ctrl-C, so that we can wind down first.

    When the block ends, or we are killed, the child and its descendants are asked to end, and are killed after
    `grace_s`. Then `cleanup` runs, in the child's folder and environment. It is for what no signal reaches, such as a
    container or a daemon, and must bear being run twice.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        grace_s: float = GRACE_S,
        cleanup: Sequence[str] = (),
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        stdin: Any = subprocess.DEVNULL,
        **options: Any,
    ) -> None:
        folder, variables = None if cwd is None else os.fspath(cwd), None if env is None else dict(env)
        self._cleanup = Cleanup(list(cleanup), folder, variables) if cleanup else None
        self._grace_s, self._ending, self._ended = grace_s, threading.RLock(), False
        self.cleanup_failure: str | None = None
        self._lifeline = Lifeline(grace_s, self._cleanup)
        try:
            self.started = time.perf_counter()  # after our own preparations, for those who time the child
            super().__init__(command, cwd=cwd, env=env, stdin=stdin, **APART, **options)
            self._lifeline.tie(self.pid)
            self._tree = Tree.of(self)
        except BaseException:
            if getattr(self, "pid", None):
                self.kill()
            self._lifeline.dismiss()
            raise

    if sys.platform == "win32":

        def _in_turns(self, wait: Callable[[float], T], timeout: float | None) -> T:
            """Ctrl-C interrupts no wait on Windows."""
            deadline = time.monotonic() + (math.inf if timeout is None else timeout)
            while True:
                try:
                    return wait(min(max(0, deadline - time.monotonic()), 0.25))
                except subprocess.TimeoutExpired:
                    if timeout is not None and time.monotonic() >= deadline:
                        raise subprocess.TimeoutExpired(self.args, timeout) from None

        def wait(self, timeout: float | None = None) -> int:
            return self._in_turns(super().wait, timeout)

        def communicate(self, input: bytes | None = None, timeout: float | None = None) -> tuple[bytes, bytes]:
            unsent, communicate = iter([input]), super().communicate
            return self._in_turns(lambda turn_s: communicate(next(unsent, None), turn_s), timeout)

    def end(self, grace_s: float | None = None) -> None:
        """End the tree and clean up now. Any thread may call this, any number of times."""
        with self._ending:
            if self._ended:
                return
            self._ended = True
            # If this is interrupted, the watcher finishes the work.
            with contextlib.closing(self._lifeline), contextlib.closing(self._tree):
                end_tree(self._tree, self._grace_s if grace_s is None else grace_s)
                self.wait()
                self.cleanup_failure = self._cleanup.run() if self._cleanup else None
                self._lifeline.dismiss()

    def __exit__(self, *_: object) -> None:
        try:
            self.end()
        finally:
            for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
                with contextlib.suppress(OSError):  # input that the child never read
                    pipe.close()
