"""One case of the race for its reader: its text, and each repeat's answer."""

from collections.abc import Iterator
from pathlib import Path

from metax_bench.config.settings import starter_root
from metax_bench.evidence.encoding import json_sha256
from metax_bench.report.document import Notice, Paragraph
from metax_bench.report.explanation import Explainer, Line, Piece, Question, Questions, QuestionSource, Quote, Sample
from metax_bench.suites.clis.task import SHIPPED_TASK, read_task


class Cases(QuestionSource):
    def usual_places(self) -> list[Path]:
        return [starter_root() / SHIPPED_TASK]

    def read(self, path: Path) -> tuple[str, Questions]:
        task = read_task(path, self.plan.settings.get("prompt", ""), self.plan.settings.get("limit"))
        return json_sha256(task.cases), {case.name: Question.of(case.text) for case in task.cases}


class RaceExplainer(Explainer):
    shares_names = False  # trials and requests are numbered

    def _cause(self, repeat: Line, expected: str) -> str:
        say = self.say
        causes = {
            "wrong": say(
                f"It answered “{repeat['label']}”, where “{expected}” was expected.",
                f"回答是“{repeat['label']}”，而参考答案是“{expected}”。",
            ),
            "unparsed": say("No label could be read from the answer.", "无法从回答中读出标签。"),
            "truncated": say("The reply was cut off at its cap.", "回复达到上限而被截断。"),
        }
        return causes.get(repeat["status"]) or str(repeat["error"])

    def why(self, item: Line) -> Iterator[Piece]:
        say, repeats = self.say, item["repeats"]
        misses = [
            say(f"Repeat {place}: ", f"第 {place} 次：") + self._cause(repeat, item["expected"])
            for place, repeat in enumerate(repeats, start=1)
            if repeat["status"] != "correct"
        ]
        right, n = len(repeats) - len(misses), len(repeats)
        tally = say(f"Correct in {right} of {n} repeats.", f"重复 {n} 次，其中 {right} 次正确。")
        yield Notice("\n".join([tally, *misses])) if misses else Paragraph(tally)

    def evidence(self, item: Line) -> Iterator[Piece]:
        say = self.say
        for place, repeat in enumerate(item["repeats"], start=1):
            said = {say("The answer", "回答"): repeat["answer"], say("The error", "错误信息"): repeat["error"]}
            quotes: list[Piece] = [Quote(title, text, "code") for title, text in said.items() if text]
            yield Sample(say(f"Repeat {place}", f"第 {place} 次"), repeat["status"], quotes)
