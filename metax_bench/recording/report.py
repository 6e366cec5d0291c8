"""A recording's part of a report."""

from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.evidence.summary import CALL_METRICS, Measurement
from metax_bench.recording.names import PROGRAM, RECORD, TOTALS
from metax_bench.recording.wording import WORDING
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, interval_text, metric_name, value_text

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence


class RecordingLayout(Layout):
    """What a recorded program or a conversation asked of each model."""

    wording = WORDING
    headlines = ("ttft_ms.p50", "total_ms.p50")

    def _caller(self) -> str:
        names = {"copilot": "MetaX Copilot", "mcp": self.say("an MCP client", "MCP 客户端")}
        return names.get(self.plan.provenance.suite) or str(self.plan.settings.get(PROGRAM))

    def title(self) -> str:
        return self.say(f"The calls of {self._caller()}", f"{self._caller()} 的调用")

    def _named(self, name: str) -> list[Measurement]:
        return [each for each in self.summary.measurements if each.name == f"{RECORD}.{name}"]

    def _beside(self, row: Measurement, name: str) -> Measurement | None:
        return self.summary.find(f"{RECORD}.{name}", row.model, row.group)

    def result(self) -> list[Part]:
        say = self.say
        columns = {
            "calls": say("Calls", "调用数"),
            "success_rate": say("Success", "成功率"),
            "input_tokens.total": say("Tokens in", "输入 token"),
            "output_tokens.total": say("Tokens out", "输出 token"),
            "ttft_ms.p50": "TTFT P50",
            "total_ms.p50": say("Total P50", "总耗时 P50"),
            "total_ms.p95": say("Total P95", "总耗时 P95"),
        }
        rows = [
            [row.model or "", row.group or "", *(value_text(self._beside(row, name)) for name in columns)]
            for row in self._named("calls")
        ]
        header = [say("Model", "模型"), say("Kind", "类别"), *columns.values()]
        table = Table(say("Times in milliseconds", "时间单位为毫秒"), header, rows, labels=2)
        return [Paragraph(self._sentence()), *([table] if rows else [])]

    def _sentence(self) -> str:
        say, counts = self.say, self.summary.counts
        text = say(
            f"Calls made by {self._caller()}: {counts.made:,}, of which {counts.made - counts.failed:,} succeeded.",
            f"{self._caller()} 发出了 {counts.made:,} 次调用，其中 {counts.made - counts.failed:,} 次成功。",
        )
        read, written = (sum(int(each.value or 0) for each in self._named(f"{name}.total")) for name in TOTALS)
        if not written:
            return (
                text + say(f" The server counted {read:,} input tokens.", f"服务器计得输入 {read:,} 个 token。")
                if read
                else text
            )
        return text + say(
            f" The server counted {read:,} input and {written:,} output tokens.",
            f"服务器计得输入 {read:,} 个、输出 {written:,} 个 token。",
        )

    def details(self) -> list[Section]:
        tables: list[Part] = [table for row in self._named("calls") if (table := self._distributions(row)).rows]
        return [Section(self.say("Distributions", "分布"), tables)]

    def _distributions(self, row: Measurement) -> Table:
        say, rows = self.say, []
        for metric in CALL_METRICS:
            if median := self._beside(row, f"{metric}.p50"):
                others = (value_text(self._beside(row, f"{metric}.{part}")) for part in ("p95", "min", "max"))
                rows.append(
                    [metric_name(metric, say), f"{median.n:,}", value_text(median), interval_text(median), *others]
                )
        header = say("Metric,n,Median,95% interval,P95,Least,Most", "指标,n,中位数,95% 区间,P95,最小,最大").split(",")
        return Table(f"{row.model}, {row.group}", header, rows)

    def method(self) -> list[Part]:
        text = self.say(
            "Each request was sent to the target once, and timed from its writing to the arrival of its first token "
            "and of its end. A retry by the caller is another call. Token counts are the server's, and only "
            "successful calls are timed. Of prompts and replies, the log keeps digests. Calls that the caller made by "
            "another way are not seen.",
            "每个请求只向目标发送一次，计时从写出请求开始，到第一个 token 和回复结束为止；调用方的重试算作另一次调用。"
            "token 数以服务器报告为准，只统计成功调用的时间。日志只保存提示词和回复的摘要。调用方经其他途径发出的调用不在其中。",
        )
        return [Paragraph(text)]

    def captions(self) -> dict[str, str]:
        return {
            "timeline": self.say(
                "The calls in the order sent: pale until the first token, solid after it.",
                "按发出顺序排列的调用：浅色为等待首个 token，深色为生成过程。",
            )
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        # A conversation gets no figure: an MCP client gives its server only seconds in which to end.
        if self.plan.provenance.suite == RECORD and len(evidence.calls):
            from metax_bench.report.canvas import canvas
            from metax_bench.report.plots import plot_timeline

            with canvas(figures / "timeline.png", self.summary) as sheet:
                plot_timeline(sheet.axes[0], evidence.calls, sorted(evidence.calls.model.unique()), sheet.say)
