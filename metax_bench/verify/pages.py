"""Holding a folder's pages against those that this release makes of the same numbers."""

import dataclasses
import os
import re
from collections.abc import Collection, Iterator
from html.parser import HTMLParser
from itertools import zip_longest

from metax_bench.evidence.flags import Fault
from metax_bench.report.additions import is_authors
from metax_bench.report.document import Document, Table
from metax_bench.text import one_line

EXCERPT = 50  # characters on each side of the first difference
_FIGURE = re.compile(r"(?:[<>≤≥]\s*|(?<!\w)[-−+])?\.?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?%?")


def first_difference(name: str, published: bytes, recomputed: bytes) -> Fault | None:
    pairs = zip_longest(published.splitlines(keepends=True), recomputed.splitlines(keepends=True), fillvalue=b"")
    for number, pair in enumerate(pairs, start=1):
        if pair[0] != pair[1]:
            lines = [line.decode(errors="replace").strip() for line in pair]
            place = len(os.path.commonprefix(lines))  # noqa: RUF071
            says, gives = (line[max(0, place - EXCERPT) : place + EXCERPT] for line in lines)
            english = f"It says “{says}”, where the evidence gives “{gives}”."
            return Fault(name, number, english, f"此处写的是“{says}”，而证据给出的是“{gives}”。")
    return None


def figures(text: str) -> list[str]:
    return [re.sub(r"[\s,]", "", figure) for figure in _FIGURE.findall(text)]


@dataclasses.dataclass
class PageTable:
    """A table as a reader sees it. `caption` is the last text before it, and the first row is its header."""

    caption: str
    rows: list[list[str]] = dataclasses.field(default_factory=list)


class _TableReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[PageTable] = []
        self._before, self._in_cell = "", False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "table":
            self.tables.append(PageTable(one_line(self._before)))
        elif tag == "tr" and self.tables:
            self.tables[-1].rows.append([])
        elif tag in ("td", "th") and self.tables and self.tables[-1].rows:
            self.tables[-1].rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag: str) -> None:
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data: str) -> None:
        if self._in_cell and (rows := self.tables[-1].rows) and rows[-1]:
            rows[-1][-1] += data
        elif data.strip():
            self._before = data


def page_tables(name: str, page: bytes) -> list[PageTable]:
    from markdown_it import MarkdownIt  # only another release's pages are read, so sealing need not load it

    text, reader = page.decode(errors="replace"), _TableReader()
    reader.feed(MarkdownIt().enable("table").render(text) if name.endswith(".md") else text)
    return [PageTable(t.caption, [[one_line(cell) for cell in row] for row in t.rows]) for t in reader.tables if t.rows]


def _of_one_file(table: PageTable, own: Table) -> bool:
    return table.caption.startswith(one_line(own.caption).rpartition(".csv")[0] + ".csv")


class TableCheck:
    """Whether another release's tables hold this one's figures, each in its place.

    Any words may differ, and this release may have further tables, rows and columns. Rows keep their order, and so do
    the columns that it calls otherwise. `names` are data, such as the models, and stay with their figures. A cell of
    words may hold the figures of today's cell, or `quotable` ones.
    """

    def __init__(self, document: Document, names: Collection[str], quotable: Collection[str]) -> None:
        self._tables = [part for section in document.sections for part in section.parts if isinstance(part, Table)]
        self._names, self._quotable = set(map(one_line, names)), set(quotable)

    def misfits(self, tables: list[PageTable]) -> Iterator[list[str]]:
        """For each table that fits none of today's, the row at which the nearest fit ends."""
        for place, table in enumerate(tables):
            _, *rows = table.rows
            # An author's table vouches only for itself, under its file's name, and never for the result.
            kin = (own for own in self._tables if not is_authors(own) or (place and _of_one_file(table, own)))
            fitted = max((self._rows_that_fit(table, own) for own in kin), default=0)
            if fitted < len(rows) and any(figures(cell) for row in rows for cell in row):
                yield rows[fitted]

    def unknown(self, row: list[str]) -> list[str]:
        """The row's figures that stand nowhere in today's tables."""
        known = {
            figure
            for table in self._tables
            for cells in table.rows
            for cell in cells
            for figure in figures(one_line(cell))
        }
        return [figure for cell in row for figure in figures(cell) if figure not in known | self._quotable]

    def _rows_that_fit(self, table: PageTable, own: Table) -> int:
        header, *rows = table.rows
        opening = one_line(own.caption)  # a model's own table begins with its name
        named = (
            name
            for name in self._names
            if opening.startswith(name) and re.match(r"$|[:：（]| \(", opening[len(name) :])
        )
        if any(name not in table.caption for name in named):
            return 0
        own_header, own_rows = list(map(one_line, own.header)), iter(own.rows)
        same = {
            i: own_header.index(title)
            for i, title in enumerate(header)
            if header.count(title) == own_header.count(title) == 1
        }
        for count, row in enumerate(rows):
            if not any(self._row_fits(row, list(map(one_line, cells)), same, own.labels) for cells in own_rows):
                return count
        return len(rows)

    def _row_fits(self, row: list[str], own: list[str], same: dict[int, int], labels: int) -> bool:
        def fits(cell: str, column: int) -> bool:
            if column >= labels:
                return figures(cell) == figures(own[column])
            if own[column] in self._names:
                return own[column] in cell and figures(cell) == figures(own[column])
            return {*figures(cell)} <= {*figures(own[column]), *self._quotable}

        others = (column for column in range(len(own)) if column not in same.values())
        return all(
            fits(cell, same[place]) if place in same else any(fits(cell, column) for column in others)
            for place, cell in enumerate(row)
        )
