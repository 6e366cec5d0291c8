"""The scored suites' part of a report: accuracy, time and cost side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, cost_text, interval_text, value_text
from metax_bench.suites.quality.cases import STATUSES, TIMED

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

TITLES = {"gsm8k": "GSM8K", "mmlu": "MMLU", "cmmlu": "CMMLU", "humaneval": "HumanEval"}
_LETTERS = (
    "The answer is the letter that the reply names; none is guessed. The authors {}, so these scores are not official. "
    "accuracy is the mean over questions, and macro_accuracy the mean over subjects; the authors report the {}.",
    "答案取回复中明确给出的选项，从不猜测。作者{}，因此这些得分不是官方口径。"
    "accuracy 按题目平均，macro_accuracy 按科目平均；作者报告的是{}。",
)
RULES = {
    "gsm8k": (
        "accuracy compares the value of the marked answer, or else of the last number. strict_accuracy is the "
        "authors' rule: the first number after ####, compared as text.",
        "accuracy 比较所标出答案（没有则取最后一个数）的数值。strict_accuracy 是作者的规则：取第一个 #### 之后的数，按文本比较。",
    ),
    "mmlu": (
        _LETTERS[0].format("compare the letters' probabilities", "first"),
        _LETTERS[1].format("比较的是各选项的概率", "前者"),
    ),
    "cmmlu": (
        _LETTERS[0].format("compare probabilities, or draw a letter where they find none", "second"),
        _LETTERS[1].format("比较各选项的概率，或在找不到答案时随机选取", "后者"),
    ),
    "humaneval": (
        "Each reply's code ran with the authors' tests in a sandbox, and passes only if the tests reach their end. "
        "pass@k is the authors' unbiased estimate, averaged over problems.",
        "每次回复的代码都与作者的测试一起在沙箱中运行，测试全部跑完才算通过。pass@k 采用作者的无偏估计，按题目平均。",
    ),
    "custom": (
        "Each reply is scored by its row's metric. The questions are not in this folder; the expected answers are.",
        "每次回复按其所在行指定的指标评分。本文件夹不含问题，但包含预期答案。",
    ),
}


def headline(suite: str) -> str:
    return "humaneval.pass@1" if suite == "humaneval" else f"{suite}.accuracy"


def status_names(say: Language) -> dict[str, str]:
    names = say("Correct,Wrong,Unparsed,Truncated,Failed", "正确,错误,无法解析,被截断,调用失败")
    return dict(zip(STATUSES, names.split(","), strict=True))


def group_scores(summary: Summary) -> dict[str, dict[str | None, Measurement]]:
    """By group, then by model."""
    scores: dict[str, dict[str | None, Measurement]] = {}
    for measurement in summary.measurements:
        if measurement.group:
            scores.setdefault(measurement.group, {})[measurement.model] = measurement
    return dict(sorted(scores.items()))


class QualityLayout(Layout):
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
        name = TITLES.get(self._suite) or say("Own questions", "自定义题目")
        if self._scaffold["origin"] == "stand-in":
            name = say(f"Stand-in items for {self._suite}", f"{self._suite} 的替代题")
        return name + say(": ", "：") + say(", ", "、").join(self.plan.models)

    def result(self) -> list[Part]:
        return [*(Paragraph(self._sentence(model)) for model in self.plan.models), self._overview(), self._outcomes()]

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
        header = [say("Model", "模型"), *(name.partition(".")[2] for name in names), *beside.values()]
        caption = say(
            "Scores, median times in milliseconds, median length, and the cost of the whole run",
            "得分、耗时中位数（毫秒）、长度中位数，以及整次运行的费用",
        )
        return Table(caption, [*header, say("Cost", "费用")], rows)

    def _outcomes(self) -> Table:
        say = self.say
        rows = [[model, *(value_text(self._find(status, model)) for status in STATUSES)] for model in self.plan.models]
        caption = say("Replies by outcome; all are in the denominator", "各类结果的回复数；全部计入分母")
        return Table(caption, [say("Model", "模型"), *status_names(say).values()], rows)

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
            "Reasoning is never scored, and a reply that was cut off scores 0. Intervals are exact binomial ones: they "
            "say how far the score may move on other items of the same kind. Times are those of this run's "
            "concurrency and prompts, which a server may have cached. Scores of different protocols do not compare.",
            "推理过程从不参与评分，被截断的回复计 0 分。置信区间为精确二项区间，表示换一批同类题目时得分可能的变动。"
            "耗时对应本次运行的并发数和提示词，服务器可能已缓存这些提示词。不同协议下的得分不可比较。",
        )
        facts = {name: value for name, value in scaffold.items() if name != "rubric" and value not in (None, "")}
        facts["data_sha256"] = self.plan.provenance.data_sha256
        rows = [[name, str(value).replace("\n", "\\n")] for name, value in facts.items()]
        table = Table(say("The protocol", "评测协议"), [say("Part", "项目"), say("Value", "取值")], rows, labels=2)
        return [Paragraph(say(*RULES[self._suite])), Paragraph(common), table]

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
