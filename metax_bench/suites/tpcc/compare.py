"""Two runs of TPC-C side by side, by their throughput and latency."""

from collections.abc import Iterator

from metax_bench.compare.pairing import Models, Row, Side
from metax_bench.databases.compare import repeat_rows
from metax_bench.suites.tpcc.evaluate import TPCC


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    return repeat_rows(TPCC, baseline, other)
