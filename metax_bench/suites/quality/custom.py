"""The user's own questions, each scored by a metric plug-in."""

import dataclasses
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench import plugins
from metax_bench.analysis.scores import Called, Judged, Score, apply, without_reasoning
from metax_bench.client.group import ClientGroup
from metax_bench.client.request import Message, Request
from metax_bench.config import prompts
from metax_bench.config.options import option
from metax_bench.config.prompts import Prompt
from metax_bench.config.rows import Row, read_rows, spelt_alike
from metax_bench.config.settings import starter_root
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.evidence.plan import Block
from metax_bench.evidence.record import JUDGE_PHASE
from metax_bench.report.explanation import Question
from metax_bench.suites.base import Work
from metax_bench.suites.quality.answers import option_digests
from metax_bench.suites.quality.cases import UNSCORED, Case
from metax_bench.suites.quality.choice import letter_score
from metax_bench.suites.quality.expected import (
    ANSWERS,
    answer_text,
    counts_from_zero,
    final_calls,
    given_answer,
    metric_named,
    right_letter,
    tools_of,
    usable_answer,
)
from metax_bench.suites.quality.grading import Answer, Line, answers, decided, settled, whole_replies
from metax_bench.suites.quality.suite import Item, Items, Scored, user
from metax_bench.suites.quality.tool_calls import names_calls

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job

COLUMNS = {
    "answer": ("expected", "reference", "target", "答案", "参考答案"),
    **prompts.COLUMNS,
    **dict.fromkeys(ANSWERS[1:], ()),
    "id": ("编号",),
    "custom_id": (),
    "group": ("subject", "category", "分类", "科目"),
    "metric": ("指标",),
}
CHOICE = "choice"  # how a question with options is scored: by the letter that the reply names
TOOL_CALL = "tool_call"
ASK_FOR_LETTER = (
    'End your reply with a line of the form "Answer: X", where X is the letter of the right option.',
    "请在回答的最后一行写出“答案：X”，其中 X 是正确选项的字母。",
)


def _metrics(cases: Iterable[Case]) -> dict[str, Any]:
    names = {case["metric"] for case in cases if "options" not in case}
    return {name: plugins.load("metrics", name) for name in sorted(names)}


def _asked(item: Item, parameters: dict[str, Any]) -> object:
    """What the data's digest holds of a question. A lone message stands for itself, as it does in kept runs."""
    return item.messages[0] if len(item.messages) == 1 and not parameters else [item.messages, parameters]


def _question(item: Item) -> str:
    """What a judge is shown: the conversation's text, without its system message and images."""
    contents = (message.get("content") or "" for message in item.messages if message["role"] != "system")
    parts = (part for content in contents for part in ([{"text": content}] if isinstance(content, str) else content))
    return "\n\n".join(part["text"] for part in parts if isinstance(part, dict) and part.get("text"))


@dataclasses.dataclass(kw_only=True)
class Custom(Scored):
    """Your own questions and answers: accuracy by exact match, number, pattern, JSON schema, tool call or judge."""

    name = evaluator = "custom"
    title = "Own questions", "自定义题目"
    rule = (
        "Each reply is scored by its row's metric. The questions are not in this folder; the expected answers are.",
        "每次回复按其所在行指定的指标评分。本文件夹不含问题，但包含预期答案。",
    )

    data: Path | None = option(None, "JSONL, CSV or .xlsx with question and answer, and perhaps options and more.")
    metric: str = option(
        "", "For rows that name none: exact (default), number, pattern, json_schema, tool_call, judge."
    )
    judge: str = option(
        "", "The judge: a model, or NAME=MODEL on one of several targets. It makes judge the default metric."
    )
    system: str = option("", "A system message before each question.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.metric = self.metric or ("judge" if self.judge else "exact")
        plugins.load("metrics", self.metric)
        self._judge = self.judge  # until it is known by its qualified name
        self._parameters: dict[str, dict[str, Any]] = {}  # the fields that each item's row adds to its request
        self._options: dict[str, list[str]] = {}

    def assisting_models(self) -> list[str]:
        return [self.judge] if self.judge else []

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        found, calls = answers(evidence), evidence.calls
        metrics = _metrics(answer.case for answer in found)
        cases = {answer.item: answer.case for answer in found}
        verdicts = settled(evidence, calls[calls.settled & (calls.phase == JUDGE_PHASE)], "group", cases)

        def judged(answer: Answer) -> bool:
            return bool(answer.text) and isinstance(metrics.get(answer.case["metric"]), Judged)

        for answer in decided(found, lambda answer: judged(answer) and (answer.model, answer.item) not in verdicts):
            read, expected = verdicts[answer.model, answer.item] if judged(answer) else answer, answer.case["expected"]
            accepted = [] if not read.text else expected if isinstance(expected, list) else [expected]
            options = answer.case.get("options")
            metric = partial(letter_score, options=options) if options else metrics[answer.case["metric"]]
            if isinstance(metric, Called):
                scores = (
                    [] if answer.lost else [metric.read(answer.text, answer.tool_calls, expected, answer.case["tools"])]
                )
            else:
                scores = [apply(metric, read.text, one) for one in accepted]
            best = max(scores, key=lambda score: score.value or 0, default=Score(None))
            if read is not answer and best.value is None:  # the judge's fault, and not the model's
                answer.lost = UNSCORED
            line = answer.line("custom.accuracy", best)
            yield line if read is answer else {**line, "judge_call_id": read.call_id}

    def load(self, stand_in: bool) -> Items:
        if not (self.data or stand_in):
            raise SettingsError(
                "run custom needs --data FILE: JSONL, CSV or .xlsx, with a question and an answer in each row."
            )
        path = self.data or starter_root() / "data/questions.csv"
        read = [(row, prompts.read_prompt(row, path.parent)) for row in spelt_alike(read_rows(path, COLUMNS), "group")]
        items: dict[str, Item] = {}
        from_zero = counts_from_zero(read)
        for place, (row, prompt) in enumerate(read, 1):
            item = self._item(row, prompt, place, from_zero)
            self._parameters[item.name], self._options[item.name] = prompt.parameters, prompt.options
            if items.setdefault(item.name, item) is not item:
                raise SettingsError(f"{row.where}: the id {item.name!r} is taken. Give each row its own, or none any.")
        later = ["turns, after the first"] if any(prompt.later for _, prompt in read) else []
        self._unused = path, [*(name for _, prompt in read for name in prompt.unused), *later]
        metrics = _metrics(item.case for item in items.values())
        self._rubrics = {name: metric.rubric for name, metric in metrics.items() if isinstance(metric, Judged)}
        if self._rubrics and not self.judge:
            raise SettingsError(f"The metric {min(self._rubrics)} asks a model. Name it with --judge.")
        if self.judge and not self._rubrics:
            raise SettingsError("No row's metric asks a judge. Leave out --judge, or score some rows with judge.")
        rubric = "\n\n".join(self._rubrics.values())
        judging = {"judge": self._judge, "rubric": rubric, "rubric_sha256": sha256(rubric)} if rubric else {}
        return Items(
            items=[dataclasses.replace(item, messages=self._with_system(item.messages)) for item in items.values()],
            sha256=json_sha256(
                [(name, _asked(item, self._parameters[name]), item.case) for name, item in items.items()]
            ),
            origin="own" if self.data else "stand-in",
            published=False,
            scaffold={
                "protocol": "zero-shot chat",
                "template": "{question}",
                "system": self.system,
                "shots": 0,
                "metrics": ", ".join(sorted({item.case["metric"] for item in items.values()})),
                **judging,
            },
            scores=["accuracy", *(["macro_accuracy"] if any("group" in item.case for item in items.values()) else [])],
        )

    def question(self, item: Item) -> Question:
        *earlier, last = item.messages
        options, parameters = self._options[item.name], self._parameters[item.name]
        if "options" in item.case and last["role"] == "user" and isinstance(last["content"], str):
            text = last["content"].rpartition(f"A. {options[0]}")[0].strip()  # they are listed apart
            return Question([*earlier, user(text)], options, parameters)
        return Question(item.messages, parameters=parameters)

    def _item(self, row: Row, prompt: Prompt, place: int, from_zero: bool) -> Item:
        if not prompt.messages:
            raise SettingsError(f"{row.where} has no question or prompt, nor messages with a user's turn.")
        tools, answered = tools_of(prompt), not row.values.keys().isdisjoint(ANSWERS)
        ending_calls = final_calls(row) if tools and not answered else None
        if (answer := ending_calls or given_answer(row, prompt)) is None:
            raise SettingsError(f"{row.where} has no answer. Give it in a column such as answer, expected or output.")
        cells = {
            name: answer_text(row.values[name]) for name in ("id", "custom_id", "group", "metric") if name in row.values
        }
        messages = list(prompt.messages)
        if isinstance(question := messages[-1].get("content"), str):
            messages[-1] = {**messages[-1], "content": question.strip()}
        named = cells.get("metric", CHOICE if self.metric == "exact" else self.metric)
        if prompt.options and named.lower() == CHOICE:
            letter = right_letter(row, answer, prompt.options, from_zero)
            case: Case = {"expected": letter, "metric": CHOICE, "options": option_digests(prompt.options)}
            last = max(place for place, message in enumerate(messages) if message["role"] == "user")
            chinese = re.search("[\u4e00-\u9fff]", answer_text(messages[last]["content"]))
            messages[last] = prompts.with_text(messages[last], ASK_FOR_LETTER[1 if chinese else 0])
        else:
            calls_wanted = ending_calls or (self.metric == "exact" and answered and names_calls(answer, tools))
            metric = metric_named(row, cells.get("metric", TOOL_CALL if calls_wanted else self.metric))
            called = isinstance(plugins.load("metrics", metric), Called)
            if called and not (answered or ending_calls):  # the conversation ends in words
                answer = "none"
            case = {"expected": usable_answer(row, answer, metric, tools), "metric": metric}
            case |= {"tools": tools} if called else {}
        group = {"group": cells["group"]} if "group" in cells else {}
        return Item(cells.get("id", cells.get("custom_id", str(place))), list(messages), case | group)

    def _with_system(self, messages: list[Message]) -> list[Message]:
        """Many chat templates allow one system message, so a row's own follows the setting's in it."""
        first, *rest = messages
        if self.system and first["role"] == "system" and isinstance(first["content"], str):
            return [{**first, "content": f"{self.system}\n\n{first['content']}"}, *rest]
        return [{"role": "system", "content": self.system}, *messages] if self.system else messages

    def _request(self, model: str, item: Item) -> Request:
        request, own = super()._request(model, item), self._parameters.get(item.name, {})
        cap = {"max_tokens": own["max_tokens"]} if "max_tokens" in own else {}
        return dataclasses.replace(
            request, parameters={**request.parameters, **own}, case={**(request.case or {}), **cap}
        )

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        self._judge = ClientGroup.of(client).find_model(self.judge) if client and self.judge else self.judge
        work = super().resolve(models, client)
        prompts.name_unused(*self._unused)
        cap = max(self._parameters[item.name].get("max_tokens", self.max_tokens) for item in self._items)
        work.tokens_per_call = work.tokens_per_call and (work.tokens_per_call[0], cap)
        if judged := [item.name for item in self._items if item.case["metric"] in self._rubrics]:
            assert work.tokens_per_call
            work.blocks += [
                Block(
                    model=self._judge,
                    count=len(judged),
                    phase=JUDGE_PHASE,
                    group=model,
                    items=judged,
                    fixed=False,
                    attempts=self.retries + 1,
                )
                for model in models
            ]
            longest = max(len(json.dumps([self._rubrics, item.case])) for item in self._items)
            reply = 2 * cap  # the judge may cut it into more tokens than its author did
            work.tokens_per_call = work.tokens_per_call[0] + longest + reply, max(cap, self.max_tokens)
        return work

    def run(self, job: "Job") -> None:
        super().run(job)
        if self._rubrics and not job.stopped:
            self._ask(job, list(self._judgements(job)))
            self._hold_if_unscored(job)

    def _judgements(self, job: "Job") -> Iterator[Request]:
        items = {item.name: item for item in self._items}
        for model, name, reply in whole_replies(job.folder):
            item, text = items[name], without_reasoning(reply.content)
            if text and (rubric := self._rubrics.get(item.case["metric"])):
                parts = {"question": _question(item), "expected": item.case["expected"], "reply": text}
                prompt = rubric.format(**{part: json.dumps(value, ensure_ascii=False) for part, value in parts.items()})
                request = super()._request(self._judge, Item(name, [user(prompt)], item.case))
                greedy = {**request.parameters, "temperature": 0}
                yield dataclasses.replace(request, phase=JUDGE_PHASE, group=model, parameters=greedy)
