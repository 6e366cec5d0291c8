"""`metax-bench report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from metax_bench.cli.parsing import invoke


def report(
    folder: Path,
    /,
    *,
    out: Path | None = None,
    lang: Literal["en", "zh"] | None = None,
    seal_partial: bool = False,
    json: bool = False,
) -> int:
    """Rebuild a run's report from its evidence, without a call.

    Args:
        folder: A run's folder. A sealed one is left as it is, and the report goes to a new folder.
        out: The new folder. Default: a new one under reports/.
        lang: The report's language. Default: the run's own.
        seal_partial: Seal an unfinished run as partial. It can then no longer be resumed.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import show_run
    from metax_bench.evidence.folder import RunFolder
    from metax_bench.run import analyse

    run = RunFolder.open(folder)
    return show_run(
        analyse(run.copy_evidence(out) if run.sealed or out else run, lang, seal_partial=seal_partial), json
    )


def main(arguments: Sequence[str]) -> int:
    return invoke(report, "report", arguments)
