"""What a run's calls cost at the prices frozen in its plan."""

from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.counts import Counted, may_be_billed
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.prices import Price
from metax_bench.evidence.summary import COST_MEASUREMENTS, Measurement


def _counted(calls: pd.DataFrame) -> Counted:
    return Counted(*(calls[name] for name in Counted._fields))


def call_costs(calls: pd.DataFrame, price: Price) -> "pd.Series[float]":
    """The cost of each call; null where it goes by tokens that the server did not count, or counted impossibly."""
    return pd.Series(price.cost(*_counted(calls).billed), index=calls.index, dtype=float)


def costs(calls: pd.DataFrame, prices: dict[str, Price]) -> list[Measurement]:
    """The list price of each priced model's successful calls, in every phase. One unknown cost makes it unknown.

    The total also has the lost calls, each at the most that it can have cost.
    """
    measurements = []
    counts, lost = calls[["model", *Counted._fields]][calls.ok], calls[calls.error_kind == "lost"]
    for model, price in prices.items():
        each = call_costs(counts[counts.model == model], price)
        with_lost = pd.concat([each, lost.most_cost[lost.model == model]])
        for name, amounts, how in zip(COST_MEASUREMENTS, (with_lost, each), ("sum", "mean"), strict=True):
            value = tidy(amounts.agg(how)) if len(amounts) and amounts.notna().all() else None
            measurements.append(Measurement(name=name, model=model, value=value, unit=price.currency, n=len(amounts)))
    return measurements


def cost_flags(calls: pd.DataFrame, prices: dict[str, Price]) -> Iterator[Flag]:
    """Counts that cannot be right, and failed calls that the bill may hold although the cost does not."""
    for model, count in calls.model[calls.ok & _counted(calls).impossible].value_counts(sort=False).items():
        yield Flag.of("impossible_usage", model=model, count=count)
    failed = calls[~calls.ok & (calls.error_kind != "lost") & (calls.most_cost > 0)]
    billable = failed[may_be_billed(failed.total_ms, failed.http_status, failed.error_kind)]
    for model, most in billable.most_cost.groupby(billable.model):
        if price := prices.get(str(model)):
            yield Flag.of("maybe_billed", model=model, count=len(most), most=most.sum(), currency=price.currency)
