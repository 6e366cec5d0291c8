"""A run's report in the reader's language. Its numbers are always those in the folder's summary."""

import contextlib
import tempfile
from functools import lru_cache
from pathlib import Path

from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Counts, Summary
from metax_bench.language import Language
from metax_bench.report.document import Document, Paragraph
from metax_bench.report.files import document_of
from metax_bench.report.layout import layout_for
from metax_bench.report.sentences import worded
from metax_bench.viewer.changes import Mark
from metax_bench.viewer.runs import ANALYSING, ListedRun
from metax_bench.viewer.words import Words


def _blank(plan: Plan) -> Summary:
    """A summary of nothing, with which a layout can give its title."""
    return Summary(
        run_id=plan.run_id,
        language=plan.language,
        status="partial",
        attribution=plan.target.attribution,
        counts=Counts(planned=0, made=0, failed=0, missing=0),
        provenance=plan.provenance,
        fingerprints={},
        flags=[],
        findings=[],
        gates=[],
        measurements=[],
    )


@lru_cache(maxsize=4096)
def headline(run: ListedRun, say: Language) -> tuple[str, list[str]]:
    """The report's title and the sentences of its result, as far as the run has them."""
    if not run.plan:
        return run.name, []
    with contextlib.suppress(Exception):  # layouts are plug-ins, and a stranger wrote their input
        layout = layout_for(run.plan, worded(run.plan, run.summary or _blank(run.plan), say))
        result = layout.result() if run.summary else ()
        return layout.title(), [part.text for part in result if isinstance(part, Paragraph)]
    names = Words(run.plan, say).of("suite", run.plan.provenance.suite), say(", ", "、").join(run.plan.models)
    return say(": ", "：").join(filter(None, names)), []


@lru_cache(maxsize=64)
def _summary(run: ListedRun, say: Language, _: Mark) -> Summary:
    from metax_bench.report.summary import stored_summary

    return stored_summary(run.folder, say)


def _in_language(run: ListedRun, say: Language) -> Summary:
    with ANALYSING if run.summary and run.summary.schema == 1 else contextlib.nullcontext():  # it is analysed again
        return _summary(run, say, run.marks())


def report_of(run: ListedRun, say: Language) -> Document:
    summary = _in_language(run, say)
    document = document_of(run.folder, summary)
    Words(run.plan, say).put_into(document.sections, summary.measurements)
    return document


@lru_cache(maxsize=8)
def _redrawn(run: ListedRun, say: Language, _: Mark) -> dict[str, bytes]:
    """A PNG holds its words in one language."""
    from metax_bench.analysis.evaluation import Evidence

    # If the evidence is damaged or a plug-in is absent, the figures stay in the run's own language.
    with contextlib.suppress(Exception), tempfile.TemporaryDirectory() as scratch:
        layout_for(run.folder.plan, _in_language(run, say)).draw(Evidence.load(run.folder, say), Path(scratch))
        return {path.stem: path.read_bytes() for path in Path(scratch).glob("*.png")}
    return {}


def figure_of(run: ListedRun, name: str, say: Language) -> bytes:
    assert run.summary
    redrawn = {}
    if run.summary.language is not say:
        with ANALYSING:
            redrawn = _redrawn(run, say, run.marks())
    return redrawn.get(name) or (run.folder.figures_dir / f"{name}.png").read_bytes()
