"""What each model answered, gathered from a run's evidence."""

import json
from typing import Any

import msgspec
import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.errors import EvidenceError
from metax_bench.evidence.record import SavedReply
from metax_bench.suites.fidelity.distance import Answer, Gap, gap
from metax_bench.suites.fidelity.pairing import reference_of, references_among
from metax_bench.suites.fidelity.prompts import AGAIN, FIRST, HOT, PROBE, REFUSED, Prompt


class Answers(msgspec.Struct, kw_only=True):
    """One model's answers by prompt: at temperature 0, at 0 again, and at a high one."""

    model: str
    first: dict[str, Answer] = {}
    again: dict[str, Answer] = {}
    hot: dict[str, Answer] = {}
    failed: dict[str, str] = {}  # the prompts that have no first answer, with the error
    refusal: str | None = None  # the error that asking for log-probabilities brought

    def gaps_to(self, other: "Answers") -> dict[str, Gap]:
        return _gaps(self.first, other.first)

    def own_gaps(self) -> list[Gap]:
        return list(_gaps(self.first, self.again).values())

    def hot_gaps(self) -> list[Gap]:
        return list(_gaps(self.first, self.hot).values())

    @property
    def has_logprobs(self) -> bool:
        return any(answer.has_logprobs for answer in self.first.values())


class Asked(msgspec.Struct):
    """`observations/prompts.json`. With `--reference` it also has that run's answers, so that this one stands alone."""

    prompts: list[Prompt]
    reference: Answers | None = None


def _gaps(first: dict[str, Answer], second: dict[str, Answer]) -> dict[str, Gap]:
    return {item: gap(first[item], second[item]) for item in sorted(first.keys() & second.keys(), key=int)}


def _count(value: Any) -> int | None:
    return None if pd.isna(value) else int(value)


def text_of(reply: SavedReply) -> str:
    functions = [json.dumps(each.get("function"), ensure_ascii=False) for each in reply.tool_calls]
    return "".join([reply.reasoning, reply.content, *functions])


def answers_of(evidence: Evidence, model: str) -> Answers:
    found = Answers(model=model)
    rounds = {FIRST: found.first, AGAIN: found.again, HOT: found.hot}
    for call in evidence.calls[evidence.calls.model == model].to_dict("records"):
        item, reply = call["item"], evidence.replies.get(call["id"])
        if call["phase"] == PROBE:
            found.refusal = call["error"] if call["http_status"] in REFUSED else None
        elif call["ok"] and reply:
            rounds[call["phase"]][item] = Answer(
                text=text_of(reply),
                logprobs=reply.logprobs or None,
                tokens=_count(call["completion_tokens"]),
                prompt_tokens=_count(call["prompt_tokens"]),
            )
        elif call["ok"]:
            raise EvidenceError("replies.jsonl lacks a reply that calls.jsonl names.", "replies.jsonl 缺少一条回复。")
        elif call["phase"] == FIRST and call["error_kind"] not in ("cancelled", "lost"):
            found.failed[item] = call["error"]
    found.failed = {item: found.failed[item] for item in sorted(found.failed.keys() - found.first.keys(), key=int)}
    return found


def asked_in(evidence: Evidence) -> Asked:
    return evidence.folder.observation("prompts", Asked) or Asked([])


def sides(evidence: Evidence) -> list[tuple[Answers, list[Answers]]]:
    """Each reference's answers, with those of the models that are held against it."""
    plan = evidence.plan
    answers = {model: answers_of(evidence, model) for model in plan.models}
    if earlier := (plan.provenance.scaffold or {}).get("reference"):
        return [(asked_in(evidence).reference or Answers(model=earlier["model"]), list(answers.values()))]
    references = references_among(plan.models, bool(plan.targets))
    tested = {model: reference_of(model, references) for model in plan.models if model not in references}
    return [(answers[name], [answers[model] for model in tested if tested[model] == name]) for name in references]
