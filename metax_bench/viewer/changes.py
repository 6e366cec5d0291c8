"""Noticing that a file has changed, and reading only what a log has gained."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from metax_bench.evidence.encoding import file_sha256, is_torn

Mark = tuple[object, ...]


def stamp(path: Path) -> Mark:
    """What changes when a file does, without reading it. Empty if there is no such file."""
    try:
        found = path.lstat()
    except OSError:
        return ()
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def is_plain(path: Path) -> bool:
    """Whether a file is there, and is no link or device."""
    try:
        return stat.S_ISREG(path.lstat().st_mode)
    except OSError:
        return False


def mark(path: Path) -> Mark:
    """A stamp that also changes if a file's size and date are put back."""
    try:
        # Windows does not report the time of the last change, which no program can set.
        return (*stamp(path), file_sha256(path)) if os.name == "nt" and is_plain(path) else stamp(path)
    except OSError:
        return ()


class Tail:
    """Follows a log that is only ever appended to."""

    def __init__(self, path: Path) -> None:
        self.path, self._last_at, self._last = path, 0, b""

    def continues(self) -> bool:
        """Whether the last line read is still in its place. In a chain, that line names all before it."""
        if not (self._last and is_plain(self.path)):
            return not self._last
        with self.path.open("rb") as file:
            file.seek(self._last_at)
            return file.read(len(self._last)) == self._last

    def gained(self) -> Iterator[tuple[int, bytes]]:
        """Each new line, after its offset. One that is still being written waits."""
        if is_plain(self.path):
            with self.path.open("rb") as file:
                offset = file.seek(self._last_at + len(self._last.removesuffix(b"\n")) + 1 if self._last else 0)
                for line in file:
                    whole = line.endswith(b"\n")
                    if whole or not is_torn(line):
                        self._last_at, self._last = offset, line
                        yield offset, line
                    if not whole:
                        return
                    offset += len(line)
