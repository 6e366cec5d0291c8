"""Reading BenchBase's results. Its goodput divides the warm-up's commits too by the measured time, so it is not used."""

import io
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from metax_bench.databases.results import PERCENTILES, Files, Result
from metax_bench.harness.errors import AttemptError

RATES = {"new_orders_per_min": "orders/min", "transactions_per_s": "transactions/s"}
TRANSACTIONS = {  # BenchBase's name, and the percentage of the mix
    "new_order": ("NewOrder", 45),
    "payment": ("Payment", 43),
    "order_status": ("OrderStatus", 4),
    "delivery": ("Delivery", 4),
    "stock_level": ("StockLevel", 4),
}
NAME, LATENCY = "Transaction Name", "Latency (microseconds)"
LOST_CONNECTION = "Connection error detected"  # it then waits for the server, and may still exit 0


class _Summary(msgspec.Struct):
    elapsed_ns: Annotated[int, msgspec.Meta(gt=0)] = msgspec.field(name="Elapsed Time (nanoseconds)")
    measured: int = msgspec.field(name="Measured Requests")
    state: str = msgspec.field(name="Final State")
    scalefactor: str
    terminals: str


class _Histogram(msgspec.Struct):
    counts: dict[str, Annotated[int, msgspec.Meta(ge=0)]] = msgspec.field(name="HISTOGRAM")


class _Outcomes(msgspec.Struct):
    unexpected: _Histogram


def read(files: Files, settings: Mapping[str, Any]) -> Result:
    """raw.csv has each transaction of the measured time, without its outcome.

    Conflicts are retried until they commit, so only errors must be taken off. BenchBase counts those with the
    warm-up's, which can only lower the throughput.
    """
    import pandas as pd

    if LOST_CONNECTION in (files("run.log") or ""):
        raise AttemptError("connection")
    try:
        summary = msgspec.json.decode(files("summary.json") or "", type=_Summary)
        errors = msgspec.json.decode(files("histograms.json") or "", type=_Outcomes).unexpected.counts
        raw = pd.read_csv(io.StringIO(files("raw.csv.gz") or ""), usecols=[NAME, LATENCY], dtype={LATENCY: "int64"})
    except (ValueError, OverflowError):
        raise AttemptError("harness") from None
    expected = "EXIT", len(raw), str(settings["warehouses"]), str(settings["terminals"])
    if (summary.state, summary.measured, summary.scalefactor, summary.terminals) != expected:
        raise AttemptError("harness")
    seconds, failed = summary.elapsed_ns / 1e9, sum(errors.values())
    new_orders = int((raw[NAME] == "NewOrder").sum()) - sum(n for name, n in errors.items() if ".NewOrder/" in name)
    figures = {"new_orders_per_min": 60 * new_orders / seconds, "transactions_per_s": (len(raw) - failed) / seconds}
    for transaction, (name, _) in TRANSACTIONS.items():
        if len(latencies_us := raw[LATENCY][raw[NAME] == name]):
            figures |= {f"{transaction}_ms.p{p}": float(latencies_us.quantile(p / 100)) / 1e3 for p in PERCENTILES}
    return Result(figures, len(raw), failed)
