"""Writing evidence: the daily log that processes share, and a run's own chained files."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Protocol, runtime_checkable

import msgspec
from filelock import lock_descriptor, unlock_descriptor

from metax_bench.config.settings import shown
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.chain import chain_end, chain_faults
from metax_bench.evidence.encoding import check_unsealed, sha256
from metax_bench.evidence.folder import RunFolder, drop_torn_lines
from metax_bench.evidence.notes import Note, NoteFile, logged_ids, take_unlogged
from metax_bench.evidence.paths import patiently
from metax_bench.evidence.record import Operation, Record, SavedReply

APPENDING = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Writer(Protocol):
    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        """Make a call's evidence durable, or raise EvidenceError."""


@runtime_checkable
class NotingWriter(Writer, Protocol):
    def note(self, note: Note) -> None:
        """Make it durable that a call is about to be sent, or raise EvidenceError."""


def _append(path: Path, line: bytes) -> None:
    """Add one whole line, or leave the file as it was. It is opened each time, as it may have been moved away."""
    file = os.open(path, APPENDING, 0o666)
    try:
        if size := os.lseek(file, 0, os.SEEK_END):
            os.lseek(file, size - 1, os.SEEK_SET)
            if os.read(file, 1) != b"\n":  # another process died in the middle of its line
                line = b"\n" + line
        try:
            rest = line + b"\n"
            while rest:
                rest = rest[os.write(file, rest) :]
        except OSError:
            os.ftruncate(file, size)
            raise
    finally:
        os.close(file)


def _cannot_write(where: Path, error: OSError) -> str:
    return f"Cannot write evidence in {shown(where)}: {error.strerror}. Free some space, or choose another folder."


@lru_cache(maxsize=4)
def _day_file(folder: Path, day: date) -> Path:
    return folder / f"metax-{day:%Y%m%d}.jsonl"


class DailyLog:
    """`metax-YYYYMMDD.jsonl`, which any number of processes may append to."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._lock_file = self.folder / ".lock"

    @property
    def path(self) -> Path:
        return _day_file(self.folder, datetime.now(UTC).date())

    def check(self) -> None:
        """Find out before a call, not after it, that it could not be logged."""
        check_unsealed(self.folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._locked():
                self.path.open("ab").close()
        except OSError as error:
            raise SettingsError(_cannot_write(self.folder, error) + " METAX_LOG_DIR names it.") from None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        lock = os.open(self._lock_file, APPENDING, 0o666)
        try:
            lock_descriptor(lock, poll_interval=0.001)
            try:
                yield
            finally:
                unlock_descriptor(lock)
        finally:
            os.close(lock)

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        self.append(msgspec.json.encode(record))

    def append(self, line: bytes) -> None:
        try:
            with self._locked():
                _append(self.path, line)
        except OSError as error:
            raise EvidenceError(_cannot_write(self.folder, error)) from None


class _Chain:
    def __init__(self, path: Path, folder: RunFolder) -> None:
        self.path, self._run_id = path, folder.plan.run_id
        self._seq, self._prev = chain_end(path, folder.plan_file)

    def link(self, entry: Record | Operation) -> bytes:
        entry.run_id, entry.seq, entry.prev = self._run_id, self._seq, self._prev
        line = msgspec.json.encode(entry)
        self._seq, self._prev = self._seq + 1, sha256(line)
        return line


class RunWriter:
    """A run's one writer. It carries on from whatever the folder already holds."""

    def __init__(self, folder: RunFolder, log: DailyLog | None) -> None:
        self._folder, self._log, self._lock = folder, log, threading.Lock()
        self._benchmark = folder.plan.fingerprints()["benchmark"][:16]
        self._fault: OSError | None = None
        self._notes: NoteFile | None = None
        self._unlogged: set[str] = set()
        self._has_workers = False
        drop_torn_lines(folder)
        if faults := chain_faults(folder):
            raise SettingsError(f"Cannot carry on in {folder}. {faults[0]} Restore it, or start a new run.")
        self._calls, self._operations = _Chain(folder.calls_file, folder), _Chain(folder.operations_file, folder)

    def _new_note_file(self) -> Path:
        self._folder.notes_dir.mkdir(exist_ok=True)
        (path := self._folder.notes_dir / os.urandom(8).hex()).touch()
        return path

    def note_file_for_worker(self) -> Path:
        """Where another process that sees this folder can keep its own notes."""
        self._has_workers = True
        return self._new_note_file()

    def note(self, note: Note) -> None:
        with self._lock:
            if not self._fault:
                try:
                    self._notes = self._notes or NoteFile(self._new_note_file())
                    self._notes.add(note)
                    return self._unlogged.add(note.id)
                except OSError as error:
                    self._fault = error
            raise EvidenceError(_cannot_write(self._folder.path, self._fault))

    def write(self, record: Record, reply: SavedReply | None = None) -> None:
        with self._lock:
            record.benchmark = self._benchmark
            line = self._calls.link(record)
            if reply:
                self._save(self._folder.replies_file, msgspec.json.encode(reply))
            self._save(self._calls.path, line)
            self._unlogged.discard(record.id)
            if self._log:
                self._log.append(line)

    def close(self) -> None:
        """Write no more, and log as lost what is still only noted. On a full disk, the notes stay for next time."""
        with self._lock:
            self._fault = self._fault or OSError(0, "The run has ended")
            if self._notes:
                self._notes.close()
        if not (self._unlogged or self._has_workers):
            shutil.rmtree(self._folder.notes_dir, ignore_errors=True)
        else:
            with contextlib.suppress(EvidenceError, SettingsError, OSError):
                log_lost_calls(self._folder, self._log)

    def write_operation(self, operation: Operation) -> None:
        with self._lock:
            self._save(self._operations.path, self._operations.link(operation))

    def _save(self, path: Path, line: bytes) -> None:
        if not self._fault:  # after one line is lost, a later one would break the chain
            try:
                return _append(path, line)
            except OSError as error:
                self._fault = error
        raise EvidenceError(_cannot_write(self._folder.path, self._fault))


def log_lost_calls(folder: RunFolder, log: DailyLog | None) -> None:
    """Give each noted call without a line its line, and remove the notes. If this is cut short, it can be done again."""
    if lost := take_unlogged(folder):
        if log:
            log.check()
        writer = RunWriter(folder, log)
        saved = logged_ids(folder.replies_file)
        for record, reply in map(Note.as_lost, lost):
            writer.write(record, None if record.id in saved else reply)
    patiently(shutil.rmtree, folder.notes_dir)
