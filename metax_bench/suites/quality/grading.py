"""From a scored run's saved replies to a verdict on each item: the lines of items.jsonl."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from metax_bench import plugins
from metax_bench.analysis.refusals import cap_refused
from metax_bench.analysis.scores import Score, without_reasoning
from metax_bench.errors import EvidenceError
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Record, SavedReply
from metax_bench.suites.quality.cases import UNSCORED, Case, read_cases

if TYPE_CHECKING:
    import pandas as pd

    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.suites.quality.suite import Scored

Line = dict[str, Any]

LONGEST_ANSWER = 200
_OUT_OF_ROOM = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")


@dataclasses.dataclass
class Answer:
    """An item's last attempt. If it is `lost`, as "failed", "truncated" or "unscored", it has no text to read."""

    model: str
    item: str
    call_id: str
    case: Case
    text: str
    lost: str | None
    tool_calls: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    error: str = ""  # of a call that failed

    def line(self, name: str, score: Score, others: dict[str, float] | None = None) -> Line:
        status = self.lost or ("unparsed" if score.value is None else "correct" if score.value == 1 else "wrong")
        return {
            "model": self.model,
            "item": self.item,
            "group": self.case.get("group"),
            "status": status,
            "scores": {} if status == UNSCORED else {name: float(score.value or 0), **(others or {})},
            "call_id": self.call_id,
            "expected": self.case["expected"],
            "answer": score.answer and score.answer[:LONGEST_ANSWER],
        }


def cap_of(plan: Plan, reply: SavedReply) -> int:
    return int(reply.case.get("max_tokens", plan.settings["max_tokens"]))


def truncated(plan: Plan, reply: SavedReply, finish: object, tokens: float | None, reasoning: float | None) -> bool:
    """Whether a reply was cut off. Some servers say "stop" at the cap, and some leave reasoning out of the cap."""
    cap = cap_of(plan, reply)
    return str(finish).lower() in _OUT_OF_ROOM or (tokens is not None and tokens in (cap, cap + (reasoning or 0)))


def whole_replies(folder: RunFolder) -> Iterator[tuple[str, str, SavedReply]]:
    """Model, item and reply of each answered call that was not cut off, in the order of the log."""
    plan, replies = folder.plan, {reply.id: reply for reply in read_lines(folder.replies_file, SavedReply)}
    for call in read_lines(folder.calls_file, Record):
        reply = replies.get(call.id) if call.phase == "measure" and call.ok else None
        if reply and not truncated(plan, reply, call.finish_reason, call.completion_tokens, call.reasoning_tokens):
            yield call.qualified_model, call.item or "", reply


def settled(evidence: "Evidence", calls: "pd.DataFrame", asked: str, cases: dict[str, Case]) -> dict[Any, Answer]:
    """By the column `asked` and the item."""
    found, answering = {}, set(calls[asked][calls.ok])
    columns = (calls[name].tolist() for name in (asked, "item", "id", "ok", "error", "finish_reason"))
    counts = (calls[name].fillna(0).tolist() for name in ("completion_tokens", "reasoning_tokens"))
    for model, item, call_id, ok, error, *ending in zip(*columns, *counts, strict=True):
        reply, case = evidence.replies.get(call_id), cases.get(item)
        if not (reply and case and reply.case.get("expected") == case["expected"]):
            raise EvidenceError(
                f"{evidence.folder}: replies.jsonl lacks call {call_id}, or expects another answer.",
                f"replies.jsonl 缺少调用 {call_id} 的回复，或其预期答案不符。",
            )
        answer = found[model, item] = Answer(model, item, call_id, case, "", None)
        if not ok:  # a server that refuses the cap, or every call, objects to our settings and not to this item
            ours = model not in answering or cap_refused(str(error), cap_of(evidence.plan, reply))
            answer.lost, answer.error = UNSCORED if ours else "failed", str(error)
        elif truncated(evidence.plan, reply, *ending):
            answer.lost = "truncated"
        else:
            answer.text, answer.tool_calls = without_reasoning(reply.content), reply.tool_calls
    return found


def answers(evidence: "Evidence") -> list[Answer]:
    """Each settled item, in the order in which the plan asks them."""
    calls = evidence.calls[evidence.calls.settled & (evidence.calls.phase == "measure")]
    found = settled(evidence, calls, "model", read_cases(evidence.folder)) if len(calls) else {}
    planned = ((b.model, item) for b in evidence.plan.work if b.phase == "measure" for item in b.names())
    return [found[key] for key in planned if key in found]


def decided(found: list[Answer], awaits: Callable[[Answer], bool]) -> Iterator[Answer]:
    """Each model's answers up to the first without a verdict. To skip just those would leave mostly failures."""
    held_up = set()
    for answer in found:
        if not answer.lost and awaits(answer):
            held_up.add(answer.model)
        if answer.model not in held_up:
            yield answer


def benchmark_of(plan: Plan) -> "type[Scored]":
    """The class of a run's benchmark, which holds its grader."""
    benchmark: type[Scored] = plugins.load("suites", plan.provenance.suite)
    if not hasattr(benchmark, "grade"):
        raise EvidenceError(f"This is a run of {plan.provenance.suite}, which is not a scored suite.")
    return benchmark


def grade(evidence: "Evidence") -> list[Line]:
    """A verdict on each item that the run has settled. It reads only the folder, and runs no code."""
    return list(benchmark_of(evidence.plan).grade(evidence))
