"""What a run's calls cost at the prices frozen in its plan."""

import pandas as pd

from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.prices import Price
from metax_bench.evidence.summary import COST_MEASUREMENTS, Measurement


def call_costs(calls: pd.DataFrame, price: Price) -> "pd.Series[float]":
    """The cost of each call; null where it goes by tokens that the server did not count."""
    cached = calls.cache_read_tokens.fillna(0), calls.cache_write_tokens.fillna(0)
    return pd.Series(price.cost(calls.prompt_tokens, calls.output_tokens, *cached), index=calls.index, dtype=float)


def costs(calls: pd.DataFrame, prices: dict[str, Price]) -> list[Measurement]:
    """The list price of each priced model's successful calls, in every phase. One unknown cost makes it unknown."""
    measurements = []
    counts = calls[["model", "prompt_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"]][calls.ok]
    for model, price in prices.items():
        each = call_costs(counts[counts.model == model], price)
        known = len(each) and each.notna().all()
        for name, value in zip(COST_MEASUREMENTS, (each.sum(), each.mean()), strict=True):
            measurements.append(
                Measurement(
                    name=name, model=model, value=tidy(value) if known else None, unit=price.currency, n=len(each)
                )
            )
    return measurements
