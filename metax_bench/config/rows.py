"""Users' tables (CSV, TSV, JSONL or a JSON list), read as people really save them."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from metax_bench.config.files import MAX_FILE_BYTES, read_text
from metax_bench.errors import SettingsError

SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers", ".et")
HEADER_WITHIN_ROWS = 30


class Row(NamedTuple):
    """`values` has the wanted columns under their own names, without empty cells. CSV cells stay text."""

    where: str  # such as "questions.csv, line 7", to begin an error with
    values: dict[str, Any]
    separator: str | None = None  # of a CSV file; ";" suggests that its numbers have decimal commas


def read_rows(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str] = ()) -> list[Row]:
    """The rows that are not empty. `columns` maps each wanted column to its other accepted names.

    Names match whatever their letter case and spacing. Other columns, and titles above the header, are ignored.
    """
    if path.suffix.lower() in WORKBOOKS:
        raise SettingsError(f'{path} is a workbook. Save its sheet as CSV (in Excel, "CSV UTF-8").')
    text = read_text(path)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return json_rows(str(path), text, columns, required)
    return _complete(str(path), _csv_rows(path, text, _names(columns)), columns, required)


def json_rows(name: str, text: str, columns: Mapping[str, Sequence[str]], required: Collection[str] = ()) -> list[Row]:
    """`read_rows`, for JSON that was read from elsewhere, such as an archive."""
    return _complete(name, _json_rows(name, text, _names(columns)), columns, required)


def _names(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {_plain(name): column for column, others in columns.items() for name in (column, *others)}


def _complete(name: str, rows: list[Row], columns: Mapping[str, Sequence[str]], required: Collection[str]) -> list[Row]:
    if not rows:
        raise SettingsError(f"{name} has no rows.")
    for row in rows:
        if missing := next((column for column in required if column not in row.values), None):
            raise SettingsError(f"{row.where} has no {' or '.join((missing, *columns[missing]))}.")
    return rows


def _plain(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


def _row(where: str, cells: Sequence[tuple[str, Any]], names: dict[str, str]) -> Row:
    found: dict[str, tuple[str, Any]] = {}
    for name, value in cells:
        column = names.get(_plain(name))
        filled = value is not None and (not isinstance(value, str) or value.strip())
        if column and filled and found.setdefault(column, (name, value))[1] != value:
            raise SettingsError(f"{where}: both {found[column][0]!r} and {name!r} give the {column}. Rename one.")
    return Row(where, {column: value for column, (_, value) in found.items()})


def _json_rows(path: str, text: str, names: dict[str, str]) -> list[Row]:
    whole = text.lstrip().startswith("[")
    parts = [(path, text)] if whole else [(f"{path}, line {n}", part) for n, part in enumerate(text.split("\n"), 1)]
    rows = []
    for where, part in parts:
        try:
            value = msgspec.json.decode(part) if part.strip() else {}
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{where}: {error}. Write one JSON object a line, or one list of them.") from None
        for place, entry in enumerate(value if whole else [value], 1):
            entry_where = f"{where}, entry {place}" if whole else where
            if not isinstance(entry, dict):
                raise SettingsError(f"{entry_where} is not a JSON object.")
            if entry:
                rows.append(_row(entry_where, list(entry.items()), names))
    return rows


def _csv_rows(path: Path, text: str, names: dict[str, str]) -> list[Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    headers = {separator: _header(text, separator, names) for separator in SEPARATORS}
    best = max(headers.values())
    if not best[0]:
        wanted = ", ".join(dict.fromkeys(names.values()))
        raise SettingsError(f"{path} has no header row that names any of these columns: {wanted}.")
    faults = []
    for separator in (separator for separator in SEPARATORS if headers[separator] == best):  # one column fits them all
        try:
            return _rows_under(path, text, separator, -best[1], names)
        except SettingsError as fault:
            faults.append(fault)
    raise faults[0]


def _header(text: str, separator: str, names: dict[str, str]) -> tuple[int, int]:
    """How many wanted columns the likeliest header names, and its place, negated so that earlier is greater."""
    rows = islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), HEADER_WITHIN_ROWS)
    scores = ((len({names.get(_plain(cell)) for cell in row} - {None}), -place) for place, row in enumerate(rows))
    return max(scores, default=(0, 0))


def _rows_under(path: Path, text: str, separator: str, place: int, names: dict[str, str]) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        header = next(islice(reader, place, None))
        named, line = max(place for place, name in enumerate(header, 1) if name.strip()), reader.line_num + 1
        for cells in reader:
            where, line = f"{path}, line {line}", reader.line_num + 1
            if len(cells) > len(header) and any(cell.strip() for cell in cells[named:]):
                raise SettingsError(f"{where} has more cells than the header. Quote text that holds {separator!r}.")
            if any(cell.strip() for cell in cells) and cells != header:
                rows.append(_row(where, list(zip(header, cells, strict=False)), names)._replace(separator=separator))
    except csv.Error as error:
        raise SettingsError(f"{path}, line {line} is not valid CSV: {error}. Check its quotation marks.") from None
    return rows
