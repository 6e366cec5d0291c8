"""A scored item for its reader: what was asked, and why the reply got its score."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import msgspec

from metax_bench.analysis.scores import without_reasoning
from metax_bench.config.datasets import cache_dir
from metax_bench.report.document import Notice, Paragraph
from metax_bench.report.explanation import (
    Explainer,
    Line,
    Piece,
    Question,
    Questions,
    QuestionSource,
    Quote,
    Sample,
    as_json,
)
from metax_bench.suites.quality.cases import SAMPLE_MARK, UNSCORED, Case, sample_marks
from metax_bench.suites.quality.code import program
from metax_bench.suites.quality.grading import benchmark_of
from metax_bench.suites.quality.metrics import json_in, schema_validator
from metax_bench.suites.quality.tool_calls import AS_TEXT
from metax_bench.text import clipped, number

LONGEST_ANSWER = 120  # characters
# By how a verdict begins. `{0}` is the rest of it.
_CODE_VERDICTS = {
    "raised AssertionError": ("Its code ran, and failed one of the tests.", "代码可以运行，但有测试未通过。"),
    "raised ": ("Its code raised {0}.", "代码抛出了 {0}。"),
    "timed out": ("Its code ran out of processor time.", "代码运行超时。"),
    "exited early": ("Its code ended the process before the tests were done.", "代码在测试跑完之前就结束了进程。"),
}
_CALL_VERDICTS = {
    "no such tool: ": ("It called {0}, which is not among the tools on offer.", "调用了未提供的工具 {0}。"),
    "not an object: ": ("The arguments are not a JSON object: {0}", "参数不是 JSON 对象：{0}"),
    "not JSON: ": ("The arguments are not JSON: {0}", "参数不是合法的 JSON：{0}"),
    "invalid: ": ("The arguments do not fit the tool's schema: {0}", "参数不符合工具的 schema：{0}"),
}


class ScoredQuestions(QuestionSource):
    def included(self) -> Questions | None:
        if "k" in (scaffold := self.plan.provenance.scaffold or {}):  # problems of code are in the answer key
            cases = self.folder.observation("cases", dict[str, Case]) or {}
            samples = {item: Question.of(case["prompt"].strip("\n"), is_code=True) for item, case in cases.items()}
            return samples | {item.partition(SAMPLE_MARK)[0]: question for item, question in samples.items()}
        if published := self.folder.observation("questions", dict[str, Question]):
            return published
        digest, stand_ins = self._read(None) if scaffold.get("origin") == "stand-in" else (None, None)
        return stand_ins if digest == self.plan.provenance.data_sha256 else None

    def usual_places(self) -> list[Path]:
        download = benchmark_of(self.plan).download
        return [cache_dir() / download.name] if download else []

    def read(self, path: Path) -> tuple[str, Questions]:
        return self._read(path)

    def _read(self, path: Path | None) -> tuple[str, Questions]:
        """Without the solved examples, which are no part of the digest and would be downloaded."""
        benchmark = benchmark_of(self.plan)
        known = {field.name for field in dataclasses.fields(benchmark)} - {"data", "shots"}
        suite = benchmark(data=path, **{name: value for name, value in self.plan.settings.items() if name in known})
        whole = suite.load(stand_in=path is None)
        return whole.sha256, {item.name: suite.question(item) for item in whole.items}


class ScoredExplainer(Explainer):
    @cached_property
    def _cases(self) -> dict[str, Case]:
        return self.folder.observation("cases", dict[str, Case]) or {}

    def _case(self, item: Line) -> Case:
        name = str(item["item"])
        return self._cases.get(name) or self._cases.get(name + sample_marks(2)[0], {})

    def _text(self, sample: Line) -> str:
        return without_reasoning(self.records.reply(sample["call_id"]).get("content", ""))

    def why(self, item: Line) -> Iterator[Piece]:
        say = self.say
        if samples := item.get("samples"):
            passed, n = sum(sample["status"] == "correct" for sample in samples), len(samples)
            tally = say(f"Of its {n} samples, {passed} passed.", f"{n} 个样本中有 {passed} 个通过。")
            misses = (
                say(f"Sample {place}: ", f"样本 {place}：") + self.cause({**item, **sample})
                for place, sample in enumerate(samples, start=1)
                if sample["status"] != "correct"
            )
            yield Notice("\n".join([tally, *misses])) if passed < n else Paragraph(tally)
        elif item["status"] != "correct":
            yield Notice(self.cause(item))
        if words := self.records.reply(item.get("judge_call_id")).get("content"):
            yield Quote(say("The judge's words", "评判模型的意见"), words)

    def cause(self, item: Line) -> str:
        """Why a reply was not scored as correct."""
        say, status, call = self.say, item["status"], self.records.call(item["call_id"])
        if error := self.error_of(call):
            if status == UNSCORED:
                return (
                    say(
                        "Not scored, as the server objected to the run's settings. ",
                        "服务器不接受本次运行的设置，此题不计分。",
                    )
                    + error
                )
            return say("The call failed, which scores 0. ", "调用失败，计 0 分。") + error
        if status == UNSCORED:
            error = self.error_of(self.records.call(item.get("judge_call_id")))
            return say("Not scored, as the judge gave no verdict. ", "评判模型没有给出结论，此题不计分。") + error
        if status == "truncated":
            tokens = number(call.get("completion_tokens"))
            return say(
                f"The reply was cut off after {tokens} tokens, which scores 0. A higher --max-tokens may let it finish.",
                f"回复在 {tokens} 个 token 处被截断，计 0 分。调高 --max-tokens 后或许能写完。",
            )
        return self._unreadable(item) if status == "unparsed" else self.mistake(item)

    def _unreadable(self, item: Line) -> str:
        say, case = self.say, self._case(item)
        if item.get("answer") == AS_TEXT:
            return say(
                "The tool call was written as text. The server may lack a parser for this model's calls.",
                "工具调用被写成了普通文本。服务器可能没有启用该模型的工具调用解析器。",
            )
        if not self._text(item):
            return say("The reply is empty, apart from any reasoning.", "除推理过程外，回复为空。")
        if "entry_point" in case:
            return say("No code was found in the reply.", "回复中没有找到代码。")
        if case.get("metric") == "json_schema":
            return say("The reply is not JSON.", "回复不是合法的 JSON。")
        return say(
            f"No answer could be read from the reply. Expected: {item['expected']}.",
            f"无法从回复中读出答案。参考答案：{item['expected']}。",
        )

    def _worded(self, verdict: str, wording: dict[str, tuple[str, str]]) -> str:
        fitting = (self.say(*words).format(verdict[len(a) :]) for a, words in wording.items() if verdict.startswith(a))
        return next(fitting, "")

    def mistake(self, item: Line) -> str:
        """What is wrong with a reply that could be read."""
        say, case, answer = self.say, self._case(item), str(item.get("answer") or "")
        metric, expected = case.get("metric"), item["expected"]
        if "judge_call_id" in item:
            return say(
                "The judge found that the reply does not agree with the expected answer.",
                "评判模型认为回复与参考答案不符。",
            )
        if "entry_point" in case:
            return self._worded(answer, _CODE_VERDICTS) or answer
        if metric == "pattern":
            return say(f"The pattern {expected} is not found in the reply.", f"回复中找不到模式 {expected}。")
        if metric == "json_schema" and isinstance(expected, str) and (found := json_in(self._text(item))):
            error = next(schema_validator(expected).iter_errors(found[1]))
            return say(
                f"The JSON does not fit the schema at {error.json_path}: ",
                f"JSON 在 {error.json_path} 处不符合 schema：",
            ) + str(error.message)
        if "tools" in case:
            made = (
                say("It called no tool", "没有调用工具")
                if answer == "none"
                else say(f"It called {answer}", f"调用了 {answer}")
            )
            return self._worded(answer, _CALL_VERDICTS) or made + say(
                f". Expected: {expected}", f"。参考答案：{expected}"
            )
        if score := next(iter(item["scores"].values()), 0):
            return say(f"Its metric gave it {score:g} of 1.", f"该指标给出 {score:g} 分（满分 1 分）。")
        wanted = say(" or ", "或").join(f"“{one}”" for one in (expected if isinstance(expected, list) else [expected]))
        if not answer:
            return say(f"The reply does not give {wanted}.", f"回复没有给出{wanted}。")
        answer = clipped(str(answer), LONGEST_ANSWER)  # the whole reply stands below
        return say(f"It answered “{answer}”, where {wanted} was expected.", f"回答是“{answer}”，而参考答案是{wanted}。")

    def evidence(self, item: Line) -> Iterator[Piece]:
        say, case = self.say, self._case(item)
        if samples := item.get("samples"):
            for place, sample in enumerate(samples, start=1):
                cause = [] if sample["status"] == "correct" else [Paragraph(self.cause({**item, **sample}))]
                pieces = [*cause, *self._reply(sample, case)]
                yield Sample(say(f"Sample {place}", f"样本 {place}"), sample["status"], pieces)
        else:
            yield from self._reply(item, case)
        if "test" in case:
            yield Quote(say("The tests", "测试代码"), case["test"].strip("\n"), "code", folded=True)
        elif case.get("metric") == "json_schema" and isinstance(case["expected"], str):
            yield Quote(say("The schema", "预期的 schema"), as_json(msgspec.json.decode(case["expected"])), "code")
        elif "judge_call_id" in item:
            yield Quote(say("The expected answer", "参考答案"), str(item["expected"]))

    def _reply(self, sample: Line, case: Case) -> Iterator[Piece]:
        for piece in self.reply_of(sample["call_id"]):
            if isinstance(piece, Quote) and "entry_point" in case and not piece.folded:
                piece.form = "code"
            yield piece
        if "entry_point" in case and (code := program(self._text(sample), case["prompt"], case["entry_point"])):
            yield Quote(self.say("The code that ran", "实际运行的代码"), code.strip("\n"), "code", folded=True)
