"""What a launched server prints: kept in a file without its secrets, with its end at hand."""

import collections
import contextlib
import os
import re
import sys
import threading
import time
from typing import IO

from metax_bench.client.targets import redact
from metax_bench.config import settings
from metax_bench.launch.secrets import without_home, without_secrets
from metax_bench.text import printable

LAST_LINES, LONGEST_LINE, CHUNK = 25, 400, 1 << 16
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TUNNEL = re.compile(r"channel \d+: open failed: .*")


def tell(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # the terminal may be gone
        print(printable(text), file=sys.stderr, flush=True)


def mark(launch_id: str) -> str:
    """What begins a line of our own helpers, among the server's."""
    return f"{launch_id}>"


class ServerLog:
    def __init__(self, launch_id: str, secrets: list[str]) -> None:
        self.path = settings.log_dir() / "servers" / f"{launch_id}.log"
        self.marks: dict[str, str] = {}  # what our helpers have said, by its first word
        self._mark, self._secrets = mark(launch_id), secrets
        self._last = collections.deque[str](maxlen=LAST_LINES)
        self._reader: threading.Thread | None = None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o600)

    def follow(self, pipe: IO[bytes]) -> None:
        self._reader = threading.Thread(target=self._read, args=[os.dup(pipe.fileno())], daemon=True)
        self._reader.start()

    def _read(self, descriptor: int) -> None:
        rest = b""
        with open(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(CHUNK):
                *lines, rest = re.split(rb"[\r\n]", rest + chunk)
                if len(rest) > 16 * CHUNK:
                    lines, rest = [*lines, rest], b""
                self.add(b"\n".join(lines))
                if len(chunk) < 1024:
                    time.sleep(0.02)  # so that a talkative server seldom takes the interpreter from timed calls
        self.add(rest)

    def add(self, output: bytes) -> None:
        lines = []
        for line in _COLOURS.sub("", output.decode(errors="replace")).splitlines():
            own, marked, said = line.partition(self._mark)
            if marked:
                word, _, rest = said.partition(" ")
                self.marks[word] = rest
            if found := _TUNNEL.search(own):  # ssh's own words, for each try to reach a server that is still loading
                own = own[: found.start()]
                self.marks |= {"forbidden": ""} if "prohibited" in found[0] else {}
            if own.strip():
                lines.append(redact(own, self._secrets))
        self._last.extend(lines)
        with (
            contextlib.suppress(OSError),
            self.path.open("a", encoding="utf-8") as file,
        ):  # a full disk must not block it
            file.writelines(f"{line}\n" for line in lines)

    def settle(self) -> None:
        """Wait for the last words of a program that has ended."""
        if self._reader:
            self._reader.join(0.5)

    def end(self) -> str:
        """The last lines, fit to publish."""
        return printable("\n".join(without_home(without_secrets(line[:LONGEST_LINE])) for line in list(self._last)))
