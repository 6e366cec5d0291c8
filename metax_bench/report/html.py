"""A document as one self-contained HTML file."""

import base64
from functools import cache
from pathlib import Path

import jinja2

from metax_bench.report.document import Document
from metax_bench.text import printable, width


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("metax_bench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["width"] = width
    return environment


def to_html(document: Document, figures: Path) -> str:
    def source(name: str) -> str:
        return "data:image/png;base64," + base64.b64encode((figures / f"{name}.png").read_bytes()).decode()

    return printable(templates().get_template("report.html").render(document=document, source=source))
