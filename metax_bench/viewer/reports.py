"""A run's report in the reader's language. Its numbers are always those in the folder's summary."""

import contextlib
import dataclasses
import tempfile
from functools import lru_cache
from pathlib import Path

import msgspec

from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.document import Document, Paragraph
from metax_bench.report.files import document_of
from metax_bench.report.layout import layout_for
from metax_bench.viewer.runs import ANALYSING, ListedRun, Mark


@lru_cache(maxsize=1024)
def headline(run: ListedRun, say: Language) -> tuple[str, str]:
    """The report's title and its first sentence, as far as the run has them."""
    if not run.plan:
        return run.name, ""
    with contextlib.suppress(Exception):  # layouts are plug-ins, and a stranger wrote their input
        if run.summary:
            layout = layout_for(run.plan, msgspec.structs.replace(run.summary, language=say))
            return layout.title(), next((part.text for part in layout.result() if isinstance(part, Paragraph)), "")
    return run.plan.provenance.suite + say(": ", "：") + say(", ", "、").join(run.plan.models), ""


@dataclasses.dataclass
class _Translation:
    summary: Summary
    figures: dict[str, bytes] = dataclasses.field(default_factory=dict)


@lru_cache(maxsize=8)
def _translation(run: ListedRun, say: Language, _: Mark) -> _Translation:
    """Doubts, findings and figures are stored in one language, so they are made again from the evidence."""
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.report.summary import summarise
    from metax_bench.run.steps import evaluate

    assert run.plan and run.summary
    made = _Translation(msgspec.structs.replace(run.summary, language=say))
    # If the evidence is damaged or a plug-in is absent, these parts stay in the run's own language.
    with contextlib.suppress(Exception), tempfile.TemporaryDirectory() as scratch:
        evidence = Evidence.load(run.folder, say)
        fresh = summarise(evidence, evaluate(evidence))
        if _substance(fresh) == _substance(run.summary):
            made.summary.flags, made.summary.findings = fresh.flags, fresh.findings
            layout_for(run.plan, made.summary).draw(evidence, Path(scratch))
            made.figures = {path.stem: path.read_bytes() for path in Path(scratch).glob("*.png")}
    return made


def _substance(summary: Summary) -> object:
    return [flag.code for flag in summary.flags], [(finding.code, finding.verdict) for finding in summary.findings]


def _in_language(run: ListedRun, say: Language) -> _Translation:
    assert run.summary
    if run.summary.language is say:
        return _Translation(run.summary)
    with ANALYSING:
        return _translation(run, say, run.marks())


def report_of(run: ListedRun, say: Language) -> Document:
    return document_of(run.folder, _in_language(run, say).summary)


def figure_of(run: ListedRun, name: str, say: Language) -> bytes:
    return _in_language(run, say).figures.get(name) or (run.folder.figures_dir / f"{name}.png").read_bytes()
