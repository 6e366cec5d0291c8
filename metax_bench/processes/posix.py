"""A child's tree on Linux and macOS: its session, and the descendants that have left it."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import psutil

assert sys.platform != "win32"

APART: dict[str, Any] = {"start_new_session": True}


def _reaches(send: Callable[[int, int], None], pid: int, number: int = 0) -> bool:
    try:
        send(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _is_running(process: "psutil.Process") -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Tree:
    def __init__(self, leader: int, reaped: Callable[[], bool] = lambda: False) -> None:
        self._leader, self._reaped = leader, reaped
        self._members: set[psutil.Process] = set()  # remembered, since a parent's end hides its children

    @classmethod
    def of(cls, child: subprocess.Popen[bytes]) -> Self:
        return cls(child.pid, lambda: child.returncode is not None)

    def _has_group(self) -> bool:
        reused = self._reaped() and _reaches(os.kill, self._leader)  # by a stranger, whose group this would be
        return not reused and _reaches(os.killpg, self._leader)

    def _find_members(self) -> None:
        import psutil

        children: dict[int, list[psutil.Process]] = {}
        found, has_group = list(filter(_is_running, self._members)), self._has_group()
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(process)
                if has_group and os.getsid(pid) == self._leader:
                    found.append(process)
        for process in found:
            found += children.pop(process.pid, [])
        self._members = set(found)

    def _signal(self, number: int) -> None:
        if not self._has_group() and not self.alive():
            return
        self._find_members()
        if self._has_group():
            _reaches(os.killpg, self._leader, number)
        for process in filter(_is_running, self._members):
            with contextlib.suppress(OSError):
                if os.getpgid(process.pid) != self._leader:  # many servers take a second signal for impatience
                    os.kill(process.pid, number)

    def ask_to_end(self) -> bool:
        self._signal(signal.SIGTERM)
        return True

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def alive(self) -> bool:
        return any(map(_is_running, self._members))

    def close(self) -> None:
        self._members.clear()
