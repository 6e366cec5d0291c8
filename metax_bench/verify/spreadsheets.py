"""Whether the figures in a folder's spreadsheets are those of its summary, whichever release worded them."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.summary import Summary
from metax_bench.report.spreadsheets import (
    CSV_FILE,
    FIGURES,
    KEY,
    WORKBOOK_FILE,
    Cell,
    as_csv_text,
    own_sheets,
    sheets_of,
)
from metax_bench.verify.numbers import agrees

Rows = Iterable[Sequence[Any]]


def _read(path: Path) -> list[Rows]:
    if path.name == CSV_FILE:
        return [list(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))]
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True)
    return [list(sheet.iter_rows(values_only=True)) for sheet in book.worksheets]


def _statement(row: Sequence[Any]) -> list[Any]:
    padded = [*row, *[None] * FIGURES.stop]
    figures = (None if cell in (None, "") else float(cell) for cell in padded[FIGURES])
    return [*(as_csv_text(str(cell or "")) for cell in padded[KEY]), *figures]


def _first_wrong_row(found: list[Rows], expected: list[list[list[Cell]]]) -> int | None:
    for (_, *rows), own in zip(found, expected, strict=True):
        for number, (row, true) in enumerate(zip(rows, own, strict=True), start=2):
            if not agrees(_statement(row), _statement(true)):
                return number
    return None


def _first_wrong_own_row(found: list[Rows], expected: list[list[list[Cell]]], whole: bool) -> int | None:
    """Of a layout's own sheets. In another release's the words may differ, and there may be fewer columns."""
    for rows, own in zip(found, expected, strict=True):
        for number, (row, true) in enumerate(zip(rows, own, strict=True), start=1):
            padded, left = [*row, *[None] * (len(true) - len(row))], iter(true)
            figures = (cell for cell in row if isinstance(cell, int | float))
            in_order = all(any(agrees(figure, cell) for cell in left) for figure in figures)
            if not (agrees(padded, true) if whole else in_order and (number == 1 or row[0] == true[0])):
                return number
    return None


def spreadsheet_faults(folder: RunFolder, published: Summary, same_release: bool) -> Iterator[Fault]:
    present = [path for name, path in folder.files().items() if name in (CSV_FILE, WORKBOOK_FILE)]
    expected = sheets_of(folder, published) if present else []
    for path in present:
        own = [] if path.name == CSV_FILE else list(own_sheets(folder, published).values())
        try:
            first, *rest = _read(path)
            wrong = _first_wrong_row([first, *rest[len(own) :]], expected[:1] if path.name == CSV_FILE else expected)
            wrong = wrong or _first_wrong_own_row(rest[: len(own)], own, same_release)
        except ImportError:
            raise
        except Exception:  # a stranger's workbook can fail its reader in any way
            yield Fault(path.name, None, "It does not hold the summary's figures.", "其中的数字与摘要不符。")
        else:
            if wrong:
                yield Fault(path.name, wrong, "This row's figures are not the summary's.", "该行的数字与摘要不符。")
