"""Users' tables (CSV, TSV, Excel workbooks, JSONL or a JSON list), read as people really save them."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from metax_bench.config.files import MAX_FILE_BYTES, read_bytes, read_saved_text
from metax_bench.errors import SettingsError

SEPARATORS = ",;\t|"
JSON_FILES = (".json", ".jsonl", ".ndjson")
WORKBOOKS, OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers", ".et")
TABLES = (".csv", ".tsv", *JSON_FILES, *WORKBOOKS, *OTHER_WORKBOOKS)
HEADER_WITHIN_ROWS = 30
LONGEST_NAME = 100
MAY_BE_BLANK = ("stop",)  # a line break is the commonest stop sequence
COLUMNS_NAMED = 12  # in an error
TOTALS = ("total", "totals", "grandtotal", "合计", "总计", "汇总")


class Row(NamedTuple):
    """`values` has the wanted columns under their own names, without empty cells. A sheet's cells are text."""

    where: str  # such as "questions.csv, line 7", to begin an error with
    values: dict[str, Any]
    separator: str | None = None  # of a CSV file; ";" suggests that its numbers have decimal commas
    others: tuple[str, ...] = ()  # the names of the other columns in which it has something


def read_rows(path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str] = ()) -> list[Row]:
    """The rows that are not empty. `columns` maps each wanted column to its other accepted names.

    Names match whatever their letter case and spacing. Titles above the header are ignored.
    """
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise SettingsError(f"{path} is a workbook of a kind that cannot be read. Save it as .xlsx or CSV.")
    if path.suffix.lower() in WORKBOOKS:
        return _complete(str(path), _refusing_totals(_workbook_rows(path, _names(columns))), columns, required)
    text = read_saved_text(path)
    if path.suffix.lower() in JSON_FILES or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return json_rows(str(path), text, columns, required)
    return _complete(str(path), _refusing_totals(_csv_rows(path, text, _names(columns))), columns, required)


def json_rows(name: str, text: str, columns: Mapping[str, Sequence[str]], required: Collection[str] = ()) -> list[Row]:
    """`read_rows`, for JSON that was read from elsewhere, such as an archive."""
    return _complete(name, _json_rows(name, text, _names(columns)), columns, required)


def spelt_alike(rows: list[Row], column: str) -> list[Row]:
    """Labels that differ only in letter case, width or spacing are one, spelt as where it first occurs."""
    first: dict[str, str] = {}

    def respelt(label: str) -> str:
        return first.setdefault(" ".join(unicodedata.normalize("NFKC", label).casefold().split()), label)

    return [
        row._replace(values=row.values | {column: respelt(label)})
        if isinstance(label := row.values.get(column), str)
        else row
        for row in rows
    ]


def _refusing_totals(rows: list[Row]) -> list[Row]:
    """A sheet's last row of sums would be sent as one more prompt."""
    if len(rows) > 1:
        words = [cell for cell in rows[-1].values.values() if not re.fullmatch(r"[-\d.,\s]+", cell)]
        if len(rows[-1].values) > 1 and len(words) == 1 and plain_name(words[0]).rstrip(":：") in TOTALS:
            raise SettingsError(f"{rows[-1].where} looks like a row of totals. Remove it.")
    return rows


def _names(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {plain_name(name): column for column, others in columns.items() for name in (column, *others)}


def _complete(name: str, rows: list[Row], columns: Mapping[str, Sequence[str]], required: Collection[str]) -> list[Row]:
    if not rows:
        raise SettingsError(f"{name} has no rows.")
    for row in rows:
        if missing := next((column for column in required if column not in row.values), None):
            raise SettingsError(f"{row.where} has no {' or '.join((missing, *columns[missing]))}.")
    return rows


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]+", "", name).casefold()


def _row(where: str, cells: Sequence[tuple[str, Any]], names: dict[str, str]) -> Row:
    found: dict[str, tuple[str, Any]] = {}
    others = []
    for name, value in cells:
        column = names.get(plain_name(name))
        filled = value is not None and (
            not isinstance(value, str) or value.strip() or (value and column in MAY_BE_BLANK)
        )
        if filled and not column:
            others.append(name.strip())
        elif column and filled and found.setdefault(column, (name, value))[1] != value:
            raise SettingsError(f"{where}: both {found[column][0]!r} and {name!r} give the {column}. Rename one.")
    return Row(where, {column: value for column, (_, value) in found.items()}, others=tuple(others))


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
                body = entry.pop("body") if isinstance(entry.get("body"), dict) else {}  # a line of OpenAI's batches
                rows.append(_row(entry_where, [*entry.items(), *body.items()], names))
    return rows


def _csv_rows(path: Path, text: str, names: dict[str, str]) -> list[Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    headers = {
        separator: _header(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), names)
        for separator in SEPARATORS
    }
    best = max(headers.values())
    if not best[0]:
        raise _no_header(path, names)
    faults = []
    for separator in (separator for separator in SEPARATORS if headers[separator] == best):  # one column fits them all
        try:
            return _rows_under(path, text, separator, -best[1], names)
        except SettingsError as fault:
            faults.append(fault)
    raise faults[0]


def _no_header(path: Path, names: dict[str, str]) -> SettingsError:
    wanted = ", ".join(islice(dict.fromkeys(names.values()), COLUMNS_NAMED))
    return SettingsError(f"{path} has no header row that names a column such as: {wanted}.")


def _header(table: Iterable[Sequence[str]], names: dict[str, str]) -> tuple[int, int]:
    """How many wanted columns the likeliest header names, and its place, negated so that earlier is greater.

    Names of one letter do not count, since a row of data may well hold A, B and C.
    """
    rows = enumerate(islice(table, HEADER_WITHIN_ROWS))
    scores = (
        (len({names.get(plain_name(cell)) for cell in row if 1 < len(cell.strip()) < LONGEST_NAME} - {None}), -place)
        for place, row in rows
    )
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
            if any(cell.strip() for cell in cells) and cells not in (header, ["```"]):  # the end of a pasted code block
                rows.append(_row(where, list(zip(header, cells, strict=False)), names)._replace(separator=separator))
    except csv.Error as error:
        raise SettingsError(f"{path}, line {line} is not valid CSV: {error}. Check its quotation marks.") from None
    return rows


def _workbook_rows(path: Path, names: dict[str, str]) -> list[Row]:
    """The rows of every sheet that has a header. Beside a real table, one matching word does not make a header."""
    sheets = _sheets(path)
    headers = {title: _header(table, names) for title, table in sheets.items()}
    if not (best := max((named for named, _ in headers.values()), default=0)):
        raise _no_header(path, names)
    rows = []
    for title, (named, place) in headers.items():
        header, *table = sheets[title][-place:] if named >= min(best, 2) else [[]]
        for number, cells in enumerate(table, 2 - place):
            if any(cell.strip() for cell in cells) and cells != header:
                pairs = list(zip_longest(header, cells, fillvalue=""))
                rows.append(_row(f"{path}, sheet {title}, row {number}", pairs, names))
    return rows


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and other parts that hold no data
            book = openpyxl.load_workbook(content, data_only=True)
    except Exception:  # a damaged workbook fails in any of its parsers
        raise SettingsError(f"{path} is not a workbook, or is damaged or has a password. Save it again.") from None
    shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    return {sheet.title: [list(map(_cell_text, row)) for row in sheet.iter_rows()] for sheet in shown}


def _cell_text(cell: Any) -> str:
    """What was typed, where Excel keeps something else: 50% as 0.5, 007 as 7, or a day as its midnight."""
    value, form = cell.value, cell.number_format
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if form.endswith("%"):
            return f"{value * 100:.15g}%"
        return f"{value:.15g}".zfill(len(form) if set(form) == {"0"} else 0)  # Excel shows 15 digits
    if isinstance(value, datetime) and "h" not in form.lower():
        return value.date().isoformat()
    return "" if value is None else str(value)
