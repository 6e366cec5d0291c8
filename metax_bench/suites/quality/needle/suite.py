"""The needle suite: one fact at each of several depths, in generated text of each of several lengths."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from metax_bench.analysis.refusals import cap_refused, prompt_fits, too_long
from metax_bench.analysis.scores import without_reasoning
from metax_bench.client.group import ClientGroup
from metax_bench.client.request import Message, Request
from metax_bench.config.options import option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.prompts.counting import Counter, fit_blocks
from metax_bench.prompts.fitting import PROBES, find_fit
from metax_bench.prompts.lengths import FIT_PHASE, Fit, read_fits, save_fits
from metax_bench.suites.base import Work
from metax_bench.suites.quality.cases import UNSCORED
from metax_bench.suites.quality.grading import Line, answers
from metax_bench.suites.quality.needle.haystack import TEMPLATES, Script, found, frame, haystack, passcode
from metax_bench.suites.quality.suite import Item, Items, Scored, user

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.client.chat import MetaXClient
    from metax_bench.evidence.record import Record
    from metax_bench.load.job import Job

FRAME_PROBE = "needle"
LONGEST_PROBE = 900  # tokens, so that a server with a context of 1,024 can be fitted
MOST_TOKENS = 10_000_000
BOUND_A_TOKEN = 3  # rough text: a Chinese character is three bytes


@dataclasses.dataclass(kw_only=True)
class Needle(Scored):
    """Long context: whether a fact is found at each depth and length, and the longest context that still works."""

    name = evaluator = "needle"
    example = "--target sim --lengths 1000,4000,16000"
    title = "Needle in a haystack", "大海捞针"
    rule = (
        "Each prompt is seeded random words, fitted to its length by the server's own count, template included. One "
        "sentence in it gives a six-digit code. A reply is correct if it names that code and no other. This tests "
        "recall of one plain fact, which is the easiest use of a long context.",
        "每条提示词由按种子生成的随机词语组成，并按服务器自己的计数（含模板）调整到指定长度。其中一句话给出一个六位口令。"
        "回复给出该口令且没有其他口令即为正确。这里只考查对单个明确事实的检索，是长上下文最简单的用法。",
    )

    data: Path | None = option(None, "Not for this suite, which makes its own text.")
    publish_questions: bool = option(False, "Not for this suite, whose text follows from its settings.")
    lengths: tuple[int, ...] = option(
        (1000, 2000, 4000, 8000, 16000, 32000), "The prompts' lengths in tokens, as 4000,32000.", least=256
    )
    depths: tuple[int, ...] = option((0, 25, 50, 75, 100), "The percent of the text before the fact.", least=0)
    text: Literal["both", "zh", "en"] = option("both", "The language of the text.")
    facts: int = option(1, "Prompts for each language, length and depth, each with a fact of its own.", least=1)
    pass_share: float = option(0.8, "A length works if this share of its facts is found in each language.", least=0.01)
    seed: int = option(0, "Chooses the text, the facts and their order.", least=0)
    max_tokens: int = option(768, "The cap on each reply, reasoning included.", least=1)
    concurrency: int = option(2, "Calls in flight at once.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lengths, self.depths = tuple(sorted(set(self.lengths))), tuple(sorted(set(self.depths)))
        if self.data:
            raise SettingsError("needle makes its own text. Leave out --data, or ask your own with run custom.")
        if self.publish_questions:
            raise SettingsError("needle's text follows from its settings. Leave out --publish-questions.")
        if not self.lengths or self.lengths[-1] > MOST_TOKENS:
            raise SettingsError(f"Give --lengths in tokens, up to {MOST_TOKENS}, as 4000,32000.")
        if not self.depths or self.depths[-1] > 100:
            raise SettingsError("Give --depths in percent, from 0 to 100, as 0,50,100.")
        if self.pass_share > 1:
            raise SettingsError(f"--pass-share is {self.pass_share:g}. Give a share of at most 1, such as 0.8.")
        self._scripts: list[Script] = ["zh", "en"] if self.text == "both" else [self.text]
        self._fits: dict[str, Fit] = {}

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        every, cap = answers(evidence), evidence.plan.settings["max_tokens"]
        answering = {answer.model for answer in every if not answer.error}
        for answer in every:
            case = answer.case
            if refused := too_long(answer.error):
                fits = prompt_fits(answer.error, case["length"])
                only_the_cap = answer.model not in answering and cap_refused(answer.error, cap)
                refused = not (only_the_cap if fits is None else fits)
                answer.lost = "failed" if refused else UNSCORED
            text = without_reasoning(evidence.replies[answer.call_id].content) if not answer.error else ""
            if (score := found(text, case["expected"])).value:  # even if it ran on to the cap: no code is guessed
                answer.lost = None
            line = answer.line("needle.accuracy", score)
            yield {**line, **{name: case[name] for name in ("text", "length", "depth")}, "refused": refused}

    def load(self, stand_in: bool) -> Items:
        items = []
        for script, length, depth, fact in product(self._scripts, self.lengths, self.depths, range(self.facts)):
            name = f"{script}/{length}/{depth}/{fact + 1}"
            place = {"group": str(length), "text": script, "length": length, "depth": depth}
            items.append(Item(name, [], {"expected": passcode(f"{self.seed}/{name}"), **place}))
        templates = {f"template_{script}": TEMPLATES[script] for script in self._scripts}
        return Items(
            items=items,
            sha256=json_sha256([templates, [(item.name, item.case) for item in items]]),
            origin="own",
            published=False,
            scaffold={"protocol": "zero-shot chat, one fact a prompt", **templates},
            scores=["accuracy", "found", "refused", "longest_context"],
        )

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        work = super().resolve(models, client)
        probes = [f"{script}/{probe}" for script in self._scripts for probe in (*PROBES, FRAME_PROBE)]
        work.blocks += fit_blocks(models, ClientGroup.of(client), probes) if client else ()
        work.tokens_per_call = BOUND_A_TOKEN * max(item.case["length"] for item in self._items), self.max_tokens
        return work

    def prepare(self, job: "Job") -> None:
        """Fit the text to each model, once: a resumed run goes on with the text that it began with."""
        super().prepare(job)
        self._fits = read_fits(job.folder)
        called = {block.model for block in job.plan.work if block.phase == FIT_PHASE}
        for model, script in product(job.plan.models, self._scripts):
            if (key := f"{model} ({script})") not in self._fits:
                fit = self._fit(Counter(job, model, by_calls=model in called, cold=False), script)
                if not job.stopped and model not in job.refused:
                    self._fits[key] = fit
                    save_fits(job.folder, self._fits)

    def _fit(self, counter: Counter, script: Script) -> Fit:
        count, longest = partial(_counted, counter, script), min(self.lengths[-1], LONGEST_PROBE)
        fit = find_fit(count, "calls" if counter.by_calls else "tokenize", script, [longest], conversations=False)
        if not fit.fault and (tokens := count(FRAME_PROBE, [user(frame(script))])):
            fit.frame = tokens
            return fit
        return Fit(route=fit.route, fault=fit.fault or "no_counts")

    def _request(self, model: str, item: Item) -> Request:
        case, fit = item.case, self._fits.get(f"{model} ({item.case['text']})")
        usable = fit if fit and not fit.fault else None
        prompt = haystack(case["text"], case["length"], case["depth"], case["expected"], usable)
        request = super()._request(model, Item(item.name, [user(prompt)], case))
        return dataclasses.replace(request, input_tokens=case["length"])

    def _is_result(self, record: "Record") -> bool:
        return record.ok or (record.settled and too_long(record.error or ""))


def _counted(counter: Counter, script: Script, probe: str, messages: Sequence[Message]) -> float | None:
    return counter(f"{script}/{probe}", messages)
