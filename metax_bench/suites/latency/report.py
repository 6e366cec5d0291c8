"""The latency suite's part of a report."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from metax_bench.analysis.apis import INPUT_METRICS, Replies
from metax_bench.evidence.summary import DISTRIBUTION_PARTS, Measurement
from metax_bench.language import Wording
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, interval_text, metric_name, prose_value, value_text
from metax_bench.report.sentences import Sentences

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence


class LatencyLayout(Layout):
    wording: ClassVar[Wording] = {"suite.latency": ("Latency", "时延")}

    def title(self) -> str:
        return self.say("Latency: ", "时延：") + self.say(", ", "、").join(self.plan.models)

    def _find(self, name: str, model: str) -> Measurement | None:
        return self.summary.find(f"latency.{name}", model)

    def _given(self, metric: str) -> bool:
        return any(metric in Replies.of(self.plan, model).metrics for model in self.plan.models)

    def result(self) -> list[Part]:
        say = self.say
        columns = {
            "inputs_per_s.p50": say("Inputs/s", "输入条数/秒"),
            "input_tokens_per_s.p50": say("Input tok/s", "输入 tok/s"),
            "ttft_ms.p50": "TTFT P50",
            "ttft_ms.p95": "TTFT P95",
            "total_ms.p50": say("Total P50", "总耗时 P50"),
            "total_ms.p95": say("Total P95", "总耗时 P95"),
            "decode_tokens_per_s.p50": say("Decode tok/s", "解码 tok/s"),
            "e2e_tokens_per_s.p50": say("End-to-end tok/s", "端到端 tok/s"),
        }
        given = {name: title for name, title in columns.items() if self._given(name.partition(".")[0])}
        columns, rows = {"success_rate": say("Success", "成功率"), **given}, []
        for model in self.plan.models:
            calls = self._find("success_rate", model)
            rows.append([model, f"{calls.n if calls else 0:,}", *(value_text(self._find(c, model)) for c in columns)])
        table = Table(
            say("Times in milliseconds; speeds are medians", "时间单位为毫秒；速度取中位数"),
            [say("Model", "模型"), say("Calls", "调用数"), *columns.values()],
            rows,
        )
        return [*(Paragraph(self._sentence(model)) for model in self.plan.models), table]

    def _sentence(self, model: str) -> str:
        say = self.say
        found = (self._find(f"{metric}.p50", model) for metric in ("ttft_ms", "decode_tokens_per_s", "total_ms"))
        ttft, speed, total = map(prose_value, found)
        if not total:
            return say(f"{model} has no successful timed call.", f"{model} 没有成功计时的调用。")
        inputs, read = (prose_value(self._find(f"{metric}.p50", model)) for metric in INPUT_METRICS)
        clauses = [
            inputs and say(f"handled {inputs} inputs a second", f"每秒处理 {inputs} 条输入"),
            read and say(f"read {read} tokens a second", f"每秒读入 {read} 个 token"),
            ttft and say(f"began its reply after {ttft} ms", f"{ttft} ms 后开始回复"),
            speed and say(f"wrote {speed} tokens a second", f"每秒生成 {speed} 个 token"),
            say(f"took {total} ms in all", f"总耗时 {total} ms"),
        ]
        *first, last = (clause for clause in clauses if clause)
        english = f"{', '.join(first)} and {last}" if first else last
        return say(f"At the median, {model} {english}.", f"按中位数计，{model} {'，'.join([*first, last])}。")

    def details(self) -> list[Section]:
        return [Section(self.say("Distributions", "分布"), [self._distributions(model) for model in self.plan.models])]

    def _distributions(self, model: str) -> Table:
        say, rows = self.say, []
        for metric in Replies.of(self.plan, model).metrics:
            p50, p95, least, most = (self._find(f"{metric}.{part}", model) for part in DISTRIBUTION_PARTS)
            span = f"{value_text(least)} – {value_text(most)}" if p50 and p50.n else value_text(None)
            figures = value_text(p50), interval_text(p50), value_text(p95), interval_text(p95), span
            name = Sentences(say).measurement(metric, "") if metric in INPUT_METRICS else metric_name(metric, say)
            rows.append([name, f"{p50.n if p50 else 0:,}", *figures])
        interval, rate = say("95% interval", "95% 区间"), self._find("success_rate", model)
        header = [say("Metric", "指标"), "n", say("Median", "中位数"), interval, "P95", interval, say("Range", "范围")]
        note = say("Success rate: {} (95% interval: {}).", "成功率：{}（95% 区间：{}）。")
        return Table(model, header, rows, note=note.format(value_text(rate), interval_text(rate)))

    def method(self) -> list[Part]:
        text = self.say(
            "Times run from writing the request, on a connection that is already open, to the arrival of the first "
            "token and of the last event. Token counts are the server's. Time per token and decode speed cover the "
            "tokens after the first; end-to-end speed covers the whole call. Only successful calls are timed, and no "
            "call is retried. Intervals come from order statistics, and are wider where calls were seen to resemble "
            "their neighbours.",
            "计时从在已建立的连接上写出请求开始，到第一个 token 和最后一个事件到达为止。token 数以服务器报告为准。"
            "每 token 耗时和解码速度只算第一个 token 之后的部分，端到端速度则算整次调用。只统计成功的调用，且从不重试。"
            "置信区间由次序统计量得出；若发现相邻调用彼此相关，则相应加宽。",
        )
        return [Paragraph(text)]

    def captions(self) -> dict[str, str]:
        return {
            "latency": self.say(
                "Each dot is a call. The diamond is the median, and the bar its 95% interval.",
                "每个点是一次调用。菱形为中位数，横线为其 95% 置信区间。",
            ),
            "timeline": self.say(
                "The calls in the order sent: pale until the first token, solid after it.",
                "按发出顺序排列的调用：浅色为等待首个 token，深色为生成过程。",
            ),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.analysis.metrics import measured
        from metax_bench.report.canvas import canvas
        from metax_bench.report.plots import plot_distribution, plot_timeline

        calls, models = measured(evidence.calls), self.plan.models
        metrics = list(filter(self._given, ("ttft_ms", "tpot_ms", "total_ms")))
        with canvas(
            figures / "latency.png", self.summary, columns=len(metrics), height=1.7 + 0.6 * len(models)
        ) as sheet:
            for axes, metric in zip(sheet.axes, metrics, strict=True):
                plot_distribution(axes, calls, metric, models, sheet.say)
        with canvas(figures / "timeline.png", self.summary) as sheet:
            plot_timeline(sheet.axes[0], evidence.calls, models, sheet.say)
