"""From a scored run's saved replies to a verdict on each item: the lines of items.jsonl."""

import dataclasses
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from metax_bench import plugins
from metax_bench.analysis.evaluation import Evidence
from metax_bench.errors import EvidenceError
from metax_bench.suites.quality.answers import read_letter, without_reasoning
from metax_bench.suites.quality.cases import JUDGE_PHASE, SAMPLE_MARK, Case, read_cases
from metax_bench.suites.quality.metrics import Judged, Score, apply, number

Line = dict[str, Any]

LONGEST_ANSWER = 200
_AUTHORS_MARK = re.compile(r"#### (-?[0-9.,]+)")


@dataclasses.dataclass
class Answer:
    """An item's last attempt. If it is `lost`, as "failed" or "truncated", its text is empty: it is never read."""

    model: str
    item: str
    call_id: str
    case: Case
    text: str
    lost: str | None

    def line(self, name: str, score: Score, others: dict[str, float] | None = None) -> Line:
        status = self.lost or ("unparsed" if score.value is None else "correct" if score.value == 1 else "wrong")
        return {
            "model": self.model,
            "item": self.item,
            "group": self.case.get("group"),
            "status": status,
            "scores": {name: float(score.value or 0), **(others or {})},
            "call_id": self.call_id,
            "expected": self.case["expected"],
            "answer": score.answer and score.answer[:LONGEST_ANSWER],
        }


def _settled(evidence: Evidence, calls: pd.DataFrame, asked: str, cases: dict[str, Case]) -> dict[Any, Answer]:
    """By the column `asked` and the item."""
    found = {}
    columns = (calls[name].tolist() for name in (asked, "item", "id", "ok", "finish_reason"))
    for model, item, call_id, ok, finish in zip(*columns, strict=True):
        reply, case = evidence.replies.get(call_id), cases.get(item)
        if not (reply and case and reply.case.get("expected") == case["expected"]):
            raise EvidenceError(f"{evidence.folder}: replies.jsonl lacks call {call_id}, or expects another answer.")
        lost = "failed" if not ok else "truncated" if finish == "length" else None
        found[model, item] = Answer(model, item, call_id, case, "" if lost else without_reasoning(reply.content), lost)
    return found


def answers(evidence: Evidence) -> list[Answer]:
    """Each settled item, in the order in which the plan asks them."""
    calls = evidence.calls[evidence.calls.settled & (evidence.calls.phase == "measure")]
    found = _settled(evidence, calls, "model", read_cases(evidence.folder)) if len(calls) else {}
    planned = ((b.model, item) for b in evidence.plan.work if b.phase == "measure" for item in b.names())
    return [found[key] for key in planned if key in found]


def _decided(found: list[Answer], awaits: Callable[[Answer], bool]) -> Iterator[Answer]:
    """Each model's answers up to the first without a verdict. To skip just those would leave mostly failures."""
    held_up = set()
    for answer in found:
        if not answer.lost and awaits(answer):
            held_up.add(answer.model)
        if answer.model not in held_up:
            yield answer


def authors_number(text: str) -> str | None:
    """GSM8K's own rule: the first mark's digits as they stand, without commas."""
    found = _AUTHORS_MARK.search(text)
    return found[1].replace(",", "") if found else None


def _gsm8k(evidence: Evidence) -> Iterator[Line]:
    for answer in answers(evidence):
        expected = answer.case["expected"]
        strict = {"gsm8k.strict_accuracy": float(authors_number(answer.text) == expected)}
        yield answer.line("gsm8k.accuracy", number(answer.text, expected), strict)


def _choices(evidence: Evidence) -> Iterator[Line]:
    for answer in answers(evidence):
        letter = read_letter(answer.text)
        score = Score(letter == answer.case["expected"], letter) if letter else Score(None)
        yield answer.line(f"{evidence.plan.provenance.suite}.accuracy", score)


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold one that passed (Chen et al. 2021)."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def _humaneval(evidence: Evidence) -> Iterator[Line]:
    """A line a problem, since its samples are not independent. Status and answer are those of the first sample."""
    scaffold, done = evidence.plan.provenance.scaffold or {}, evidence.operations
    verdicts = {detail["call_id"]: detail["verdict"] for detail in done.detail[done.settled]}
    problems: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for answer in _decided(answers(evidence), lambda answer: answer.call_id not in verdicts):
        verdict = None if answer.lost else verdicts[answer.call_id]
        score = Score(verdict == "passed", verdict) if verdict else Score(None)
        problems[answer.model, answer.item.partition(SAMPLE_MARK)[0]].append(answer.line("", score))
    for (_, problem), lines in problems.items():
        if len(lines) == scaffold["samples"]:
            passed = sum(line["status"] == "correct" for line in lines)
            scores = {f"humaneval.pass@{k}": round(pass_at_k(len(lines), passed, k), 12) for k in scaffold["k"]}
            samples = [{key: line[key] for key in ("call_id", "status", "answer")} for line in lines]
            yield {**lines[0], "item": problem, "scores": scores, **({"samples": samples} if len(lines) > 1 else {})}


def _custom(evidence: Evidence) -> Iterator[Line]:
    found, calls = answers(evidence), evidence.calls
    metrics = {name: plugins.load("metrics", name) for name in {answer.case["metric"] for answer in found}}
    cases = {answer.item: answer.case for answer in found}
    verdicts = _settled(evidence, calls[calls.settled & (calls.phase == JUDGE_PHASE)], "group", cases)

    def judged(answer: Answer) -> bool:
        return bool(answer.text) and isinstance(metrics[answer.case["metric"]], Judged)

    for answer in _decided(found, lambda answer: judged(answer) and (answer.model, answer.item) not in verdicts):
        read, expected = verdicts[answer.model, answer.item] if judged(answer) else answer, answer.case["expected"]
        accepted = [] if not read.text else expected if isinstance(expected, list) else [expected]
        scores = [apply(metrics[answer.case["metric"]], read.text, one) for one in accepted]
        line = answer.line("custom.accuracy", max(scores, key=lambda score: score.value or 0, default=Score(None)))
        yield line if read is answer else {**line, "judge_call_id": read.call_id}


_GRADERS = {"gsm8k": _gsm8k, "mmlu": _choices, "cmmlu": _choices, "humaneval": _humaneval, "custom": _custom}


def grade(evidence: Evidence) -> list[Line]:
    """A verdict on each item that the run has settled. It reads only the folder, and runs no code."""
    if (evaluator := evidence.plan.provenance.evaluator) not in _GRADERS:
        raise EvidenceError(f"{evidence.folder} is a run of {evaluator}, not of {', '.join(_GRADERS)}.")
    return list(_GRADERS[evaluator](evidence))
