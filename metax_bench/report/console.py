"""A document in a terminal."""

import sys
from collections.abc import Iterable

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from metax_bench.report.document import Bullets, Command, Notice, Paragraph, Part, Picture, Table
from metax_bench.text import one_line, printable, width

UNWRAPPED = 10_000
NARROWEST_LABEL = 10
PLAIN_SIGNS = str.maketrans({"†": "*", "–": "-", "≤": "<=", "≥": ">=", "→": "->", "…": "...", "“": '"', "”": '"'})


def _encodable(text: str) -> str:
    """What the locale lacks is spelt out before the columns are measured."""
    encoding = sys.stdout.encoding or "utf-8"
    if not "†".encode(encoding, "ignore"):  # as in GBK and ASCII
        text = text.translate(PLAIN_SIGNS)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _text(text: str, style: str = "") -> Text:
    return Text(_encodable(one_line(text)), style)


def _grid(table: Table) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    header, *rows = ([_text(cell) for cell in row] for row in (table.header, *table.rows))
    for column, name in enumerate(header):
        figure = column >= table.labels
        widest = max(map(width, [*name.plain.split(), *(row[column].plain for row in rows)]), default=0)
        least = widest if figure else min(widest, NARROWEST_LABEL)
        grid.add_column(name, justify="right" if figure else "left", overflow="fold", min_width=least)
    for row in rows:
        grid.add_row(*row)
    return grid


def show(parts: Iterable[Part]) -> None:
    """Print to stdout. Only a terminal gets wrapped lines."""
    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED, highlight=False, force_jupyter=False)
    for part in parts:
        match part:
            case Paragraph(text):
                console.print(_text(text))
            case Command(text):
                console.print(Text(_encodable(printable(text))), soft_wrap=True)
            case Notice(text):
                console.print(_text(text, "bold red"))
            case Bullets(items):
                console.print(*(_text(f"- {item}") for item in items), sep="\n")
            case Table():
                console.print(Text(), _text(part.caption, "bold"), sep="\n")
                console.print(_grid(part), crop=False)
                console.print(_text(part.note, "dim"), end="\n\n" if part.note else "\n")
            case Picture():
                pass
