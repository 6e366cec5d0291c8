"""The scored suites' part of a report: accuracy, time and cost side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from metax_bench import plugins
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.explanation import QuestionSource
from metax_bench.report.layout import Layout, cost_text, interval_text, value_text
from metax_bench.report.sentences import Sentences
from metax_bench.suites.quality.cases import STATUSES, TIMED, UNSCORED
from metax_bench.suites.quality.explanation import ScoredExplainer, ScoredQuestions
from metax_bench.suites.quality.grading import benchmark_of
from metax_bench.suites.quality.wording import WORDING

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence


def headline(suite: str) -> str:
    return f"{suite}.{plugins.load('suites', suite).headline}"


def status_names(say: Language) -> dict[str, str]:
    names = say("Correct,Wrong,Unparsed,Truncated,Failed", "正确,错误,无法解析,被截断,调用失败")
    return dict(zip(STATUSES, names.split(","), strict=True))


def group_scores(summary: Summary) -> dict[str, dict[str | None, Measurement]]:
    """By group, then by model."""
    scores: dict[str, dict[str | None, Measurement]] = {}
    for measurement in summary.measurements:
        if measurement.group and not measurement.name.endswith((".gap", ".agreement")):
            scores.setdefault(measurement.group, {})[measurement.qualified_model] = measurement
    return dict(sorted(scores.items()))


class QualityLayout(Layout):
    wording = WORDING
    explainer = ScoredExplainer
    question_source: ClassVar[type[QuestionSource]] = ScoredQuestions
    cut_off = "a reply that was cut off scores 0", "被截断的回复计 0 分"

    @property
    def _suite(self) -> str:
        return self.plan.provenance.suite

    @property
    def _scaffold(self) -> dict[str, Any]:
        return self.plan.provenance.scaffold or {}

    def _find(self, name: str, model: str) -> Measurement | None:
        return self.summary.find(f"{self._suite}.{name}", model)

    def title(self) -> str:
        say = self.say
        name = say(*benchmark_of(self.plan).title)
        if self._scaffold["origin"] == "stand-in":
            name = say(f"Stand-in items for {self._suite}", f"{self._suite} 的替代题")
        return name + say(": ", "：") + say(", ", "、").join(self.plan.models)

    def result(self) -> list[Part]:
        sentences = [Paragraph(self._sentence(model)) for model in self.plan.models]
        return [*sentences, self._overview(), self._outcomes(), *self._rivals()]

    def _rivals(self) -> list[Part]:
        """Which models differ."""
        say, rows, leads = self.say, [], []
        for gap in (each for each in self.summary.measurements if each.name == f"{self._suite}.gap"):
            model, other, (low, high) = gap.qualified_model or "", gap.group or "", gap.ci or (0, 0)
            if self.plan.models.index(model) < self.plan.models.index(other):  # its mirror image has the row
                continue
            verdict = say("no detectable difference", "未检出差异") if gap.ci else say("too few items", "题目太少")
            if low > 0 or high < 0:
                verdict = say("higher", "更高") if low > 0 else say("lower", "更低")
                better, worse = (model, other) if low > 0 else (other, model)
                leads.append(say(f"{better} scores higher than {worse}.", f"{better} 的得分高于 {worse}。"))
            interval = f"{100 * low:+.1f} {say('to', '至')} {100 * high:+.1f}" if gap.ci else "–"
            same = value_text(self.summary.find(f"{self._suite}.agreement", model, other))
            rows.append([model, other, verdict, f"{100 * (gap.value or 0):+.1f}", interval, same, f"{gap.n:,}"])
        header = say(
            "Model,Against,Verdict,Gap (pp),95% interval,Same score,Items",
            "模型,对比,结论,差距（百分点）,95% 区间,得分相同,题数",
        )
        note = say(
            "Each test is paired by item, and all the intervals hold together in 95% of runs. Any gap within an "
            "interval remains possible.",
            "各检验均按题目配对，全部区间同时成立的概率为 95%。区间内的任何差距仍有可能。",
        )
        none = say("These items show no difference between the models.", "这些题目未显示出模型之间的差异。")
        table = Table(say("Which models differ", "哪些模型存在差异"), header.split(","), rows, 3, note)
        return [Paragraph(say(" ", "").join(leads) or none), table] if rows else []

    def _sentence(self, model: str) -> str:
        say, score = self.say, self.summary.find(headline(self._suite), model)
        if not score:
            return say(f"{model} has no scored item.", f"{model} 没有已评分的题目。")
        value, interval = value_text(score), interval_text(score)
        return say(
            f"{model} scored {value} on {score.n:,} item{'s' if score.n != 1 else ''} (95% interval: {interval}).",
            f"{model} 在 {score.n:,} 道题上得分 {value}（95% 区间：{interval}）。",
        )

    def _scores(self) -> list[Measurement]:
        return [m for m in self.summary.measurements if m.unit == "share" and not m.group]

    def _overview(self) -> Table:
        say, names = self.say, list(dict.fromkeys(score.name for score in self._scores()))
        beside = {
            f"{self._suite}.ttft_ms.p50": "TTFT",
            f"{self._suite}.total_ms.p50": say("Total", "总耗时"),
            f"{self._suite}.output_tokens.p50": say("Output tokens", "输出 token"),
        }
        rows = []
        for model in self.plan.models:
            price = cost_text(self.summary.find("cost.total", model), say)
            rows.append([model, *(value_text(self.summary.find(name, model)) for name in (*names, *beside)), price])
        sentences = Sentences.of(self.plan, say)
        header = [say("Model", "模型"), *(sentences.measurement(name, "share") for name in names), *beside.values()]
        caption = say(
            "Scores, median times in milliseconds, median length, and the cost of the whole run",
            "得分、耗时中位数（毫秒）、长度中位数，以及整次运行的费用",
        )
        return Table(caption, [*header, say("Cost", "费用")], rows)

    def _outcomes(self) -> Table:
        say, models, names = self.say, self.plan.models, status_names(self.say)
        caption = say("Replies by outcome; all are in the denominator", "各类结果的回复数；全部计入分母")
        if any(count.value for model in models if (count := self._find(UNSCORED, model))):
            names[UNSCORED] = say("Unscored", "未评分")
            caption += say(", except the unscored", "（未评分的除外）")
        rows = [[model, *(value_text(self._find(status, model)) for status in names)] for model in models]
        return Table(caption, [say("Model", "模型"), *names.values()], rows)

    def details(self) -> list[Section]:
        say = self.say
        scores = self.measurement_table(say("Scores", "得分"), self._scores())
        if official := ", ".join(dict.fromkeys(score.name for score in self._scores() if score.official)):
            scores.note = say(f"By the authors' own scoring rule: {official}.", f"采用作者自己的评分规则：{official}。")
        names = {f"{self._suite}.{metric}.{part}" for metric in TIMED for part in ("p50", "p95")}
        times = self.measurement_table(
            say("Times and lengths of the answered calls", "获得回复的调用的耗时与长度"),
            [measurement for measurement in self.summary.measurements if measurement.name in names],
        )
        parts: list[Part] = [table for table in (scores, times, self._groups()) if table.rows]
        return [Section(say("In detail", "详细数据"), parts)]

    def _groups(self) -> Table:
        say, rows = self.say, []
        for group, scores in group_scores(self.summary).items():
            cells = (f"{value_text(s)} ({interval_text(s)})" for s in map(scores.get, self.plan.models))
            rows.append([group, f"{max(score.n for score in scores.values()):,}", *cells])
        caption = say("Accuracy by subject, with 95% intervals", "各科目的准确率及其 95% 区间")
        return Table(caption, [say("Subject", "科目"), "n", *self.plan.models], rows)

    def method(self) -> list[Part]:
        say, scaffold = self.say, self._scaffold
        common = say(
            f"Reasoning is never scored, and {say(*self.cut_off)}. Intervals are exact binomial ones: they "
            "say how far the score may move on other items of the same kind. Times are those of this run's "
            "concurrency and prompts, which a server may have cached. Scores of different protocols do not compare.",
            f"推理过程从不参与评分，{say(*self.cut_off)}。置信区间为精确二项区间，表示换一批同类题目时得分可能的变动。"
            "耗时对应本次运行的并发数和提示词，服务器可能已缓存这些提示词。不同协议下的得分不可比较。",
        )
        facts = {name: value for name, value in scaffold.items() if name != "rubric" and value not in (None, "")}
        facts["data_sha256"] = self.plan.provenance.data_sha256
        rows = [[name, str(value).replace("\n", "\\n")] for name, value in facts.items()]
        table = Table(say("The protocol", "评测协议"), [say("Part", "项目"), say("Value", "取值")], rows, labels=2)
        rule = say(*benchmark_of(self.plan).rule)
        return [*([Paragraph(rule)] if rule else []), Paragraph(common), table]

    def captions(self) -> dict[str, str]:
        return {
            "quality": self.say(
                "Score, time and cost. Each diamond is a score or a median, and its line the 95% interval.",
                "得分、耗时与费用。菱形为得分或中位数，横线为其 95% 置信区间。",
            ),
            "subjects": self.say("Accuracy by subject, with 95% intervals.", "各科目的准确率及其 95% 置信区间。"),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.analysis.metrics import measured
        from metax_bench.report.canvas import canvas
        from metax_bench.report.plots import plot_distribution
        from metax_bench.suites.quality.plots import groups_height, plot_cost, plot_groups, plot_outcomes

        summary, models = self.summary, self.plan.models
        with canvas(figures / "quality.png", summary, columns=3, height=1.9 + 0.6 * len(models)) as sheet:
            plot_outcomes(sheet.axes[0], summary, models, sheet.say)
            plot_distribution(sheet.axes[1], measured(evidence.calls), "total_ms", models, sheet.say)
            plot_cost(sheet.axes[2], summary, models, sheet.say)
        if height := groups_height(summary, models):
            with canvas(figures / "subjects.png", summary, height=height) as sheet:
                plot_groups(sheet.axes[0], summary, models, sheet.say)
