"""Counts and recent figures of an open run. Each line of its logs is read once."""

import dataclasses
import statistics
import threading
from collections import deque
from datetime import datetime

import msgspec

from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.record import qualified
from metax_bench.viewer.changes import Tail

RECENT = 50  # lines of a block, for its medians
PACED_OVER = 2000  # lines of the run, for its pace

Key = tuple[str, str, str, str | None]  # of a block: kind, model, phase and group


class Entry(msgspec.Struct, gc=False):
    """What is counted of a call or an operation."""

    timestamp: datetime
    model: str
    ok: bool
    target: str | None = None
    phase: str = "measure"
    group: str | None = None
    attempt: int = 1
    settled: bool = True
    error: str | None = None
    error_kind: str | None = None
    ttft_ms: float | None = None
    total_ms: float | None = None
    completion_tokens: int | None = None
    detail: dict[str, object] = {}


@dataclasses.dataclass
class BlockTally:
    """Of a `whole` block, only its latest attempt."""

    attempt: int
    began: float
    settled: int = 0
    failed: int = 0
    recent: deque[Entry] = dataclasses.field(default_factory=lambda: deque(maxlen=RECENT))

    def median(self, figure: str) -> float | None:
        values = [value for entry in self.recent if entry.ok and (value := getattr(entry, figure)) is not None]
        return statistics.median(values) if values else None


class Tally:
    """Hold `lock` from `catch_up` until its figures are read."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self.lock = folder, threading.Lock()
        self._whole = {(block.model, block.group) for block in folder.plan.work if block.whole}
        self._begin()

    def _begin(self) -> None:
        self._tails = {"call": Tail(self._folder.calls_file), "operation": Tail(self._folder.operations_file)}
        self.blocks: dict[Key, BlockTally] = {}
        self.settled_at = deque[tuple[float, Key]](maxlen=PACED_OVER)
        self.made = self.failed = 0
        self.ended = 0.0  # when the latest line did, in seconds since 1970
        self.latest: Key | None = None
        self.last_failure: tuple[str, Entry] | None = None  # after its kind

    def catch_up(self) -> None:
        if not all(tail.continues() for tail in self._tails.values()):
            self._begin()
        decode = msgspec.json.Decoder(Entry).decode
        for kind, tail in self._tails.items():
            for _, line in tail.gained():
                try:
                    self._count(kind, decode(line))
                except (ValueError, RecursionError):
                    continue  # its tab lists it as damaged

    def _count(self, kind: str, entry: Entry) -> None:
        model, began = qualified(entry.model, entry.target), entry.timestamp.timestamp()
        block = self.blocks.get(key := (kind, model, entry.phase, entry.group))
        if not block or (entry.attempt > block.attempt and (model, entry.group) in self._whole):
            block = self.blocks[key] = BlockTally(entry.attempt, began)
        block.recent.append(entry)
        self.made += 1
        if entry.settled:
            block.settled += 1
            self.settled_at.append((began, key))
        if not entry.ok and entry.error_kind != "cancelled":
            block.failed, self.failed, self.last_failure = block.failed + 1, self.failed + 1, (kind, entry)
        if (ended := began + (entry.total_ms or 0) / 1e3) >= self.ended:
            self.ended, self.latest = ended, key
