"""A child's tree on Windows: a job object, which the system ends when its one handle closes with our process."""

import ctypes
import struct
import subprocess
import sys
from ctypes.wintypes import HANDLE
from typing import Any, Self

assert sys.platform == "win32"

_SUSPENDED = 0x4  # until it is in the job, so that it starts nothing outside
APART: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | _SUSPENDED}

_CTRL_BREAK, _KILL_ON_CLOSE = 1, 0x2000
# The classes and layouts of JOBOBJECT_BASIC_ACCOUNTING_INFORMATION and JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
_ACCOUNTING, _ACTIVE_PROCESSES = 1, struct.Struct("40xI4x")
_LIMITS, _LIMIT_FLAGS = 9, struct.Struct("16xI124x" if ctypes.sizeof(HANDLE) == 8 else "16xI92x")

_kernel, _nt = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")
_kernel.CreateJobObjectW.restype = HANDLE


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Tree:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self._child, self._job = child, HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))

    @classmethod
    def of(cls, child: subprocess.Popen[bytes]) -> Self:
        tree, process = cls(child), HANDLE(int(child._handle))  # type: ignore[attr-defined]
        limits = _LIMIT_FLAGS.pack(_KILL_ON_CLOSE)
        _checked(_kernel.SetInformationJobObject(tree._job, _LIMITS, limits, len(limits)))
        _checked(_kernel.AssignProcessToJobObject(tree._job, process))
        _nt.NtResumeProcess(process)
        return tree

    def ask_to_end(self) -> bool:
        """Ctrl-Break is the only polite signal, and it needs a console and the group's leader."""
        return self._child.poll() is None and bool(_kernel.GenerateConsoleCtrlEvent(_CTRL_BREAK, self._child.pid))

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._job, 1)

    def alive(self) -> bool:
        counts = ctypes.create_string_buffer(_ACTIVE_PROCESSES.size)
        _checked(_kernel.QueryInformationJobObject(self._job, _ACCOUNTING, counts, len(counts), None))
        return bool(_ACTIVE_PROCESSES.unpack(counts.raw)[0])

    def close(self) -> None:
        _kernel.CloseHandle(self._job)
