"""What an author added to a run's folder. It is sealed and shown as theirs, and nothing in it is recomputed."""

import contextlib
import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from metax_bench.language import Language
from metax_bench.report.document import Bullets, Paragraph, Part, Picture, Table

LABEL, NOTES, MEASUREMENTS = "extra/label.txt", "extra/notes.txt", "extra/measurements.csv"
MOST_BYTES = 64_000  # a larger file is only named
MOST_ROWS = 50


def short_text(path: Path | None) -> str:
    """Empty unless it is a small file of UTF-8 text."""
    with contextlib.suppress(OSError, UnicodeError):
        if path and path.is_file() and not path.is_symlink() and path.stat().st_size <= MOST_BYTES:
            return path.read_text("utf-8-sig").strip()
    return ""


def quoted(text: str) -> list[Part]:
    return [Paragraph(f"“{paragraph.strip()}”") for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]


def is_authors(table: Table) -> bool:
    """Its caption begins with its file's name, in any release and language."""
    return table.caption.startswith("extra/")


def _content(name: str, path: Path, say: Language) -> Iterator[Part]:
    if not (name.endswith((".txt", ".md", ".csv")) and name != LABEL and (text := short_text(path))):
        return
    if not name.endswith(".csv"):
        yield Paragraph(name + say(", in the author's words:", "，作者原文："))
        yield from quoted(text)
        return
    with contextlib.suppress(csv.Error):
        header, *rows = filter(None, csv.reader(io.StringIO(text)))
        if rows and all(len(row) == len(header) for row in rows):
            note = say(
                f"The first {MOST_ROWS} of {len(rows):,} rows.", f"共 {len(rows):,} 行，此处为前 {MOST_ROWS} 行。"
            )
            caption = name + say(": the author's table, unchecked", "：作者的表格，未经核验")
            yield Table(caption, header, rows[:MOST_ROWS], labels=0, note=note if len(rows) > MOST_ROWS else "")


def additions(figures: Collection[str], extras: Mapping[str, Path], say: Language) -> list[Part]:
    """Short texts and tables are shown, and every file is named."""
    if not (figures or extras):
        return []
    notice = say(
        "The author added these. They are sealed, but nothing in them is recomputed or checked.",
        "以下内容由作者添加。它们已被封存，但未经重算或核验。",
    )
    pictures = [Picture(name, say(f"The author's figure “{name}”", f"作者的图“{name}”")) for name in figures]
    shown = {name: list(_content(name, path, say)) for name, path in extras.items()}
    others = [name for name, parts in shown.items() if not parts]
    return [
        Paragraph(notice),
        *(part for parts in shown.values() for part in parts),
        *pictures,
        *([Bullets(others)] if others else []),
    ]
