"""GSM8K: 1,319 word problems of grade-school arithmetic (Cobbe et al. 2021, MIT licence)."""

import dataclasses
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from metax_bench.client.request import Message
from metax_bench.config.datasets import Download, is_collection, read_file, text_of
from metax_bench.config.options import option
from metax_bench.config.rows import json_rows
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.suites.quality import standins
from metax_bench.suites.quality.cases import Origin, Published
from metax_bench.suites.quality.grading import Line, answers
from metax_bench.suites.quality.metrics import number
from metax_bench.suites.quality.suite import Item, Items, Scored, user

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

_HOME = "https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data"
TEST = Download(
    "gsm8k-test.jsonl", f"{_HOME}/test.jsonl", "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"
)
TRAIN = Download(
    "gsm8k-train.jsonl", f"{_HOME}/train.jsonl", "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465"
)

# The authors set no prompt. This one is verl's, and asks for the mark that their scoring rule needs.
TEMPLATE = '{question} Let\'s think step by step and output the final answer after "####".'
_FINAL = re.compile(r"#### (-?\d[\d,]*(?:\.\d+)?)\s*$", re.ASCII)
_AUTHORS_MARK = re.compile(r"#### (-?[0-9.,]+)")

Problems = list[tuple[str, str]]


def authors_number(text: str) -> str | None:
    """GSM8K's own rule: the first mark's digits as they stand, without commas."""
    found = _AUTHORS_MARK.search(text)
    return found[1].replace(",", "") if found else None


def _problems(content: bytes, name: str) -> Problems:
    rows = json_rows(name, text_of(content, name), {"question": (), "answer": ()}, ("question", "answer"))
    if odd := next((row for row in rows if not _FINAL.search(str(row.values["answer"]))), None):
        raise SettingsError(f"{odd.where}: the answer does not end in '#### NUMBER'. For other data, use run custom.")
    return [(str(row.values["question"]), row.values["answer"]) for row in rows]


@dataclasses.dataclass(kw_only=True)
class Gsm8k(Scored):
    """GSM8K: accuracy on 1,319 word problems of arithmetic, beside time and cost."""

    name = evaluator = "gsm8k"
    official_rules: ClassVar = {"gsm8k.strict_accuracy": "openai/grade-school-math, grade_school_math/dataset.py"}
    title = "GSM8K", "GSM8K"
    rule = (
        "accuracy compares the value of the marked answer, or else of the last number. strict_accuracy is the "
        "authors' rule: the first number after ####, compared as text.",
        "accuracy 比较所标出答案（没有则取最后一个数）的数值。strict_accuracy 是作者的规则：取第一个 #### 之后的数，按文本比较。",
    )
    download = TEST
    published = Published(TEST.sha256, 1319, "8efbcdca3eb630c1fdb342fc972e6e9ba2fb75dd2c1a2e56c670f86515320e3d")

    shots: int = option(0, "Worked examples before each question: the first of the training set.", least=0)

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        for answer in answers(evidence):
            expected = answer.case["expected"]
            strict = {"gsm8k.strict_accuracy": float(authors_number(answer.text) == expected)}
            yield answer.line("gsm8k.accuracy", number(answer.text, expected), strict)

    def load(self, stand_in: bool) -> Items:
        origin: Origin
        if stand_in:
            examples, problems = (
                standins.WORD_PROBLEMS[: standins.EXAMPLES],
                standins.WORD_PROBLEMS[standins.EXAMPLES :],
            )
            digest, origin = json_sha256(problems), "stand-in"
        else:
            path = self.data or TEST.path()
            content = read_file(path, r"test\.jsonl", "test.jsonl")
            problems, examples = _problems(content, str(path)), self._examples()
            digest, origin = sha256(content), "published" if sha256(content) == TEST.sha256 else "altered"
        if len(examples := examples[: self.shots]) < self.shots:
            raise SettingsError(f"--shots is {self.shots}, but the data has only {len(examples)} examples.")
        shots: list[Message] = []
        for question, answer in examples:
            shots += [user(TEMPLATE.format(question=question)), {"role": "assistant", "content": answer}]
        items = [
            Item(
                str(place),
                [*shots, user(TEMPLATE.format(question=question))],
                {"expected": _FINAL.findall(answer)[0].replace(",", "")},
            )
            for place, (question, answer) in enumerate(problems)
        ]
        protocol = f"{self.shots}-shot chat, of our own" if shots else "zero-shot chat, with verl's prompt"
        return Items(
            items=items,
            sha256=digest,
            origin=origin,
            published=not shots,
            scaffold={
                "protocol": protocol,
                "template": TEMPLATE,
                "shots": self.shots,
                "shots_sha256": json_sha256(examples) if shots else None,
            },
            scores=["accuracy", "strict_accuracy"],
        )

    def _examples(self) -> Problems:
        if not self.shots:
            return []
        path = self.data or TRAIN.path()
        if self.data and not is_collection(path):
            path = next(iter(sorted(path.parent.glob("*train*.jsonl"))), None) or path.with_name("train.jsonl")
        return _problems(read_file(path, r"train(?!_socratic)\w*\.jsonl", "train.jsonl, for --shots"), str(path))
