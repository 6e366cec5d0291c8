"""Whether one model's calls, at one load and in the order of sending, stayed the same throughout."""

import math

import numpy as np
import pandas as pd
from scipy import special

from metax_bench.analysis.dependence import Values, normal_scores, worth
from metax_bench.analysis.statistics import series
from metax_bench.evidence.flags import Flag

LEAST_DRIFT_MS = {"ttft_ms": 10, "tpot_ms": 1, "total_ms": 10}
DRIFT_RATIO, DRIFT_ALPHA = 1.25, 0.002
FEWEST_FOR_DRIFT, FEWEST_AT_AN_END = 8, 3


def _has_trend(values: Values) -> bool:
    """By the correlation of the values' ranks with their places."""
    n = len(values)
    trend = float(np.corrcoef(normal_scores(values), np.arange(n))[0, 1])
    return bool(special.betaincc(0.5, (n - 2) / 2, min(trend**2, 1.0)) < DRIFT_ALPHA)


def _first_wave(served: pd.DataFrame) -> int:
    """How many calls were sent before any had ended."""
    sent_ms = (served.timestamp - served.timestamp.min()).dt.total_seconds() * 1e3
    return int((sent_ms < (sent_ms + served.total_ms).min()).sum())


def drift_of(calls: pd.DataFrame) -> Flag | None:
    """The first time that rose or fell through the run, with its medians at both ends.

    Calls that overlap meet an empty server at first and a draining one at last, which is the load's doing.
    """
    served = calls[calls.ok]
    if len(served) < FEWEST_FOR_DRIFT:
        return None
    wave = overlapping if (overlapping := _first_wave(served)) > 1 else 0
    for metric, least_ms in LEAST_DRIFT_MS.items():
        values = series(served[metric].iloc[wave : len(served) - (0 if metric == "ttft_ms" else wave)])
        if (n := len(values)) < FEWEST_FOR_DRIFT:
            continue
        end = min(max(FEWEST_AT_AN_END, n // 10, wave), n // 2)
        first, last = float(np.median(values[:end])), float(np.median(values[-end:]))
        low, high = sorted((first, last))
        if high > DRIFT_RATIO * low and high - low > least_ms and _has_trend(values):
            return Flag.of("drifted", case=metric, first_ms=first, last_ms=last)
    return None


def worth_of(calls: pd.DataFrame, metrics: tuple[str, ...] = tuple(LEAST_DRIFT_MS)) -> Flag | None:
    """How few independent calls the most dependent of the times is worth; None if all pass for independent."""
    served = calls.loc[calls.ok, list(metrics)]
    found = [(worth(values, 0.5), len(values)) for values in (series(served[metric]) for metric in metrics)]
    fewer = [Flag.of("worth", n=n, worth=math.ceil(few)) for few, n in sorted(found) if few < n]
    return fewer[0] if fewer else None
