"""What an open run's evaluator makes of it so far: the results and items that its folder does not yet have."""

import contextlib
import dataclasses
import threading
import time
import weakref

from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.document import Part, Picture, Section
from metax_bench.report.layout import layout_for
from metax_bench.report.sentences import worded
from metax_bench.viewer.changes import Mark, stamp
from metax_bench.viewer.progress import Progress
from metax_bench.viewer.runs import ListedRun
from metax_bench.viewer.words import Words

REST = 20  # An evaluator reads the whole log, so while a run is going it rests this many times as long as it works.
PENDING = "pending"  # the status of a reply that awaits its judge, or the run of its code


@dataclasses.dataclass(eq=False)
class Draft:
    summary: Summary | None = None
    items: bytes = b""  # as in items.jsonl
    of: Mark = ()
    cost_s: float = 0.0
    fresh_until: float = 0.0


_DRAFTS = weakref.WeakKeyDictionary[ListedRun, Draft]()
_DRAFTING = threading.Lock()  # its own, so that a long verification holds up no page that is being watched


def _evaluated(run: ListedRun) -> tuple[Summary, bytes]:
    from metax_bench.analysis.evaluation import Evidence, evaluate
    from metax_bench.report.summary import derived_files, summarise

    evidence = Evidence.load(run.folder)
    evaluation, calls = evaluate(evidence), evidence.calls
    judged = {each.get("call_id") for item in evaluation.items for each in (item, *item.get("samples", ()))}
    scored = calls[calls.scored.eq(True) & calls.settled & (calls.phase == "measure") & ~calls.id.isin(judged)]
    evaluation.items += (
        {"model": model, "item": item, "status": PENDING, "call_id": call_id}
        for model, item, call_id in zip(scored.model, scored["item"], scored.id, strict=True)
        if "expected" in evidence.replies[call_id].case
    )
    summary = summarise(evidence, evaluation)
    return summary, derived_files(run.folder, summary, evaluation).get(run.folder.items_file.name, b"")


def may_have_items(run: ListedRun) -> bool:
    return not run.is_study and (run.folder.replies_file.exists() or run.folder.operations_file.exists())


def draft_of(run: ListedRun, progress: Progress) -> Draft:
    """While a run only times calls, its log is left to the tally."""
    folder = run.folder
    if not progress.made or (progress.going and not may_have_items(run)):
        return Draft()
    with _DRAFTING:
        last, of = _DRAFTS.get(run, Draft()), (stamp(folder.calls_file), stamp(folder.operations_file))
        if of == last.of or (progress.going and time.monotonic() < last.fresh_until):
            return last
        draft, began = dataclasses.replace(last, of=of), time.thread_time()
        with contextlib.suppress(Exception):  # a plug-in may be absent, or not expect half a run
            draft.summary, draft.items = _evaluated(run)
        draft.cost_s = time.thread_time() - began
        # The first also pays for imports, so the lesser of two costs counts.
        draft.fresh_until = time.monotonic() + REST * min(draft.cost_s, last.cost_s)
        _DRAFTS[run] = draft
        return draft


def result_so_far(run: ListedRun, draft: Draft, say: Language) -> list[Part]:
    if not (run.plan and draft.summary and any(each.value is not None for each in draft.summary.measurements)):
        return []
    with contextlib.suppress(Exception):
        result = layout_for(run.plan, worded(run.plan, draft.summary, say)).result()
        section = Section("", [part for part in result if not isinstance(part, Picture)])
        Words(run.plan, say).put_into([section], draft.summary.measurements)
        return section.parts
    return []
