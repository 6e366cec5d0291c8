"""What a report is made of. All text here is plain; each renderer escapes it for its own medium."""

import dataclasses

from metax_bench.language import Language


@dataclasses.dataclass
class Paragraph:
    text: str


@dataclasses.dataclass
class Notice:
    """Something that the reader must not miss."""

    text: str


@dataclasses.dataclass
class Bullets:
    items: list[str]


@dataclasses.dataclass
class Table:
    """The first `labels` columns hold words, and the others figures."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    note: str = ""


@dataclasses.dataclass
class Picture:
    name: str  # of a PNG in figures/, without the ending
    caption: str


@dataclasses.dataclass
class Command:
    """A command of our own, never a user's text."""

    text: str


Part = Paragraph | Notice | Bullets | Table | Picture | Command


@dataclasses.dataclass
class Section:
    title: str
    parts: list[Part]


@dataclasses.dataclass
class Document:
    title: str
    language: Language
    lead: list[Part]
    sections: list[Section]  # the result, then the reasons for doubt, then the rest
