"""The needle suite's part of a report: the longest context that works, and the map of what was found."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from metax_bench.evidence.summary import Summary
from metax_bench.language import Language, Wording
from metax_bench.report.document import Paragraph, Part, Table
from metax_bench.report.layout import interval_text, value_text
from metax_bench.suites.quality.needle.evaluate import scripts_of
from metax_bench.suites.quality.needle.explanation import NeedleExplainer, NeedleQuestions
from metax_bench.suites.quality.report import QualityLayout

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

WORDING: Wording = {
    "cut_prompts": (
        "{model}: the server counted far fewer tokens than were sent in {count:,} prompts, and at most {most:,}. It "
        "seems to cut long prompts without saying so. Raise its context.",
        "{model}：有 {count:,} 条提示词被服务器计得远少于实际发送的 token 数，最多只有 {most:,} 个。"
        "服务器似乎在悄悄截断长提示词，请调大其上下文长度。",
    ),
    "other_lengths": (
        "{model}: the server's count does not confirm the length of {count:,} of {n:,} prompts, so lengths are only "
        "rough. calls.jsonl has each prompt_tokens.",
        "{model}：{n:,} 条提示词中有 {count:,} 条的长度未得到服务器计数的确认，因此长度只是大致数值。"
        "各条的 prompt_tokens 见 calls.jsonl。",
    ),
    "name.longest_context": ("Longest context that works (tokens)", "可用的最长上下文（token）"),
    "name.found": ("Facts found", "找到的比例"),
    "name.refused": ("Prompts refused as too long", "因过长被拒绝的提示词数"),
    "field.depth": ("Depth (%)", "深度（%）"),
    "field.depths": ("Depths (%)", "深度（%）"),
    "field.length": ("Length (tokens)", "长度（token）"),
    "field.lengths": ("Lengths (tokens)", "长度（token）"),
    "field.refused": ("Refused as too long", "因过长被拒绝"),
    "field.facts": ("Facts at each place", "每个位置的事实数"),
    "field.pass_share": ("Share that must be found", "须找到的比例"),
    "field.template_zh": ("Chinese template", "中文模板"),
    "field.template_en": ("English template", "英文模板"),
}


def script_name(script: str, say: Language) -> str:
    return say("Chinese", "中文") if script == "zh" else say("English", "英文")


def cell_text(summary: Summary, model: str, group: str, say: Language) -> str:
    """How many facts were found, of how many."""
    if not (found := summary.find("needle.found", model, group)):
        return "–"
    if (refused := summary.find("needle.refused", model, group)) and refused.value == refused.n:
        return say("refused", "被拒绝")
    return f"{round((found.value or 0) * found.n)}/{found.n}"


class NeedleLayout(QualityLayout):
    wording: ClassVar = {**QualityLayout.wording, **WORDING}
    headlines = ("longest_context",)
    explainer, question_source = NeedleExplainer, NeedleQuestions
    cut_off = "a reply that was cut off counts if it had named the code", "被截断的回复若已给出口令则照常计分"

    def result(self) -> list[Part]:
        verdicts = [Paragraph(self._longest(model) + self._cut_off(model)) for model in self.plan.models]
        return [*verdicts, self._lengths(), *self._rivals(), self._overview(), self._outcomes()]

    def _cut_off(self, model: str) -> str:
        if not ((count := self._find("truncated", model)) and count.value):
            return ""
        return self.say(
            f" Replies that were cut off without the code count as misses ({count.value:,}), so a higher --max-tokens may show more.",
            f"未给出口令就被截断的回复（{count.value:,} 次）计为未找到，调高 --max-tokens 后结果可能更好。",
        )

    def _longest(self, model: str) -> str:
        say, longest = self.say, self._find("longest_context", model)
        if not longest or longest.value is None:
            return say(f"{model} has no score at the shortest length.", f"{model} 在最短的长度上没有得分。")
        works = (
            say(
                f"{model} works up to {longest.value:,} tokens",
                f"{model} 可用的最长上下文为 {longest.value:,} 个 token",
            )
            if longest.value
            else say(f"{model} works at none of these lengths", f"{model} 在这些长度上均不可用")
        )
        if not (beyond := next((length for length in self.plan.settings["lengths"] if length > longest.value), None)):
            return works + say(", the longest that was tried.", "，这也是所测的最大长度。")
        cells = [(script, f"{script}/{beyond}") for script in scripts_of(self.plan)]
        if all(self.summary.find("needle.refused", model, group) for _, group in cells):
            return works + say(
                f". The server refuses {beyond:,} as too long.", f"。服务器以过长为由拒绝了 {beyond:,}。"
            )
        if not all(self.summary.find("needle.found", model, group) for _, group in cells):
            return works + say(f". {beyond:,} was not scored in full.", f"。{beyond:,} 未完整评分。")
        counts = [f"{script_name(script, say)} {cell_text(self.summary, model, group, say)}" for script, group in cells]
        return works + say(
            f". Found at {beyond:,}: {', '.join(counts)}.", f"。在 {beyond:,} 处找到：{'，'.join(counts)}。"
        )

    def _lengths(self) -> Table:
        say, lengths = self.say, self.plan.settings["lengths"]
        rows = [
            [
                model,
                script_name(script, say),
                *(cell_text(self.summary, model, f"{script}/{length}", say) for length in lengths),
                value_text(self.summary.find("needle.longest_context", model, script)),
            ]
            for model, script in product(self.plan.models, scripts_of(self.plan))
        ]
        header = [say("Model", "模型"), say("Text", "文本"), *(f"{n:,}" for n in lengths), say("Longest", "最长可用")]
        share = f"{100 * self.plan.settings['pass_share']:g}%"
        note = say(
            f"A length works if at least {share} of the facts are found in it, and in every shorter one. With few "
            "facts, one miss can decide; --facts asks more.",
            f"某一长度及所有更短的长度都至少找到 {share} 的事实，该长度才算可用。事实较少时，一次失误就可能改变结论；可用 --facts 增加。",
        )
        return Table(
            say("Facts found, by the prompt's tokens", "各提示词长度（token）下找到的事实"), header, rows, 2, note
        )

    def _groups(self) -> Table:
        say, rows = self.say, []
        for length in self.plan.settings["lengths"]:
            scores = [self.summary.find("needle.accuracy", model, str(length)) for model in self.plan.models]
            rows.append([f"{length:,}", *(f"{value_text(score)} ({interval_text(score)})" for score in scores)])
        caption = say("Accuracy by length, with 95% intervals", "各长度的准确率及其 95% 区间")
        return Table(caption, [say("Tokens", "token 数"), *self.plan.models], rows)

    def captions(self) -> dict[str, str]:
        return {
            "needle": self.say(
                "Facts found, by the prompt's length and the fact's depth in it. Blue is all, orange none, and grey "
                "a length that the server refused.",
                "按提示词长度和事实所在深度统计找到的事实。蓝色为全部找到，橙色为均未找到，灰色为服务器拒绝的长度。",
            )
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.report.canvas import canvas
        from metax_bench.suites.quality.needle.plots import plot_needles

        models, scripts = self.plan.models, scripts_of(self.plan)
        height = 0.3 + len(models) * (1.1 + 0.32 * min(len(self.plan.settings["depths"]), 20))
        with canvas(figures / "needle.png", self.summary, len(scripts), len(models), height) as sheet:
            for axes, (model, script) in zip(sheet.axes, product(models, scripts), strict=True):
                plot_needles(axes, self.plan, self.summary, model, script, sheet.say)
