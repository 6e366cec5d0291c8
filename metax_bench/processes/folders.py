"""A temporary folder that goes away even if we are killed."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# It tries again, since Windows frees a child's files only some time after our death.
_REMOVE = """
import os, sys
sys.stdin.buffer.read()
import shutil, time
for _ in range(20):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.5)
"""


@functools.cache
def last_pipe() -> tuple[int, int]:
    """Its reader sees the end when we have died, and so have the watchers that clean up after our children."""
    return os.pipe()


@contextlib.contextmanager
def temporary_folder(prefix: str = "metax-", inside: Path | None = None) -> Iterator[Path]:
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with (
        contextlib.ExitStack() as afterwards,
        tempfile.TemporaryDirectory(prefix=prefix, dir=inside, ignore_cleanup_errors=True) as name,
    ):
        remover = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _REMOVE, name],
            stdin=last_pipe()[0],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=flags,
        )
        afterwards.callback(remover.wait)
        afterwards.callback(remover.kill)
        yield Path(name)
