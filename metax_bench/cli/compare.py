"""`metax-bench compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from metax_bench.cli.parsing import invoke
from metax_bench.errors import SettingsError


def compare(
    *folders: Path,
    model: tuple[str, ...] = (),
    lang: Literal["en", "zh"] = "en",
    output: Path | None = None,
    json: bool = False,
) -> int:
    """Say whether runs are comparable, and how each differs from the first. Exit 1 if they are not comparable.

    Args:
        folders: Two or more runs' folders, the baseline first.
        model: Only this model; or, given once for each folder, one model against another.
        lang: The language.
        output: Also write the comparison to this Markdown file.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import print_json
    from metax_bench.compare import compare as compared, comparison_document
    from metax_bench.evidence.encoding import write_file
    from metax_bench.report.console import show
    from metax_bench.report.markdown import to_markdown

    if output and output.is_dir():
        raise SettingsError(f"--output is the folder {output}. Name a Markdown file.")
    comparison = compared(folders, lang, model)
    document = comparison_document(comparison)
    if output:
        write_file(output, to_markdown(comparison_document(comparison, most_changes=None)).encode())
    if json:
        print_json(comparison)
    else:
        result_and_doubts = document.sections[:-1]
        show([*document.lead, *(part for section in result_and_doubts for part in section.parts)])
    return 0 if comparison.comparable else 1


def main(arguments: Sequence[str]) -> int:
    return invoke(compare, "compare", arguments)
