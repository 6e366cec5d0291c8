"""A watcher that outlives us. It reads a pipe that only we hold, which the system closes however we die."""

import json
import os
import subprocess
import sys

from metax_bench.processes.folders import last_pipe

ORDER = "METAX_LIFELINE"  # a variable, since the order may hold secrets and all can read a command line
_HEIR = [sys.executable, "-P", "-m", "metax_bench.processes"]
# A waiting shell costs a millisecond. Python starts only if we die.
_WAIT = 'read -r pid || exit; read -r _; exec "$@" "$pid"'


class Lifeline:
    def __init__(self, grace_s: float, cleanup: object) -> None:
        self._watcher: subprocess.Popen[bytes] | None = None
        if sys.platform == "win32":
            if not cleanup:  # the job object ends the tree
                return
            command, flags = _HEIR, subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            command, flags = ["/bin/sh", "-c", _WAIT, "metax-bench-lifeline", *_HEIR], 0
        self._watcher = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, ORDER: json.dumps([grace_s, cleanup])},
            pass_fds=() if sys.platform == "win32" else last_pipe()[1:],  # a cleanup may need its temporary folder
            start_new_session=True,
            creationflags=flags,
        )

    def tie(self, pid: int) -> None:
        if self._watcher and self._watcher.stdin:
            self._watcher.stdin.write(b"%d\n" % pid)

    def close(self) -> None:
        """Let the watcher act as if we had died."""
        if self._watcher and self._watcher.stdin:
            self._watcher.stdin.close()

    def dismiss(self) -> None:
        if self._watcher:
            self._watcher.kill()
            self._watcher.wait()
        self.close()
