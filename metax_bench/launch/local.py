"""A command on this machine."""

import contextlib
import sys

import httpx2
import psutil

from metax_bench.evidence.flags import Flag
from metax_bench.launch import strays
from metax_bench.launch.commands import MARKER, arguments_for
from metax_bench.launch.way import Way, exit_cause


class Local(Way):
    def start(self) -> httpx2.URL:
        url = self.take_port()
        assert url
        self.check_port_free(url)
        command = arguments_for(self.section.command)
        grace_s = self.section.grace_s
        # On Windows nothing can leave the job object.
        cleanup = [] if sys.platform == "win32" else [sys.executable, "-P", strays.__file__, MARKER, str(grace_s)]
        self._child = self.child(command, grace_s=grace_s, cleanup=cleanup, env=self.environment())
        return url

    def ended(self) -> Flag | None:
        return None if (code := self._child.poll()) is None else exit_cause(code)

    def _is_ours(self, pid: int | None) -> bool:
        with contextlib.suppress(psutil.Error):
            if pid:
                process = psutil.Process(pid)
                family = (each.pid for each in (process, *process.parents()))
                return self._child.pid in family or process.environ().get(MARKER) == self.id
        return False

    def _listeners(self) -> set[int | None]:
        """None stands for a process that we may not look into."""
        with contextlib.suppress(psutil.AccessDenied):
            return {
                c.pid for c in psutil.net_connections("tcp") if c.status == "LISTEN" and c.laddr[1:] == (self.port,)
            }
        found: set[int | None] = set()
        for process in psutil.process_iter():  # macOS shows each user only their own
            with contextlib.suppress(psutil.Error):
                ports = (c.laddr.port for c in process.net_connections("tcp") if c.status == "LISTEN")
                found |= {process.pid} if self.port in ports else set()
        return found or {None}

    def holds_port(self) -> bool:
        return self.delegates or all(map(self._is_ours, self._listeners() - {0}))  # 0: the system names no owner
