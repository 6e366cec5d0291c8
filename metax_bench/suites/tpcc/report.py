"""The part of a report that is particular to TPC-C."""

from typing import TYPE_CHECKING

from metax_bench.databases.report import RepeatsLayout, measurement_wording
from metax_bench.databases.wording import WORDING as OF_REPEATS
from metax_bench.language import Wording
from metax_bench.report.document import Paragraph, Part, Table
from metax_bench.report.layout import prose_value

if TYPE_CHECKING:
    from metax_bench.databases.figures import Benchmark

RATES = {
    "new_orders_per_min": ("New orders a minute", "每分钟新订单数"),
    "transactions_per_s": ("Transactions a second", "每秒事务数"),
}
TRANSACTIONS = {
    "new_order": ("New-Order", "新订单"),
    "payment": ("Payment", "支付"),
    "order_status": ("Order-Status", "订单查询"),
    "delivery": ("Delivery", "发货"),
    "stock_level": ("Stock-Level", "库存查询"),
}
WORDING: Wording = {
    **OF_REPEATS,
    "suite.tpcc": ("TPC-C", "TPC-C"),
    **measurement_wording(RATES, TRANSACTIONS),
    "field.warehouses": ("Warehouses", "仓库数"),
    "field.terminals": ("Terminals", "终端数"),
    "field.warmup": ("Warm-up (s)", "预热（秒）"),
    "contended": (
        "There are more terminals ({terminals}) than warehouses ({warehouses}), so conflicts and their retries may "
        "limit the throughput. Use --warehouses {terminals}.",
        "终端数（{terminals}）多于仓库数（{warehouses}），吞吐量可能受冲突及其重试的限制。请使用 --warehouses {terminals}。",
    ),
    "not_audited": (
        "This is not an audited TPC result, and cannot be compared with any: the terminals never paused to key or think.",
        "这不是经过审计的 TPC 结果，也不能与之比较：终端没有键入时间和思考时间。",
    ),
}


class TpccLayout(RepeatsLayout):
    rates, operations, wording = RATES, TRANSACTIONS, WORDING
    headlines = ("new_orders_per_min.p50",)

    @staticmethod
    def benchmark() -> "Benchmark":
        from metax_bench.suites.tpcc.evaluate import TPCC

        return TPCC

    def title(self) -> str:
        return self.say(f"TPC-C transactions: {self.system}", f"TPC-C 事务：{self.system}")

    def result(self) -> list[Part]:
        say, rows = self.say, [[self.say(*label), *self.spread(rate)] for rate, label in RATES.items()]
        caption = say("Throughput; not an audited TPC result", "吞吐量；非经审计的 TPC 结果")
        return [Paragraph(self._sentence()), Table(caption, [say("Measurement", "指标"), *self.spread_header()], rows)]

    def _sentence(self) -> str:
        say, terminals, warehouses = self.say, self.plan.settings["terminals"], self.plan.settings["warehouses"]
        orders, transactions = (prose_value(self.find(f"{rate}.p50")) for rate in RATES)
        if not orders:
            return say(f"{self.system} finished no repeat.", f"{self.system} 没有完成任何一次重复。")
        return say(
            f"With {terminals} terminal{'s' if terminals > 1 else ''} and {warehouses} "
            f"warehouse{'s' if warehouses > 1 else ''}, {self.system} took {orders} new orders a minute, among "
            f"{transactions} transactions a second.",
            f"在 {terminals} 个终端、{warehouses} 个仓库下，{self.system} 每分钟处理 {orders} 个新订单，"
            f"每秒共完成 {transactions} 个事务。",
        )

    def method(self) -> list[Part]:
        harness = (self.plan.provenance.scaffold or {}).get("harness")
        text = self.say(
            f"{harness} made the transactions and timed them, at the serializable level and in TPC-C's mix: 45% "
            "New-Order, 43% Payment and 4% each of the others. Before each repeat it loaded the tables afresh, and "
            "their rows were counted. Only transactions that began and ended in the measured time count. A conflict is "
            "retried until it commits, within its latency. The 1% of New-Orders that roll back on purpose count, and "
            "errors do not. A repeat does not count if a terminal lost its connection or over 1% failed. Every figure "
            "is computed again from BenchBase's list of transactions, in observations/harness.",
            f"事务由 {harness} 发出并计时，隔离级别为可串行化，比例同 TPC-C：新订单 45%，支付 43%，其余各 4%。"
            "每次重复前都重新载入各表并核对行数。只统计在计时区间内开始并结束的事务。发生冲突的事务会重试至提交，"
            "重试计入其时延。按规范主动回滚的 1% 新订单计入，出错的事务不计。若有终端失去连接，或失败超过 1%，该次重复不计。"
            "所有数字都由 observations/harness 中 BenchBase 的事务清单重新算出。",
        )
        return [Paragraph(text)]
