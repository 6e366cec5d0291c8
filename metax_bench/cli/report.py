"""`metax-bench report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from metax_bench.cli.parsing import invoke
from metax_bench.errors import SettingsError


def report(
    evidence: list[Path],
    /,
    *,
    out: Path | None = None,
    lang: Literal["en", "zh"] | None = None,
    seal_partial: bool = False,
    timestamp: str | None = None,
    json: bool = False,
) -> int:
    """Rebuild a report from a run's evidence, or from bare logs, without a call.

    Args:
        evidence: A run's folder, or JSONL logs. An unfinished run is reported in place; all else in a new folder.
        out: The new folder. Default: a new one under reports/.
        lang: The report's language. Default: the run's own.
        seal_partial: Seal an unfinished run as partial. It can then no longer be resumed.
        timestamp: The URL of an RFC 3161 authority, to stamp the seal's time.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import show_run
    from metax_bench.evidence.folder import RunFolder
    from metax_bench.run.reopen import is_run, reopen
    from metax_bench.run.reporting import analyse

    if (seal_partial or timestamp) and not all(map(is_run, evidence)):
        raise SettingsError("A bare log has no plan, and is never sealed. Leave out --seal-partial and --timestamp.")
    folder = RunFolder(evidence[0])
    if len(evidence) > 1 or not is_run(folder.path) or folder.sealed or out:
        folder = reopen(evidence, out)
    return show_run(analyse(folder, lang, seal_partial=seal_partial, timestamp=timestamp), json)


def main(arguments: Sequence[str]) -> int:
    return invoke(report, "report", arguments)
