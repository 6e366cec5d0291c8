"""The user's own questions, each scored by a metric plug-in."""

import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench import plugins
from metax_bench.analysis.scores import Judged, Score, apply, without_reasoning
from metax_bench.client.group import ClientGroup
from metax_bench.client.request import Message, Request
from metax_bench.config.options import option
from metax_bench.config.rows import Row, read_rows
from metax_bench.config.settings import starter_root
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.evidence.plan import Block
from metax_bench.suites.base import Work
from metax_bench.suites.quality.cases import JUDGE_PHASE
from metax_bench.suites.quality.grading import Answer, Line, answers, decided, settled
from metax_bench.suites.quality.suite import Item, Items, Scored, user, whole_replies

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job

COLUMNS = {
    "question": ("prompt", "input", "问题", "题目"),
    "answer": ("expected", "reference", "target", "答案", "参考答案"),
    "id": ("编号",),
    "group": ("subject", "category", "分类", "科目"),
    "metric": ("指标",),
}
_EITHER_WAY = re.compile(r"\D?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or one and a bit?


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _metric(row: Row, given: str) -> str:
    installed = plugins.installed("metrics")
    for name in (given, re.sub("[ -]", "_", given.lower())):
        if name in installed:
            return name
    raise SettingsError(f"{row.where}: {given!r} is not among the installed metrics: {', '.join(sorted(installed))}.")


def _expected(row: Row, metric: str) -> str | list[str]:
    """A row's answer, or in JSON its list of accepted answers, once the metric has found it usable."""
    given = row.values["answer"]
    accepted = [_text(one) for one in (given if isinstance(given, list) else [given])]
    if not accepted or not all(accepted):
        raise SettingsError(f"{row.where} has an empty answer.")
    for one in accepted:
        try:
            if metric == "number" and row.separator == ";" and _EITHER_WAY.fullmatch(one):
                raise ValueError("its mark may be decimal or set off thousands. Write it like 1234 or 1.2340")
            apply(plugins.load("metrics", metric), "", one)
        except ValueError as error:
            cause = str(error).rstrip(".")
            raise SettingsError(f"{row.where}: {metric} cannot use the answer {one[:80]!r}: {cause}.") from None
    return accepted if isinstance(given, list) else accepted[0]


@dataclasses.dataclass(kw_only=True)
class Custom(Scored):
    """Your own questions and answers: accuracy by exact match, number, pattern, JSON schema or a judge."""

    name = evaluator = "custom"
    title = "Own questions", "自定义题目"
    rule = (
        "Each reply is scored by its row's metric. The questions are not in this folder; the expected answers are.",
        "每次回复按其所在行指定的指标评分。本文件夹不含问题，但包含预期答案。",
    )

    data: Path | None = option(None, "JSONL or CSV with question and answer, and perhaps id, group and metric.")
    metric: str = option("", "For rows that name none: exact (the default), number, pattern, json_schema or judge.")
    judge: str = option(
        "", "The judge: a model, or NAME=MODEL on one of several targets. It makes judge the default metric."
    )
    system: str = option("", "A system message before each question.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.metric = self.metric or ("judge" if self.judge else "exact")
        plugins.load("metrics", self.metric)
        self._judge = self.judge  # until it is known by its qualified name

    def assisting_models(self) -> list[str]:
        return [self.judge] if self.judge else []

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        found, calls = answers(evidence), evidence.calls
        metrics = {name: plugins.load("metrics", name) for name in {answer.case["metric"] for answer in found}}
        cases = {answer.item: answer.case for answer in found}
        verdicts = settled(evidence, calls[calls.settled & (calls.phase == JUDGE_PHASE)], "group", cases)

        def judged(answer: Answer) -> bool:
            return bool(answer.text) and isinstance(metrics[answer.case["metric"]], Judged)

        for answer in decided(found, lambda answer: judged(answer) and (answer.model, answer.item) not in verdicts):
            read, expected = verdicts[answer.model, answer.item] if judged(answer) else answer, answer.case["expected"]
            accepted = [] if not read.text else expected if isinstance(expected, list) else [expected]
            scores = [apply(metrics[answer.case["metric"]], read.text, one) for one in accepted]
            line = answer.line("custom.accuracy", max(scores, key=lambda score: score.value or 0, default=Score(None)))
            yield line if read is answer else {**line, "judge_call_id": read.call_id}

    def load(self, stand_in: bool) -> Items:
        if not (self.data or stand_in):
            raise SettingsError(
                "run custom needs --data FILE: JSONL or CSV, with a question and an answer in each row."
            )
        rows = read_rows(self.data or starter_root() / "data/questions.csv", COLUMNS, ("question", "answer"))
        items: dict[str, Item] = {}
        for place, row in enumerate(rows, 1):
            item = self._item(row, place)
            if items.setdefault(item.name, item) is not item:
                raise SettingsError(f"{row.where}: the id {item.name!r} is taken. Give each row its own, or none any.")
        metrics = {name: plugins.load("metrics", name) for name in sorted({i.case["metric"] for i in items.values()})}
        self._rubrics = {name: metric.rubric for name, metric in metrics.items() if isinstance(metric, Judged)}
        if self._rubrics and not self.judge:
            raise SettingsError(f"The metric {min(self._rubrics)} asks a model. Name it with --judge.")
        if self.judge and not self._rubrics:
            raise SettingsError("No row's metric asks a judge. Leave out --judge, or score some rows with judge.")
        rubric = "\n\n".join(self._rubrics.values())
        judging = {"judge": self._judge, "rubric": rubric, "rubric_sha256": sha256(rubric)} if rubric else {}
        return Items(
            items=list(items.values()),
            sha256=json_sha256([(item.name, item.messages[-1], item.case) for item in items.values()]),
            origin="own" if self.data else "stand-in",
            published=False,
            scaffold={
                "protocol": "zero-shot chat",
                "template": "{question}",
                "system": self.system,
                "shots": 0,
                "metrics": ", ".join(metrics),
                **judging,
            },
            scores=["accuracy", *(["macro_accuracy"] if any("group" in item.case for item in items.values()) else [])],
        )

    def _item(self, row: Row, place: int) -> Item:
        if isinstance(row.values["question"], list | dict):
            raise SettingsError(f"{row.where}: the question is not text. Write it as one string.")
        cells = {column: _text(value) for column, value in row.values.items()}
        metric = _metric(row, cells.get("metric", self.metric))
        case = {"expected": _expected(row, metric), "metric": metric}
        system: list[Message] = [{"role": "system", "content": self.system}] if self.system else []
        group = {"group": cells["group"]} if "group" in cells else {}
        return Item(cells.get("id", str(place)), [*system, user(cells["question"])], case | group)

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        self._judge = ClientGroup.of(client).find_model(self.judge) if client and self.judge else self.judge
        work = super().resolve(models, client)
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
            reply = 2 * self.max_tokens  # the judge may cut it into more tokens than its author did
            work.tokens_per_call = work.tokens_per_call[0] + longest + reply, self.max_tokens
        return work

    def run(self, job: "Job") -> None:
        super().run(job)
        if self._rubrics and not job.stopped:
            self._ask(job, list(self._judgements(job)))

    def _judgements(self, job: "Job") -> Iterator[Request]:
        items = {item.name: item for item in self._items}
        for model, name, reply in whole_replies(job.folder):
            item, text = items[name], without_reasoning(reply.content)
            if text and (rubric := self._rubrics.get(item.case["metric"])):
                parts = {"question": item.messages[-1]["content"], "expected": item.case["expected"], "reply": text}
                prompt = rubric.format(**{part: json.dumps(value, ensure_ascii=False) for part, value in parts.items()})
                request = self._request(self._judge, Item(name, [user(prompt)], item.case))
                greedy = {**request.parameters, "temperature": 0}
                yield dataclasses.replace(request, phase=JUDGE_PHASE, group=model, parameters=greedy)
