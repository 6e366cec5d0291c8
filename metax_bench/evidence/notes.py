"""Notes of calls that are about to be sent, so that one whose process dies is still in the log."""

import contextlib
import os
from pathlib import Path
from typing import Any

import msgspec

from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.failures import LOST
from metax_bench.evidence.folder import RunFolder, read_lines, whole_lines
from metax_bench.evidence.paths import patiently
from metax_bench.evidence.record import Attribution, Record, SavedReply

_TAKEN = ".taken"


class Note(msgspec.Struct, array_like=True, kw_only=True, gc=False):
    """What is known of a call beforehand. The fields but `at` and `case` are those of its line."""

    id: str
    at: float = 0.0
    model: str
    endpoint: str
    attribution: Attribution
    proxy: str | None
    item: str | None
    attempt: int
    phase: str
    group: str | None
    target: str | None
    session: str | None
    turn: int | None
    worker: int | None = None
    most_cost: float | None
    timeout_s: float | None
    scored: bool | None
    case: dict[str, Any] | None

    def as_lost(self) -> tuple[Record, SavedReply | None]:
        known = msgspec.structs.asdict(self)
        sent, case = timestamp(known.pop("at")), known.pop("case")
        record = Record(**known, timestamp=sent, ok=False, error=LOST, error_kind="lost", settled=False)
        return record, None if case is None else SavedReply(id=self.id, content="", case=case)


class NoteFile:
    """One process's notes. A note costs one system call, and is with the system before its request is."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.open("r+b", buffering=0)
        self._file.seek(0, os.SEEK_END)

    def add(self, note: Note) -> None:
        rest = msgspec.json.encode(note) + b"\n"
        while rest:
            rest = rest[self._file.write(rest) :]

    def close(self) -> None:
        self._file.close()


class _Named(msgspec.Struct, gc=False):
    id: str


def logged_ids(path: Path) -> set[str]:
    return {line.id for line in read_lines(path, _Named)}


def take_unlogged(folder: RunFolder) -> list[Note]:
    """The notes without a line, oldest first. Each file is renamed first, which tells a worker that outlived its run."""
    notes, decode = {}, msgspec.json.Decoder(Note).decode
    taken = [patiently(path.replace, path.with_suffix(_TAKEN)) for path in sorted(folder.notes_dir.iterdir())]
    logged = logged_ids(folder.calls_file)
    for line in (line for path in taken for line in whole_lines(path)):
        with contextlib.suppress(ValueError):  # a note that was not written whole kept its call from being sent
            if (note := decode(line)).id not in logged:
                notes[note.id] = note
    return sorted(notes.values(), key=lambda note: note.at)
