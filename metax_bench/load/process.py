"""Readying the process to hold, or to accept, many streams at once."""

import contextlib
import gc
import os
import socket
import sys
from collections.abc import Iterator

from metax_bench.errors import SettingsError

SPARE_FILES = 128
WINDOWS_SOCKETS = 500  # what select() can watch there


def allow_streams(streams: int) -> None:
    """Raise the open-file limit as far as this many streams need, or explain why it cannot be."""
    if sys.platform == "win32":
        if streams > WINDOWS_SOCKETS:
            raise SettingsError(f"One process holds at most {WINDOWS_SOCKETS} streams on Windows. Ask for fewer.")
        return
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


def listen(port: int, backlog: int | None = None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=backlog)
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise SettingsError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None
