"""A document as Markdown."""

import re
from urllib.parse import quote

from metax_bench.report.document import Bullets, Command, Document, Notice, Paragraph, Part, Picture, Table
from metax_bench.text import one_line, printable

_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_START = re.compile(r"^(\d*)((?<=\d)[.)](?=\s|$)|(?<!\d)[-+=](?=[\s=-]|$))")
_ADDRESS_WITH_MARKUP = re.compile(r"(?::(?=//)|(?<=www)\.)(?=\S*\\)", re.IGNORECASE)


def escape(text: str) -> str:
    """Text that stays text, in a paragraph or a table's cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text))
    # GitHub links a bare address, backslashes and all, which would free the markup that follows them.
    return _LIST_START.sub(r"\1\\\2", _ADDRESS_WITH_MARKUP.sub(r"\\\g<0>", escaped))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def part_markdown(part: Part, figures: str = "figures") -> str:
    match part:
        case Paragraph(text):
            return escape(text)
        case Notice(text):
            return f"> **{escape(text)}**"
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Picture(name, caption):
            return f"![{escape(name)}]({quote(f'{figures}/{name}.png')})\n\n{escape(caption)}"
        case Command(text):
            fence = "`" + max(["``", *re.findall("`+", text)], key=len)
            return f"{fence}sh\n{printable(text)}\n{fence}"
        case Table(caption, header, rows, labels, note):
            rule = ["---" if column < labels else "---:" for column in range(len(header))]
            head, *body = ([escape(cell) for cell in row] for row in (header, *rows))
            grid = "\n".join(map(_row, (head, rule, *body)))
            return "\n\n".join(filter(None, (f"**{escape(caption)}**", grid, escape(note))))


def to_markdown(document: Document, figures: str = "figures") -> str:
    """`figures` is the way from the Markdown file to the folder of PNGs."""
    blocks = [f"# {escape(document.title)}", *(part_markdown(part, figures) for part in document.lead)]
    for section in document.sections:
        blocks += [f"## {escape(section.title)}", *(part_markdown(part, figures) for part in section.parts)]
    return "\n\n".join(blocks) + "\n"
