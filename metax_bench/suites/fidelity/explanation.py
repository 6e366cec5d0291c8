"""One prompt for its reader: both replies, and the token at which they part."""

import math
import os
from collections.abc import Iterator
from functools import cached_property

import msgspec

from metax_bench.evidence.record import SavedReply, qualified
from metax_bench.report.document import Notice, Paragraph, Table
from metax_bench.report.explanation import Explainer, Line, Piece, Question, Questions, QuestionSource, Quote
from metax_bench.suites.fidelity.answers import Asked, text_of
from metax_bench.suites.fidelity.distance import Answer
from metax_bench.suites.fidelity.pairing import reference_of, references_among
from metax_bench.suites.fidelity.prompts import FIRST
from metax_bench.text import number

LIKELIEST_SHOWN = 5


class Prompts(QuestionSource):
    def included(self) -> Questions:
        asked = self.folder.observation("prompts", Asked) or Asked([])
        return {prompt.id: Question(prompt.messages, parameters=prompt.parameters) for prompt in asked.prompts}


class FidelityExplainer(Explainer):
    columns = ("kl", "tokens")

    @cached_property
    def _asked(self) -> Asked:
        return self.folder.observation("prompts", Asked) or Asked([])

    def _answer(self, item: Line, model: str) -> Answer:
        own, target = self.plan.split(model)
        calls = self.records.calls_of({**item, "model": own, "target": target})
        call = next(call for call in calls if call["ok"] and call["phase"] == FIRST)
        reply = msgspec.convert(self.records.reply(call["id"]), SavedReply)
        return Answer(text=text_of(reply), logprobs=reply.logprobs or None)

    def _sides(self, item: Line) -> list[tuple[str, Answer]]:
        """The reference's name and answer, then the tested model's."""
        model = qualified(item["model"], item.get("target"))
        if earlier := self._asked.reference:
            reference = earlier.model, earlier.first[item["item"]]
        else:
            name = reference_of(model, references_among(self.plan.models, bool(self.plan.targets)))
            reference = name, self._answer(item, name)
        return [reference, (model, self._answer(item, model))]

    def why(self, item: Line) -> Iterator[Piece]:
        say, kl = self.say, number(item["kl"])
        distance = say(
            f" Up to there, the KL divergence is {kl} nats a token.", f"到此为止，每个 token 的 KL 散度为 {kl} nat。"
        )
        distance = "" if item["kl"] is None else distance
        if item["status"] == "parted":
            yield Notice(
                say("The replies part where they are marked below.", "两个回复从下文标出的位置开始出现分歧。")
                + distance
            )
        else:
            yield Paragraph(say("The replies are the same to their end.", "两个回复直到结尾都相同。") + distance)

    def evidence(self, item: Line) -> Iterator[Piece]:
        say, ((reference, first), (model, second)) = self.say, self._sides(item)
        shared = len(os.path.commonprefix([first.text, second.text])) if item["status"] == "parted" else None  # noqa: RUF071
        yield Quote(say(f"The reference, {reference}", f"基准：{reference}"), first.text, marked_from=shared)
        yield Quote(say(f"The tested model, {model}", f"被测模型：{model}"), second.text, marked_from=shared)
        pairs = zip(first.logprobs or (), second.logprobs or (), strict=False)
        if tops := next(((dict(top), dict(other)) for (a, top), (b, other) in pairs if a != b), None):
            tokens = dict.fromkeys(token for top in tops for token in list(top)[:LIKELIEST_SHOWN])
            rows = [
                [
                    f"“{token}”",
                    *(number(math.exp(min(0, top[token])) if token in top else None, "share") for top in tops),
                ]
                for token in tokens
            ]
            header = say("Token,Reference,Tested", "token,基准,被测").split(",")
            yield Table(say("The likeliest tokens where they part", "分歧处最可能的 token"), header, rows)
