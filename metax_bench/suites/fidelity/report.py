"""The fidelity suite's part of a report."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.summary import Measurement
from metax_bench.language import simulated_mark
from metax_bench.report.attribution import verdict_name
from metax_bench.report.document import Bullets, Command, Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, interval_text, value_text
from metax_bench.report.sentences import Sentences
from metax_bench.suites.fidelity.explanation import FidelityExplainer, Prompts
from metax_bench.suites.fidelity.ladder import LADDER, figure
from metax_bench.suites.fidelity.prompts import group_name
from metax_bench.suites.fidelity.wording import WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

COLUMNS = ("kl", "top_token_agreement", "parting_rate", "same_text")


class FidelityLayout(Layout):
    wording = WORDING
    headlines = ("kl", "parting_rate")
    explainer, question_source = FidelityExplainer, Prompts

    @property
    def _findings(self) -> list[Finding]:
        return [finding for finding in self.summary.findings if finding.code == "same_model"]

    @property
    def _earlier(self) -> dict[str, Any] | None:
        return (self.plan.provenance.scaffold or {}).get("reference")

    def _reference(self, finding: Finding) -> str:
        if earlier := self._earlier:
            day, mark = earlier["created"][:10], simulated_mark(self.say, earlier["simulated"])
            return str(earlier["model"]) + self.say(f" of {day}", f"（{day} 的记录）") + mark
        return str(finding.params["reference"])

    def _find(self, name: str, model: str, group: str | None = None) -> Measurement | None:
        return self.summary.find(f"fidelity.{name}", model, group)

    def _distance(self, finding: Finding) -> Measurement | None:
        return self._find("parting_rate" if finding.params["from_text"] else "kl", finding.params["model"])

    def title(self) -> str:
        return self.say("Fidelity: ", "精度对齐：") + self.say(", ", "、").join(self.plan.models)

    def result(self) -> list[Part]:
        verdicts = [part for finding in self._findings for part in self._verdict(finding)]
        return [*(verdicts or self._recorded()), self._distances()]

    def _recorded(self) -> list[Part]:
        say, model, twice = self.say, self.plan.models[0], self._find("same_text", self.plan.models[0])
        if not (twice and twice.n):
            return [Paragraph(say(f"{model} answered no prompt twice.", f"{model} 没有对任何提示词回答两次。"))]
        text = say(
            f"This run records {model} as a reference, and compares nothing with it yet. To test a target against it:",
            f"本次运行把 {model} 记录为基准，尚未与任何模型比较。要用它检验某个目标：",
        )
        return [Paragraph(text), Command("metax-bench run fidelity --reference THIS_FOLDER --target URL")]

    def _verdict(self, finding: Finding) -> list[Part]:
        say, model, reference = self.say, finding.params["model"], self._reference(finding)
        answer = {
            "established": say(
                f"Yes: {model} answers as {reference} does, within the tolerance.",
                f"一致：在容差之内，{model} 的回答与 {reference} 相同。",
            ),
            "contradicted": say(
                f"No: {model} does not answer as {reference} does. That shows a change, and not which is better.",
                f"不一致：{model} 的回答与 {reference} 不同。这说明模型有变化，但不说明孰优孰劣。",
            ),
            "not established": say(
                f"Undecided: this run does not show whether {model} answers as {reference} does.",
                f"尚无定论：本次运行不能说明 {model} 的回答是否与 {reference} 相同。",
            ),
        }[finding.verdict]
        words = Sentences(say, WORDING)
        causes = [words.flag(Flag(each["code"], params=each["params"])).message for each in finding.params["causes"]]
        basis = words.format_field(finding.params["basis"][1:], "sentences")  # the first is the verdict again
        opening = say(" ", "").join(filter(None, [answer, self._size(finding)]))
        return [Paragraph(opening), *([Bullets(causes)] if causes else []), Paragraph(basis)]

    def _size(self, finding: Finding) -> str:
        """The distance in everyday terms: against the tolerance, and on the ladder."""
        say, distance, from_text = self.say, self._distance(finding), finding.params["from_text"]
        tolerance = self._find("tolerance", finding.params["model"])
        if not (distance and distance.ci and tolerance and tolerance.value) or (value := distance.value) is None:
            return ""
        if not value:
            return say("No difference was seen.", "未观察到任何差异。")
        times, share = figure(value / tolerance.value), number(value / tolerance.value, "share")
        amount = (f"{times} times", f"{times} 倍") if value > tolerance.value else (f"{share} of", share)
        rungs = [rung for rung in LADDER if rung.distance(from_text)]
        nearest = min(rungs, key=lambda rung: abs(math.log(rung.distance(from_text) / value)))
        ratio, (english, chinese) = value / nearest.distance(from_text), nearest.name
        size = ("more than", "大于") if ratio > 2 else ("less than", "小于") if ratio < 0.5 else ("about", "大致相当于")
        return say(
            f"The difference is {amount[0]} the tolerance, and {size[0]} what we measured for {english} on one small "
            "model.",
            f"差距为容差的 {amount[1]}，{size[1]}我们在一个小模型上改用“{chinese}”时测得的差距。",
        )

    def _distances(self) -> Table:
        say, words, rows = self.say, Sentences(self.say, WORDING), []
        found = {f.params["model"]: verdict_name(f.verdict, self.say) for f in self._findings}
        for model in self.plan.models:
            values = [self._find(name, model) for name in COLUMNS]
            verdict = found.get(model) or say("the reference, asked again", "基准（再问一次）")
            rows.append([model, verdict, f"{values[-1].n if values[-1] else 0:,}", *map(value_text, values)])
        names = [words.measurement(f"fidelity.{name}", "") for name in COLUMNS]
        note = say(
            "KL divergence is 0 where two models give every token the same chance. Even the same weights word some "
            "replies differently.",
            "两个模型给每个 token 的概率完全相同时，KL 散度为 0。即使权重相同，也会有一些回复措辞不同。",
        )
        header = [say("Model", "模型"), say("Same model", "同一模型"), say("Prompts", "提示词数"), *names]
        return Table(say("Distance from the reference", "与基准的差距"), header, rows, labels=2, note=note)

    def details(self) -> list[Section]:
        say, findings = self.say, [f for f in self._findings if (distance := self._distance(f)) and distance.n]
        furthest: list[Part] = [self._furthest(finding) for finding in findings if finding.params["furthest"]]
        return [
            Section(say("Where they part most", "分歧最大之处"), furthest),
            Section(say("Intervals", "置信区间"), [self._intervals(finding) for finding in findings]),
            Section(say("The ladder", "参照阶梯"), self._ladder() if findings else []),
        ]

    def _furthest(self, finding: Finding) -> Table:
        say, from_text = self.say, finding.params["from_text"]
        rows = [
            [each["prompt"], each["reference"], each["reply"], number(each["tokens" if from_text else "kl"])]
            for each in finding.params["furthest"]
        ]
        measure = say("Parts at about token", "约在第几个 token 分歧") if from_text else "KL"
        header = [
            say("Prompt", "提示词"),
            say("The reference", "基准的回复"),
            say("This model", "该模型的回复"),
            measure,
        ]
        return Table(finding.params["model"], header, rows, labels=3)

    def _intervals(self, finding: Finding) -> Table:
        say, words, model = self.say, Sentences(self.say, WORDING), finding.params["model"]
        named = [(words.measurement(f"fidelity.{name}", ""), self._find(name, model)) for name in COLUMNS]
        tested = words.measurement("fidelity.parting_rate" if finding.params["from_text"] else "fidelity.kl", "")
        groups = (m for m in self.summary.measurements if m.name == "fidelity.distance_by_group")
        parts: list[tuple[str, Measurement | None]] = [
            (group_name(m.group or "", say), m) for m in groups if m.qualified_model == model
        ]
        parts.append((say("the reference's own noise", "基准自身的波动"), self._find("noise", model)))
        named += [(f"{tested}{say(': ', '：')}{part}", m) for part, m in parts]
        rows = [[name, value_text(m), interval_text(m), f"{m.n:,}"] for name, m in named if m and m.n]
        return Table(
            model, say("Measurement,Value,95% interval,Prompts", "指标,数值,95% 区间,提示词数").split(","), rows
        )

    def _ladder(self) -> list[Part]:
        """No table, since `verify` takes a table's figures to follow from the evidence."""
        say = self.say
        origin = say(
            "These figures are not from this run. They were measured on one small model, SmolLM2-135M-Instruct on "
            "llama.cpp, against its F16 form. Another model may move more or less, so they give a scale and name no "
            "cause.",
            "以下数字并非来自本次运行，而是在一个小模型（llama.cpp 上的 SmolLM2-135M-Instruct，以其 F16 版本为基准）上测得。"
            "其他模型的变化可能更大或更小，因此它们只提供尺度，不能据此断定原因。",
        )
        line = say("With {}: KL {}; replies part at {} of tokens.", "{}：KL 为 {}，每 token 分歧率为 {}。")
        rungs = [line.format(say(*rung.name), figure(rung.kl), number(rung.parting_rate, "share")) for rung in LADDER]
        return [Paragraph(origin), Bullets(rungs)]

    def method(self) -> list[Part]:
        text = self.say(
            "Every model gets the same prompts at temperature 0, and the reference gets them twice. Two replies are "
            "compared up to and including the token at which they part, since their contexts differ after it. KL "
            "divergence covers the tokens that either server lists and one bucket for the rest; it is averaged within "
            "a prompt, and then over prompts. Without log-probabilities, the test is how often replies part. The "
            "finding is established if the whole 95% interval is within the tolerance, and contradicted if it is "
            "wholly beyond. A server that recognises these prompts could answer them with another model.",
            "每个模型都在温度为 0 时回答同样的提示词，基准回答两次。两条回复只比较到出现分歧的那个 token 为止，"
            "因为此后的上下文已不相同。KL 散度涵盖任一服务器列出的 token，其余的合为一项；先在每条提示词内取平均，"
            "再对各提示词取平均。没有对数概率时，检验的是回复出现分歧的频率。整个 95% 区间都在容差之内则为“已确认”，"
            "完全超出则为“有反证”。能识别这些提示词的服务器，有可能改用另一个模型作答。",
        )
        if not (earlier := self._earlier):
            return [Paragraph(text)]
        origin = self.say(
            f"The reference's answers were copied from the run {earlier['run_id']}, whose seal has the SHA-256 "
            f"{earlier['seal_sha256']}. Only that run's folder shows where they came from.",
            f"基准的回复复制自运行 {earlier['run_id']}，其封印的 SHA-256 为 {earlier['seal_sha256']}。"
            "这些回复的来源只能凭那次运行的文件夹核验。",
        )
        return [Paragraph(text), Paragraph(origin)]

    def captions(self) -> dict[str, str]:
        return {
            "ladder": self.say(
                "The distance from the reference with its 95% interval, among changes measured on one small model. "
                "Whatever is wholly in the green passes.",
                "与基准的差距及其 95% 区间，灰点是在一个小模型上测得的已知改动。完全落在绿色区域内即为通过。",
            ),
            "prompts": self.say(
                "The distance for each kind of prompt, with its 95% interval.", "各类提示词的差距及其 95% 区间。"
            ),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.report.canvas import canvas
        from metax_bench.suites.fidelity.plots import plot_groups, plot_ladder

        summary = self.summary
        findings = [f for f in self._findings if (distance := self._distance(f)) and distance.n]
        if not (models := [finding.params["model"] for finding in findings]):
            return
        with canvas(figures / "ladder.png", summary, 1, len(models), 3.6 * len(models), share_y=False) as sheet:
            for axes, model in zip(sheet.axes, models, strict=True):
                plot_ladder(axes, summary, model, sheet.say)
        if any(m.name == "fidelity.distance_by_group" for m in summary.measurements):
            with canvas(figures / "prompts.png", summary, 1, len(models), 2.8 * len(models), share_y=False) as sheet:
                for axes, model in zip(sheet.axes, models, strict=True):
                    plot_groups(axes, summary, model, sheet.say)
