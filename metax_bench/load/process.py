"""Readying the process to hold, or to accept, many streams at once."""

import contextlib
import gc
import os
import socket
import sys
from collections.abc import Iterator

from metax_bench.errors import SettingsError
from metax_bench.sockets import socket_failure

SPARE_FILES = 128
FIRST_FILE_TABLE = 64  # each time that Linux doubles it, a process with threads stalls for some 15 ms: do it beforehand
OBJECTS_A_STREAM = 200  # with the next call, which is built ahead, and room to spare
WINDOWS_SOCKETS = 500  # what select() can watch there


def allow_streams(streams: int) -> None:
    """Raise the open-file limit as far as this many streams need, or explain why it cannot be."""
    if sys.platform == "win32":
        if streams > WINDOWS_SOCKETS:
            raise SettingsError(f"One process holds at most {WINDOWS_SOCKETS} streams on Windows. Ask for fewer.")
        return
    import fcntl
    import resource

    needed = streams + SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < needed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except (ValueError, OSError):
            raise SettingsError(
                f"{streams:,} streams need {needed:,} open files, and the hard limit is {hard:,}. "
                f"Raise it (ulimit -Hn {needed}, as root), or ask for fewer."
            ) from None
    if streams > FIRST_FILE_TABLE // 2:
        with socket.socket() as any_file, contextlib.suppress(OSError):
            os.close(fcntl.fcntl(any_file, fcntl.F_DUPFD, needed - 1))


@contextlib.contextmanager
def short_collections() -> Iterator[None]:
    """Keep garbage collection from walking the imported libraries, which stalls the loop for tens of milliseconds."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(10_000, 10, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


@contextlib.contextmanager
def no_collections_for(streams: int) -> Iterator[None]:
    """Let this many streams fill up without a collection. A call leaves no cycles, so none should come after that."""
    first, *older = gc.get_threshold()
    gc.set_threshold(first + OBJECTS_A_STREAM * streams, *older)
    try:
        yield
    finally:
        gc.set_threshold(first, *older)


def listen(port: int, backlog: int | None = None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=backlog)
    except (OSError, OverflowError) as error:
        cause = socket_failure(error) if isinstance(error, OSError) else "No such port"
        raise SettingsError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None
