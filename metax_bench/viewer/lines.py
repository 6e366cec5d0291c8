"""A run's calls, items or operations: indexed once, then filtered, sorted and read a page at a time."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec

from metax_bench.evidence.folder import RunFolder, whole_lines
from metax_bench.viewer.runs import Mark, mark

KINDS = ("items", "calls", "operations")
FACETS = ("status", "target", "model", "group", "phase")
WORDS = ("item", "status", "target", "model", "group", "phase", "expected", "answer")
FIGURES = ("ttft_ms", "total_ms", "prompt_tokens", "completion_tokens")
MOST_SCORES = 8
DEEPEST_FIELD = 4


class Row(msgspec.Struct, gc=False):
    """What a table needs of a line. The rest stays on disk, from `offset` on."""

    number: int = 0
    offset: int = 0
    id: str | None = None
    call_id: str | None = None
    ok: bool | None = None
    error: str | None = None
    error_kind: str | None = None
    item: str | int | None = None
    status: str | None = None
    model: str | None = None
    target: str | None = None
    group: str | None = None
    phase: str | None = None
    expected: Any = None
    answer: Any = None
    ttft_ms: float | None = None
    total_ms: float | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    scores: dict[str, float | bool | None] | None = None

    def value(self, column: str) -> Any:
        if column.startswith("scores."):
            return (self.scores or {}).get(column.removeprefix("scores."))
        return getattr(self, column)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def _whole(line: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(line, type=dict[str, Any])
    except (ValueError, RecursionError):
        return {"line": line.decode(errors="backslashreplace")}


def _holds(values: Iterable[object], sought: str) -> bool:
    return any(value and sought in as_text(value).casefold() for value in values)


class Index:
    """One JSONL file. A line that cannot be read is a row like the others, with the status "damaged"."""

    def __init__(self, path: Path) -> None:
        self.path, self.rows = path, list[Row]()
        decode, offset = msgspec.json.Decoder(Row).decode, 0
        for number, line in enumerate(whole_lines(path), start=1):
            try:
                row = decode(line)
            except (ValueError, RecursionError):
                row = Row(status="damaged")
            if row.status is None and row.ok is not None:
                row.status = "ok" if row.ok else row.error_kind or "failed"
            row.number, row.offset, offset = number, offset, offset + len(line) + 1
            self.rows.append(row)

    @cached_property
    def by_id(self) -> dict[str | None, Row]:
        return {row.id: row for row in self.rows if row.id}

    @cached_property
    def items(self) -> set[tuple[str | None, str | int]]:
        return {(row.model, row.item) for row in self.rows if row.item is not None}

    @cached_property
    def columns(self) -> list[str]:
        """Those that hold anything. A group or phase that never varies is left to the details."""
        scores = dict.fromkeys(f"scores.{name}" for row in self.rows for name in row.scores or ())

        def telling(column: str) -> bool:
            dull = self.rows[0].value(column) if column in ("group", "phase") else None
            return any(row.value(column) != dull for row in self.rows)

        return [column for column in (*WORDS, *list(scores)[:MOST_SCORES], *FIGURES) if self.rows and telling(column)]

    def read(self, row: Row | None) -> dict[str, Any]:
        if row is None:
            return {}
        with self.path.open("rb") as file:
            file.seek(row.offset)
            return _whole(file.readline())


@lru_cache(maxsize=6)
def _index(path: Path, _: Mark) -> Index:
    return Index(path)


def index(path: Path) -> Index:
    return _index(path, mark(path))


def file_of(folder: RunFolder, kind: str) -> Path:
    return {"items": folder.items_file, "calls": folder.calls_file, "operations": folder.operations_file}[kind]


def _replies_with(folder: RunFolder, sought: str) -> Iterator[str]:
    for reply in map(_whole, whole_lines(folder.replies_file)):
        case = reply.get("case")
        texts = reply.get("content"), reply.get("reasoning"), *(case.values() if isinstance(case, dict) else ())
        if _holds(texts, sought):
            yield as_text(reply.get("id"))


def select(folder: RunFolder, lines: Index, query: Mapping[str, Any]) -> list[Row]:
    """The rows that match the query's `item` and its words `q`, in the order that `sort` names."""
    rows = lines.rows
    if item := query.get("item"):
        rows = [row for row in rows if str(row.item) == item]
    if sought := query.get("q", "").strip().casefold():
        replied = set(_replies_with(folder, sought))
        rows = [
            row
            for row in rows
            if (row.call_id or row.id) in replied or _holds([row.id, row.error, *map(row.value, WORDS)], sought)
        ]
    order = query.get("sort", "")
    if (column := order.removeprefix("-")) in lines.columns and column not in WORDS:
        sign = -1 if order.startswith("-") else 1
        rows = sorted(rows, key=lambda row: (row.value(column) is None, sign * (row.value(column) or 0)))
    return rows


@dataclasses.dataclass
class Details:
    """A whole line, its saved reply, and for an item its call and the other kinds of line that name it."""

    line: dict[str, str]
    reply: dict[str, Any]
    call: dict[str, str]
    related: list[str]


def _flat(value: object, way: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Fields such as `usage.total_tokens`, without the empty ones."""
    if isinstance(value, list) and any(isinstance(part, dict) for part in value):
        value = dict(enumerate(value))
    if isinstance(value, dict) and len(way) < DEEPEST_FIELD:
        for name, part in value.items():
            yield from _flat(part, (*way, str(name)))
    elif value not in (None, "", []):
        yield ".".join(way), as_text(value)


def details(folder: RunFolder, kind: str, rows: Iterable[Row]) -> Iterator[Details]:
    own, replies = index(file_of(folder, kind)), index(folder.replies_file)
    others = {other: index(file_of(folder, other)) for other in KINDS if other != kind == "items"}
    for row in rows:
        reply = replies.read(replies.by_id.get(row.call_id or row.id))
        line = dict(_flat(own.read(row)))
        case = {
            name: text for name, text in _flat(reply.get("case"), ("case",)) if name.removeprefix("case.") not in line
        }
        call = others["calls"].read(others["calls"].by_id.get(row.call_id)) if others else {}
        related = [other for other, lines in others.items() if (row.model, row.item) in lines.items]
        yield Details(line | case, reply, dict(_flat(call)), related)
