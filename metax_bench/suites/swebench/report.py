"""SWE-bench's part of a report: the share resolved, what became of the rest, and what an instance took."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench.evidence.summary import Measurement
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, cost_text, interval_text, prose_value, value_text
from metax_bench.suites.swebench.explanation import InstanceExplainer, Issues
from metax_bench.suites.swebench.names import RESOLVED, UNSCORED
from metax_bench.suites.swebench.wording import OUTCOME_NAMES, WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence


def _seconds(measurement: Measurement | None) -> str:
    return number(None if measurement is None or measurement.value is None else measurement.value / 1e3)


class SweBenchLayout(Layout):
    wording = WORDING
    headlines, explainer, question_source = ("resolved",), InstanceExplainer, Issues

    @property
    def _scaffold(self) -> dict[str, Any]:
        return self.plan.provenance.scaffold or {}

    def _find(self, name: str, model: str) -> Measurement | None:
        return self.summary.find(f"swebench.{name}", model)

    def title(self) -> str:
        say, published = self.say, self._scaffold["origin"] == "published"
        name = "SWE-bench Verified" if published else say("SWE-bench, on own data", "SWE-bench（自备数据）")
        return name + say(": ", "：") + say(", ", "、").join(self.plan.models)

    def result(self) -> list[Part]:
        sentences = [Paragraph(self._sentence(model)) for model in self.plan.models]
        tables = self._outcomes(), *([self._usage()] if self.plan.max_calls else [])
        return [*sentences, *(table for table in tables if table.rows)]

    def _sentence(self, model: str) -> str:
        say, score = self.say, self._find("resolved", model)
        if not (score and score.n):
            return say(f"{model} has no scored instance.", f"{model} 没有已评分的实例。")
        count, value, interval = round((score.value or 0) * score.n), value_text(score), interval_text(score)
        text = say(
            f"{model} resolved {count:,} of {score.n:,} instance{'s' if score.n != 1 else ''}: {value} "
            f"(95% interval: {interval}).",
            f"{model} 解决了 {score.n:,} 个实例中的 {count:,} 个，即 {value}（95% 区间：{interval}）。",
        )
        if calls := prose_value(self._find("calls", model)):
            seconds, cost = _seconds(self._find("agent_ms", model)), self._find("cost", model)
            priced = say(", and cost ", "，花费 ") + cost_text(cost, say) if prose_value(cost) else ""
            text += say(
                f" On average an instance took {calls} call{'s' if calls != '1' else ''} and {seconds} s{priced}.",
                f"平均每个实例调用 {calls} 次，耗时 {seconds} 秒{priced}。",
            )
        return text

    def _outcomes(self) -> Table:
        say, rows = self.say, []
        for outcome, name in OUTCOME_NAMES.items():
            counts = [self._find(f"instances.{outcome}", model) for model in self.plan.models]
            if any(count and count.value for count in counts):
                rows.append([say(*name), *map(value_text, counts)])
        caption = say("Instances by outcome; all are in the denominator", "各类结果的实例数；全部计入分母")
        if rows and rows[-1][0] == say(*OUTCOME_NAMES[UNSCORED]):
            caption += say(", except the unscored", "（未评分的除外）")
        return Table(caption, [say("Outcome", "结果"), *self.plan.models], rows)

    def _usage(self) -> Table:
        say, rows = self.say, []
        for model in self.plan.models:
            if prose_value(self._find("calls", model)):
                counts = (value_text(self._find(name, model)) for name in ("calls", "input_tokens", "output_tokens"))
                times = (_seconds(self._find(name, model)) for name in ("agent_ms", "model_ms"))
                costs = (cost_text(self._find(name, model), say) for name in ("cost", "cost_per_resolved"))
                rows.append([model, *counts, *times, *costs])
        header = say(
            "Model,Calls,Input tokens,Output tokens,Time (s),In calls (s),Cost,Cost per resolved",
            "模型,调用次数,输入 token,输出 token,耗时（秒）,其中调用（秒）,费用,每解决一个的费用",
        )
        return Table(
            say("The mean of an instance, resolved or not", "每个实例的平均值（无论是否解决）"), header.split(","), rows
        )

    def details(self) -> list[Section]:
        say, found = self.say, self.summary.measurements
        by_repo = [m for m in found if m.name == RESOLVED and m.group]
        spread = [m for m in found if m.name.startswith("swebench.") and m.name.endswith((".p50", ".p95")) and m.n]
        tables = (
            self.measurement_table(say("Resolved, by repository", "各代码库的解决率"), by_repo),
            self.measurement_table(
                say("Of an instance; TTFT and TPOT, of a call", "每个实例的用量；TTFT 与 TPOT 按调用计"), spread
            ),
        )
        return [Section(say("In detail", "详细数据"), [table for table in tables if table.rows])]

    def method(self) -> list[Part]:
        say, agent, grader = self.say, self._scaffold["agent"], self._scaffold["grader"]
        made = say(
            "The patches were given, and nothing here shows who made them.", "补丁由外部提供，本报告无法说明其来源。"
        )
        if agent:
            made = say(
                f"The patches were made by {agent}, in one session each, without its limit in dollars. An instance's "
                "time runs from its first call to the agent's end, at this run's concurrency.",
                f"补丁由 {agent} 生成，每个实例一次会话，不设其美元上限。实例的耗时从第一次调用算到智能体结束，对应本次运行的并发数。",
            )
        graded = say(
            f"They were graded by {grader}: an instance is resolved if the tests that its own patch fixes pass, and "
            "the others still do. Where the model failed, the instance's own patch was graded too, to tell that "
            "from a broken image. The interval is an exact binomial one. The harness's verdicts are evidence, which "
            "verify reads and does not reach again; --predictions grades the folder's predictions.jsonl afresh.",
            f"评分由 {grader} 完成：参考补丁所修复的测试通过、其余测试仍然通过，实例才算解决。模型未能解决时，"
            "还会评测该实例的参考补丁，以排除镜像损坏的可能。置信区间为精确二项区间。评测程序的判定属于证据，"
            "verify 只读取而不重新判定；可用 --predictions 重新评测文件夹中的 predictions.jsonl。",
        )
        return [Paragraph(made), Paragraph(graded)]

    def captions(self) -> dict[str, str]:
        text = self.say(
            "Instances by outcome. The diamond is the share resolved, and its line the 95% interval.",
            "各类结果的实例占比。菱形为解决率，横线为其 95% 置信区间。",
        )
        steps = self.say(" The curves show what fewer calls would have resolved.", "曲线表示调用次数更少时的解决率。")
        return {"swebench": text + (steps if self.plan.max_calls else "")}

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.report.canvas import canvas
        from metax_bench.suites.swebench.evaluate import instance_table
        from metax_bench.suites.swebench.plots import plot_outcomes, plot_steps

        models, calling = self.plan.models, bool(self.plan.max_calls)
        height = max(3.4 if calling else 0, 1.7 + 0.6 * len(models))
        with canvas(figures / "swebench.png", self.summary, 2 if calling else 1, height=height, share_y=False) as sheet:
            plot_outcomes(sheet.axes[0], self.summary, models, sheet.say)
            if calling:
                plot_steps(sheet.axes[1], instance_table(evidence), models, sheet.say)
