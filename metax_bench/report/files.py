"""Writing a run's report into its folder."""

import os
from pathlib import Path

from metax_bench.evidence.choices import read_choices
from metax_bench.evidence.encoding import write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.summary import Summary
from metax_bench.report.compose import compose
from metax_bench.report.document import Document, Part
from metax_bench.report.html import to_html
from metax_bench.report.markdown import part_markdown, to_markdown


def document_of(folder: RunFolder, summary: Summary) -> Document:
    files = folder.files()
    extras = {name: files[name] for name in folder.extra_names()}
    return compose(folder.plan, summary, folder.figure_names(), extras, read_choices(folder))


def report_files(folder: RunFolder, summary: Summary) -> dict[str, bytes]:
    """The pages that follow from a summary and the folder's figures, by name."""
    document = document_of(folder, summary)
    return {
        folder.markdown_file.name: to_markdown(document).encode(),
        folder.html_file.name: to_html(document, folder.figures_dir).encode(),
    }


def opening(folder: RunFolder, summary: Summary) -> list[Part]:
    """The report's result and doubts."""
    document = compose(folder.plan, summary, chosen=read_choices(folder))
    result, doubts = document.sections[:2]
    return [*document.lead, *result.parts, *doubts.parts]


def opening_markdown(folder: RunFolder, summary: Summary) -> str:
    """The report's result and doubts, for showing in a notebook."""
    return "\n\n".join(map(part_markdown, opening(folder, summary)))


def write_files(folder: RunFolder, files: dict[str, bytes]) -> None:
    folder.check_open()
    for name, content in files.items():
        write_file(folder.path / name, content)


def write_markdown_copy(folder: RunFolder, summary: Summary, path: Path) -> None:
    """The report somewhere else, with figure links that work from there."""
    same_drive = path.resolve().drive == folder.path.resolve().drive
    way = os.path.relpath(folder.figures_dir.resolve(), path.resolve().parent) if same_drive else folder.figures_dir
    write_file(path, to_markdown(document_of(folder, summary), Path(way).as_posix()).encode())
