"""One instance for its reader: the issue, the patch, and what its tests said."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from metax_bench.config.datasets import cache_dir
from metax_bench.evidence.record import Operation
from metax_bench.harness.kept import kept
from metax_bench.report.document import Notice, Paragraph
from metax_bench.report.explanation import Explainer, Line, Piece, Question, Questions, QuestionSource, Quote
from metax_bench.suites.swebench.instances import VERIFIED, data_sha256, read_instances
from metax_bench.suites.swebench.names import LOG_FILE, PATCH_FILE, REPORT_FILE, TESTS_FILE, read_report
from metax_bench.suites.swebench.wording import OUTCOME_NAMES


class Issues(QuestionSource):
    def usual_places(self) -> list[Path]:
        return [cache_dir() / VERIFIED.name]

    def read(self, path: Path) -> tuple[str, Questions]:
        instances = read_instances(path)[0]
        return data_sha256(instances), {name: Question.of(each.problem_statement) for name, each in instances.items()}


class InstanceExplainer(Explainer):
    columns = ("calls",)

    def _kept(self, item: Line, name: str) -> str:
        """By the last operation that kept such a file."""
        operations = (msgspec.convert(line, Operation) for line in reversed(self.records.operations_of(item)))
        return next(filter(None, (kept(self.folder, operation, name) for operation in operations)), "")

    def why(self, item: Line) -> Iterator[Piece]:
        say, status = self.say, item["status"]
        sentence = say(*OUTCOME_NAMES[status]) + say(". ", "。") + str(item.get("error") or "")
        yield (Paragraph if status == "resolved" else Notice)(sentence.strip())
        report = read_report(self._kept(item, REPORT_FILE), item["item"])
        titles = {
            "FAIL_TO_PASS": say("Tests that it should have fixed", "应当修复而未通过的测试"),
            "PASS_TO_PASS": say("Tests that it broke", "被破坏的测试"),
        }
        for kind, tests in report.tests_status.items() if report else ():
            if kind in titles and (failed := tests.get("failure")):
                yield Quote(titles[kind], "\n".join(failed), "code")

    def evidence(self, item: Line) -> Iterator[Piece]:
        say = self.say
        if patch := self._kept(item, PATCH_FILE):
            yield Quote(say("The patch", "补丁"), patch, "diff")
        elif calls := self.records.calls_of(item):
            yield Paragraph(
                say("The agent left no patch. This is its last turn.", "智能体没有留下补丁。以下是它的最后一轮。")
            )
            yield from [Notice(error)] if (error := self.error_of(calls[-1])) else self.reply_of(calls[-1]["id"])
        for name, title in (
            (TESTS_FILE, say("The tests' output", "测试输出")),
            (LOG_FILE, say("The harness's log", "评测程序的日志")),
        ):
            if text := self._kept(item, name):
                yield Quote(title, text, "code", folded=True)
