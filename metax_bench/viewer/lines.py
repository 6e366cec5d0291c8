"""A run's calls, items or operations: indexed once, then filtered, sorted and read a page at a time."""

import io
import threading
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from metax_bench.report.explanation import Line
from metax_bench.viewer.changes import Mark, Tail, mark

KINDS = ("items", "calls", "operations")
FACETS = ("target", "model", "group", "phase")
WORDS = ("item", "status", "target", "model", "group", "phase", "expected", "answer", "reason")
FIGURES = ("ttft_ms", "total_ms", "prompt_tokens", "completion_tokens")
MOST_SCORES = 8
OWN = "own_"  # before the name of a column that a suite adds


class Row(msgspec.Struct, gc=False):
    """What a table needs of a line. The rest stays on disk, from `offset` on."""

    number: int = 0
    offset: int = 0
    id: str | None = None
    call_id: str | None = None
    judge_call_id: str | None = None
    ok: bool | None = None
    error: str | None = None
    error_kind: str | None = None
    item: str | int | None = None
    status: str | None = None
    model: str | None = None
    target: str | None = None
    group: str | None = None
    phase: str | None = None
    session: str | None = None
    expected: Any = None
    answer: Any = None
    reason: Any = None
    ttft_ms: float | None = None
    total_ms: float | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    scores: dict[str, float | bool | None] | None = None
    samples: Any = None
    repeats: Any = None

    def value(self, column: str) -> Any:
        if column.startswith("scores."):
            return (self.scores or {}).get(column.removeprefix("scores."))
        return getattr(self, column)

    @property
    def succeeded(self) -> bool | None:
        """By an item's first score. None if it is neither 0 nor 1."""
        verdicts: dict[float | None, bool] = {0: False, 1: True}
        return verdicts.get(next(iter(self.scores.values()))) if self.scores else self.ok

    @property
    def tries(self) -> list[Line]:
        """An item's samples or repeats, each with a status of its own."""
        tries = self.samples or self.repeats
        return (
            [each for each in tries if isinstance(each, dict) and "status" in each] if isinstance(tries, list) else []
        )

    @property
    def statuses(self) -> str | tuple[str, ...] | None:
        """A filter finds an item by any of its tries."""
        if not ((self.samples or self.repeats) and (tries := self.tries)):
            return self.status
        return tuple(dict.fromkeys(str(each["status"]) for each in tries))

    @property
    def call_ids(self) -> list[Any]:
        return [self.call_id or self.id, self.judge_call_id, *(as_text(each.get("call_id")) for each in self.tries)]


@cache
def _decoder(own_columns: tuple[str, ...]) -> "msgspec.json.Decoder[Row]":
    fields: list[Any] = [(OWN + name, Any, msgspec.field(default=None, name=name)) for name in own_columns]
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, bases=(Row,), gc=False))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def whole(line: bytes) -> Line:
    try:
        return msgspec.json.decode(line, type=Line)
    except (ValueError, RecursionError):
        return {"line": line.decode(errors="backslashreplace")}


def holds(values: Iterable[object], sought: str) -> bool:
    return any(value and sought in as_text(value).casefold() for value in values)


class Index:
    """A JSONL file, or such bytes. A line that cannot be read is a row like the others, with the status "damaged"."""

    def __init__(self, source: Path | bytes, own_columns: tuple[str, ...] = ()) -> None:
        own_columns = tuple(name for name in own_columns if name not in Row.__struct_fields__)
        self._source, self._decode = source, _decoder(own_columns).decode
        self._own = [OWN + name for name in own_columns]
        self.rows: list[Row] = []
        self.by_id: dict[object, Row] = {}
        self.by_item: dict[object, list[Row]] = {}
        self.by_session: dict[object, list[Row]] = {}
        self._scores: dict[str, None] = {}
        self._filled: set[str] = set()
        self._varied: set[str] = set()

    def add(self, lines: Iterable[tuple[int, bytes]]) -> "Index":
        new, known = [], len(self.rows)
        for number, (offset, line) in enumerate(lines, start=known + 1):
            try:
                row = self._decode(line)
            except (ValueError, RecursionError):
                row = self._decode(b'{"status": "damaged"}')
            if row.status is None and row.ok is not None:
                row.status = "ok" if row.ok else row.error_kind or "failed"
            row.number, row.offset = number, offset
            self.by_id[row.id] = row
            self.by_item.setdefault(row.item, []).append(row)
            if row.session:
                self.by_session.setdefault(row.session, []).append(row)
            new.append(row)
        self.by_id.pop(None, None)
        self.rows = rows = self.rows + new  # a page that is being made keeps the list that it has
        self._scores = self._scores | {f"scores.{name}": None for row in new for name in row.scores or ()}
        for column in (*WORDS, *self._own, *FIGURES):
            value = attrgetter(column)
            if column not in self._filled and any(value(row) is not None for row in new):
                self._filled.add(column)
            if column in FACETS and column not in self._varied and any(value(row) != value(rows[0]) for row in new):
                self._varied.add(column)
        return self

    @property
    def columns(self) -> list[str]:
        """Those that hold anything. A model, group or the like that never varies is left to the details."""
        telling = (self._filled - set(FACETS)) | self._varied | self._scores.keys()
        return [
            column for column in (*WORDS, *self._own, *list(self._scores)[:MOST_SCORES], *FIGURES) if column in telling
        ]

    def read(self, row: Row | None) -> Line:
        if row is None:
            return {}
        with self._source.open("rb") if isinstance(self._source, Path) else io.BytesIO(self._source) as file:
            file.seek(row.offset)
            return whole(file.readline())


class _Following:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._tail, self._index = Tail(path), Index(path)

    def index(self) -> Index:
        with self._lock:
            if not self._tail.continues():
                self._tail, self._index = Tail(self._path), Index(self._path)
            return self._index.add(self._tail.gained())


_following = lru_cache(maxsize=6)(_Following)


def growing_index(path: Path) -> Index:
    """Of a log that may still be written to. Only its new lines are read."""
    return _following(path).index()


@lru_cache(maxsize=8)
def _finished_index(path: Path, own_columns: tuple[str, ...], _: Mark) -> Index:
    return Index(path, own_columns).add(Tail(path).gained())


def finished_index(path: Path, own_columns: tuple[str, ...] = ()) -> Index:
    return _finished_index(path, own_columns, mark(path))


@lru_cache(maxsize=2)
def index_of_bytes(content: bytes, own_columns: tuple[str, ...]) -> Index:
    file = io.BytesIO(content)
    return Index(content, own_columns).add((file.tell() - len(line), line) for line in file)


def in_order(rows: list[Row], columns: list[str], query: Mapping[str, Any]) -> list[Row]:
    """By the figure that the query's `sort` names. What was not observed comes last."""
    order = query.get("sort", "")
    if (column := order.removeprefix("-")) not in columns or column in WORDS:
        return rows
    sign = -1 if order.startswith("-") else 1

    def place(row: Row) -> tuple[bool, float]:
        return (False, sign * value) if isinstance(value := row.value(column), int | float) else (True, 0)

    return sorted(rows, key=place)
