"""The last three steps, all offline: evaluate, report and seal."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.seal import seal
from metax_bench.evidence.summary import Summary
from metax_bench.text import quoted

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evaluation, Evidence


@dataclasses.dataclass
class Run:
    """A run that has been reported. `seal_sha256` is None while it stays open for resuming."""

    folder: RunFolder
    summary: Summary
    seal_sha256: str | None


def write_report(folder: RunFolder, summary: Summary, evaluation: "Evaluation") -> None:
    """Write the summary, the items and the pages, with whichever figures the folder holds."""
    from metax_bench.report.files import report_files, write_files
    from metax_bench.report.spreadsheets import spreadsheet_files
    from metax_bench.report.summary import derived_files

    write_files(folder, derived_files(folder, summary, evaluation) | report_files(folder, summary))
    write_files(folder, spreadsheet_files(folder, summary))


def analyse(
    folder: RunFolder,
    language: str | None = None,
    output: Path | None = None,
    seal_partial: bool = False,
    timestamp: str | None = None,
    drawn: Mapping[str, bytes] | None = None,
) -> Run:
    """Evaluate and report an open run, and seal it if it is finished. PNGs `drawn` elsewhere go in by their names."""
    from metax_bench.analysis.evaluation import Evidence, evaluate
    from metax_bench.report.files import write_markdown_copy
    from metax_bench.report.layout import layout_for
    from metax_bench.report.summary import summarise

    with folder.exclusive():
        evidence = Evidence.load(folder, language, write_parquet=True)
        evaluation = evaluate(evidence)
        summary = summarise(evidence, evaluation)
        layout, drawn = layout_for(folder.plan, summary), drawn or {}
        if not drawn or layout.captions().keys() - drawn.keys():
            layout.draw(evidence, folder.figures_dir)
        for name, content in drawn.items():
            write_file(folder.figure_file(name), content)
        with contextlib.suppress(OSError):
            folder.extra_dir.rmdir()  # if it is empty
        write_report(folder, summary, evaluation)
        if output:
            write_markdown_copy(folder, summary, output)
        return Run(folder, summary, _conclude(folder, seal_partial, timestamp, evidence))


def conclude(folder: RunFolder, seal_partial: bool = False, timestamp: str | None = None) -> str | None:
    """Seal a reported run, and return the digest to publish. An unfinished run stays open; a bare log has no seal."""
    return _conclude(folder, seal_partial, timestamp, None)


def _conclude(folder: RunFolder, seal_partial: bool, timestamp: str | None, loaded: "Evidence | None") -> str | None:
    from metax_bench.verify.audit import faults_if_sealed

    if not (folder.plan.work and (folder.summary.finished or seal_partial)):
        return None
    folder.check_open()
    if faults := faults_if_sealed(folder, loaded):
        raise EvidenceError(
            f"{folder} would not verify, so it stays unsealed. {faults[0]} "
            f"To report on its evidence afresh: metax-bench report {quoted(folder)}"
        )
    return seal(folder, timestamp)
