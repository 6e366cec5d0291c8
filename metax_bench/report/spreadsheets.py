"""A run's measurements as `results.csv` and `results.xlsx`. Text stays text: no cell is ever a formula."""

import csv
import io
import re
from collections.abc import Iterator

from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.attribution import grade_name
from metax_bench.report.layout import layout_for
from metax_bench.report.sentences import Sentences
from metax_bench.text import one_line, printable, width

CSV_FILE, WORKBOOK_FILE = "results.csv", "results.xlsx"
_COLUMNS = (
    ("Target", "目标", 12),
    ("Model", "模型", 24),
    ("Group", "分组", 30),
    ("Name", "名称", 40),
    ("Value", "数值", 12),
    ("95% interval, from", "95% 区间下限", 18),
    ("95% interval, to", "95% 区间上限", 18),
    ("n", "n", 8),
    ("Unit", "单位", 12),
    ("Meaning", "含义", 44),
    ("Attribution", "归属", 12),
)
KEY, FIGURES = slice(0, 4), slice(4, 8)

Cell = str | float | None


def rows_of(plan: Plan, summary: Summary, say: Language) -> Iterator[list[Cell]]:
    sentences, meanings = Sentences.of(plan, say), dict[tuple[str, str], str]()
    for each in summary.measurements:
        if (each.name, each.unit) not in meanings:
            meanings[each.name, each.unit] = sentences.measurement(each.name, each.unit)
        key = (
            one_line(text or "").replace("\ufffe", "").replace("\uffff", "")
            for text in (each.target, each.model, each.group, each.name)
        )
        meaning, grade = meanings[each.name, each.unit], grade_name(summary.attribution_of(each.qualified_model), say)
        words = one_line(each.unit), one_line(meaning) if meaning != each.name else "", grade
        yield [*key, each.value, *(each.ci or (None, None)), each.n, *words]


def as_csv_text(cell: Cell) -> Cell:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@\t\r") else cell


def _csv(header: list[Cell], rows: list[list[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *(map(as_csv_text, row) for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Chinese


def _workbook(sheets: dict[str, list[list[Cell]]], standard: list[Cell]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    book.properties.creator = "metax-bench"
    for title, (header, *rows) in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "E2" if header == standard else "B2"
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(header))}{len(rows) + 1}"
        fitted = (min(60, 4 + max(width(str(cell)) for cell in column)) for column in zip(header, *rows, strict=True))
        for place, room in enumerate([room for *_, room in _COLUMNS] if header == standard else fitted, start=1):
            sheet.column_dimensions[get_column_letter(place)].width = room

        def text(words: str, sheet: object = sheet, font: Font | None = None) -> object:
            cell = WriteOnlyCell(sheet, words)  # type: ignore[arg-type]
            cell.data_type = "s"
            if font:
                cell.font = font
            return cell

        sheet.append([text(str(name), font=Font(bold=True)) for name in header])
        for row in rows:
            sheet.append(
                [
                    text(cell) if isinstance(cell, str) and cell[:1] in ("=", "#") else cell if cell != "" else None
                    for cell in row
                ]
            )
    book.save(content := io.BytesIO())
    return content.getvalue()


def sheets_of(folder: RunFolder, summary: Summary) -> list[list[list[Cell]]]:
    """The run's own rows, and then those of each sealed run inside it."""
    inside = ((run.plan, run.summary) for run in folder.runs().values() if run.sealed)
    return [list(rows_of(plan, each, summary.language)) for plan, each in ((folder.plan, summary), *inside)]


def own_sheets(folder: RunFolder, summary: Summary) -> dict[str, list[list[Cell]]]:
    """Those that a layout adds after the first, with their headers."""

    def storable(cell: Cell) -> Cell:
        return re.sub("[\ufffe\uffff\r]", "", printable(cell)) or None if isinstance(cell, str) else cell

    sheets = layout_for(folder.plan, summary).sheets()
    return {title: [list(map(storable, row)) for row in rows] for title, rows in sheets.items()}


def spreadsheet_files(folder: RunFolder, summary: Summary) -> dict[str, bytes]:
    say, (results, *inside) = summary.language, sheets_of(folder, summary)
    header: list[Cell] = [say(english, chinese) for english, chinese, _ in _COLUMNS]
    names = [name for name, run in folder.runs().items() if run.sealed]
    runs = {f"{n} {name}": [header, *rows] for n, (name, rows) in enumerate(zip(names, inside, strict=True), start=1)}
    sheets = {say("Results", "结果"): [header, *results]}
    for place, (title, rows) in enumerate((own_sheets(folder, summary) | runs).items(), start=1):
        short = re.sub(r"[^\w .-]", "", title)[:31]
        sheets[f"{short[:26]} {place}" if short in sheets else short] = rows
    return {CSV_FILE: _csv(header, results), WORKBOOK_FILE: _workbook(sheets, header)}
