"""A document in a terminal."""

import sys
from collections.abc import Iterable

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from metax_bench.report.document import Bullets, Command, Notice, Paragraph, Part, Picture, Table
from metax_bench.text import one_line

UNWRAPPED = 10_000


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _grid(table: Table) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, name in enumerate(table.header):
        figure = column >= table.labels
        widest = max(map(len, [*name.split(), *(row[column] for row in table.rows)]), default=0) if figure else None
        grid.add_column(_text(name), justify="right" if figure else "left", overflow="fold", min_width=widest)
    for row in table.rows:
        grid.add_row(*map(_text, row))
    return grid


def show(parts: Iterable[Part]) -> None:
    """Print to stdout. Only a terminal gets wrapped lines."""
    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED, highlight=False, force_jupyter=False)
    for part in parts:
        match part:
            case Paragraph(text) | Command(text):
                console.print(_text(text))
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
