"""The part of a report that is particular to YCSB."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from metax_bench.databases.report import RepeatsLayout, measurement_wording
from metax_bench.databases.wording import WORDING as OF_REPEATS
from metax_bench.language import Wording
from metax_bench.report.document import Paragraph, Part, Table
from metax_bench.report.layout import prose_value
from metax_bench.suites.ycsb.workloads import WORKLOADS

if TYPE_CHECKING:
    from metax_bench.databases.figures import Benchmark

RATES = {"ops_per_s": ("Operations a second", "每秒操作数")}
OPERATIONS = {
    "read": ("Read", "读取"),
    "update": ("Update", "更新"),
    "scan": ("Scan", "扫描"),
    "insert": ("Insert", "插入"),
    "read_modify_write": ("Read-modify-write", "读改写"),
}
WORDING: Wording = {
    **OF_REPEATS,
    "suite.ycsb": ("YCSB", "YCSB"),
    **measurement_wording(RATES, OPERATIONS),
    "field.workloads": ("Workloads", "负载"),
    "field.records": ("Records", "记录数"),
    "field.threads": ("Clients", "客户端数"),
    "field.operations": ("Most operations", "操作数上限"),
    "short_repeats": (
        "A repeat lasted only {seconds:g} s, so Java's warming up lowers the throughput and raises the latencies. "
        "Let each last 60 s.",
        "有的重复只持续了 {seconds:g} 秒，Java 预热会压低吞吐量、抬高时延。请让每次重复持续 60 秒。",
    ),
}


class YcsbLayout(RepeatsLayout):
    rates, operations = RATES, OPERATIONS
    wording, headlines = WORDING, ("ops_per_s.p50",)

    @staticmethod
    def benchmark() -> "Benchmark":
        from metax_bench.suites.ycsb.evaluate import YCSB

        return YCSB

    def groups(self) -> Mapping[str | None, str]:
        say = self.say

        def label(name: str) -> str:
            shares = (f"{share:.0%} {say(*OPERATIONS[kind]).lower()}" for kind, share in WORKLOADS[name].mix.items())
            return name.upper() + say(": ", "：") + say(", ", "，").join(shares)

        return {name: label(name) for name in self.plan.settings["workloads"]}

    def title(self) -> str:
        return self.say(f"YCSB: {self.system}", f"YCSB：{self.system}")

    def result(self) -> list[Part]:
        say, rows = self.say, [[label, *self.spread("ops_per_s", name)] for name, label in self.groups().items()]
        table = Table(say(*RATES["ops_per_s"]), [say("Workload", "负载"), *self.spread_header()], rows)
        return [Paragraph(self._sentence()), table]

    def _sentence(self) -> str:
        say, threads, records = self.say, self.plan.settings["threads"], self.plan.settings["records"]
        medians = {str(name).upper(): prose_value(self.find("ops_per_s.p50", name)) for name in self.groups()}
        parts = [say(f"{rate} in workload {name}", f"负载 {name} 为 {rate}") for name, rate in medians.items() if rate]
        if not parts:
            return say(f"{self.system} finished no repeat.", f"{self.system} 没有完成任何一次重复。")
        return say(
            f"With {threads} client{'s' if threads > 1 else ''} and {records:,} records, the operations that "
            f"{self.system} served a second came to {'; '.join(parts)}.",
            f"在 {threads} 个客户端、{records:,} 条记录下，{self.system} 每秒完成的操作数：{'；'.join(parts)}。",
        )

    def method(self) -> list[Part]:
        harness = (self.plan.provenance.scaffold or {}).get("harness")
        text = self.say(
            f"{harness} made the operations and timed them. Before each repeat it loaded the records afresh, and they "
            "were counted. Each client sends its next operation when the last has ended, so a stall delays few of "
            "them. A repeat includes connecting and Java's warming up. Throughput counts only operations that "
            "succeeded, and a repeat does not count if a client had no connection or over 1% failed. In workload F, "
            "the times of reads and updates include those within a read-modify-write. Every figure is read again from "
            "YCSB's own results, in observations/harness.",
            f"操作由 {harness} 发出并计时。每次重复前都重新载入记录并核对条数。每个客户端在上一次操作结束后才发出下一次，"
            "因此一次停顿只会影响少数操作。每次重复包含建立连接和 Java 预热的时间。吞吐量只统计成功的操作；"
            "若有客户端没有连接，或失败超过 1%，该次重复不计。负载 F 中，读取和更新的时延包含读改写内部的读取和更新。"
            "所有数字都从 observations/harness 中 YCSB 自己的结果重新读出。",
        )
        return [Paragraph(text)]
