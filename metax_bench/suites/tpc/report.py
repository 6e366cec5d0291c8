"""The part of a report that is particular to TPC-H and TPC-DS."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench.evidence.summary import Measurement
from metax_bench.language import Wording
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout, interval_text, prose_value, value_text

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

BENCHMARKS = {"tpch": "TPC-H", "tpcds": "TPC-DS"}
QUERIES_A_COLUMN = 33
WORDING: Wording = {
    "wrong_answers": (
        "Some queries differ from the reference answer: {count}. They are {queries:clauses}. "
        "Check that the data came from this extension's generator, at this scale.",
        "{count} 条查询与参考答案不符：{queries:clauses}。请确认数据由该扩展的生成器按此规模生成。",
    ),
    "failures": (
        "Some queries failed: {count}. They are {queries:clauses}. A round with a failure has no total time; "
        "remove the cause and run again.",
        "{count} 条查询失败：{queries:clauses}。含失败查询的轮次没有总耗时；请排除原因后重测。",
    ),
    "unchecked": (
        "The results were not all checked, for want of reference answers at scale {scale:g}. "
        "Each result's digest is in operations.jsonl.",
        "缺少规模 {scale:g} 的参考答案，因此结果没有全部核对。各结果的摘要见 operations.jsonl。",
    ),
    "empty_results": (
        "{count} of {n} queries returned no row. They may have skipped most of their work; use a larger --scale.",
        "{n} 条查询中有 {count} 条没有返回任何行，它们可能跳过了大部分工作；请使用更大的 --scale。",
    ),
    "few_samples": (
        "There are too few rounds for an interval: {n}, where a median's needs {needed}. Use --runs {needed}.",
        "轮数太少，无法给出置信区间：共 {n} 轮，而中位数需要 {needed} 轮。请使用 --runs {needed}。",
    ),
    "not_audited": (
        "These are not audited TPC results, and cannot be compared with any: the queries ran one at a time, "
        "with fixed parameters and no updates.",
        "这不是经过审计的 TPC 结果，也不能与之比较：查询逐条执行，参数固定，且没有数据更新。",
    ),
    "no_data": ("The data could not be prepared: {cause}.", "无法准备数据（{cause}）。"),
    "name.correct": ("Queries with the right answer", "结果正确的查询比例"),
    "name.geomean_ms": ("Geometric mean of the queries (ms)", "各查询耗时的几何平均（ms）"),
    "name.query_ms": ("One query (ms)", "单条查询耗时（ms）"),
    "status.unchecked": ("unchecked", "未核对"),
    "status.query": ("query failed", "查询失败"),
    "field.scale": ("Scale factor", "规模因子"),
    "field.rows": ("Rows", "行数"),
    "field.queries": ("Queries", "查询"),
    "field.threads": ("Threads", "线程数"),
    "field.correct": ("Correct", "正确"),
    "field.difference": ("Difference", "差异"),
    "field.result_sha256": ("Digest of the result", "结果摘要"),
    "field.extension": ("Extension", "扩展"),
    "suite.tpch": ("TPC-H", "TPC-H"),
    "suite.tpcds": ("TPC-DS", "TPC-DS"),
}


class TpcLayout(Layout):
    wording, headlines = WORDING, ("total_ms.p50",)

    def title(self) -> str:
        benchmark, system = BENCHMARKS[self.plan.provenance.suite], self.plan.models[0]
        scale = self.plan.settings["scale"]
        return self.say(
            f"{benchmark} queries at scale {scale:g}: {system}", f"{benchmark} 查询，规模 {scale:g}：{system}"
        )

    def _find(self, name: str, query: str | None = None) -> Measurement | None:
        return self.summary.find(f"{self.plan.provenance.suite}.{name}", self.plan.models[0], query)

    def result(self) -> list[Part]:
        say = self.say
        labels = {
            "total_ms.p50": say("A round of every query (ms)", "一轮全部查询（ms）"),
            "geomean_ms.p50": say("Geometric mean of a round (ms)", "一轮的几何平均（ms）"),
            "correct": say("Queries that match the reference", "与参考答案一致的查询"),
            "success_rate": say("Executions that succeeded", "成功的执行"),
        }
        found = {label: self._find(name) for name, label in labels.items()}
        rows = [[label, value_text(m), interval_text(m), f"{m.n if m else 0:,}"] for label, m in found.items()]
        header = [say("Measurement", "指标"), say("Value", "数值"), say("95% interval", "95% 区间"), "n"]
        caption = say("Medians over the rounds; not an audited TPC result", "各轮的中位数；非经审计的 TPC 结果")
        return [Paragraph(self._sentence()), Table(caption, header, rows)]

    def _sentence(self) -> str:
        say, system, count = self.say, self.plan.models[0], self.plan.work[0].count
        total, correct = self._find("total_ms.p50"), self._find("correct")
        if not total or total.value is None:
            return say(f"{system} finished no whole round of the queries.", f"{system} 没有完整地跑完一轮查询。")
        took, queries = prose_value(total), "query" if count == 1 else f"{count} queries"
        text = say(
            f"At the median, {system} ran the {queries} in {took} ms.",
            f"按中位数计，{system} 跑完 {count} 条查询用时 {took} ms。",
        )
        if correct and correct.value is not None:
            right = round(correct.value * correct.n)
            text += say(
                f" Answers that match the reference: {right} of {correct.n}.",
                f"{correct.n} 条中有 {right} 条与参考答案一致。",
            )
        return text

    def details(self) -> list[Section]:
        say, rows = self.say, []
        for query in self.plan.work[0].names():
            p50, least, most = (self._find(f"query_ms.{part}", query) for part in ("p50", "min", "max"))
            figures = value_text(p50), interval_text(p50), value_text(least), value_text(most)
            rows.append([query, f"{p50.n if p50 else 0:,}", *figures])
        header = say("Query,n,Median,95% interval,Fastest,Slowest", "查询,n,中位数,95% 区间,最快,最慢").split(",")
        table = Table(say("Times in milliseconds", "时间单位为毫秒"), header, rows)
        return [Section(say("Each query", "各条查询"), [table])]

    def method(self) -> list[Part]:
        text = self.say(
            "The queries and reference answers are those of DuckDB's own extension, and so is the data, unless a "
            "database file held it already. A round runs every query once, in order. A time runs from sending the SQL "
            "to holding the last row in Python. Rows are compared in order, after the clock has stopped: floats to "
            "nine digits, and all else exactly. A query is correct only if every measured repeat of it is.",
            "查询和参考答案来自 DuckDB 自带的扩展；除非数据库文件中已有数据，数据也由该扩展生成。每轮按顺序把每条查询执行一次。"
            "计时从发出 SQL 开始，到 Python 取得最后一行为止。计时结束后按顺序比对各行：浮点数比到九位有效数字，其余须完全一致。"
            "只有每次计时的执行都正确，该查询才算正确。",
        )
        return [Paragraph(text)]

    def captions(self) -> dict[str, str]:
        return {
            "queries": self.say(
                "A bar is a query's median, and each dot a round.", "条形为各查询的中位数，每个点是一轮。"
            )
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.report.canvas import INK, canvas, colour
        from metax_bench.suites.tpc.evaluate import timings

        times = timings(evidence)
        longest = times.fillna(0).to_numpy().max(initial=0)
        columns = math.ceil(times.shape[1] / QUERIES_A_COLUMN)
        rows = math.ceil(times.shape[1] / columns)
        with canvas(figures / "queries.png", self.summary, columns, height=1.2 + 0.2 * rows, share_y=False) as sheet:
            for column, axes in enumerate(sheet.axes):
                part = times.iloc[:, column * rows : (column + 1) * rows]
                places = range(part.shape[1])
                axes.barh(places, part.median(), height=0.7, color=colour(0), alpha=0.55)
                axes.scatter(part.to_numpy().ravel(), [*places] * len(part), 7, INK, alpha=0.6, lw=0)
                axes.set_yticks(places, list(part.columns))
                axes.set(ylim=(rows - 0.4, -0.6), xlim=(0, 1.05 * longest or 1), xlabel="ms")
                axes.tick_params(axis="y", length=0)
                axes.grid(visible=False, axis="y")
            sheet.axes[0].set_title(sheet.say("Time of each query", "各条查询的耗时"))
