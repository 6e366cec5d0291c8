"""Estimates with 95% intervals that assume nothing about the shape of the distribution.

Values come in the order of sending. Where neighbours resemble each other, an interval is wider, or there is none.
"""

import math
from bisect import bisect_left
from functools import lru_cache
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from metax_bench.analysis.dependence import worth
from metax_bench.evidence.summary import DISTRIBUTION_PARTS, Measurement, Reproducibility

ALPHA = 0.05
# Values that wander reach further than as many independent ones as they are worth, so their range holds the median.
WORTH_FOR_RANGE = 4


def tidy(value: SupportsFloat) -> float:
    """Rounded, so that the last bits of another machine's arithmetic do not show."""
    return float(f"{float(value):.10g}")


def series(values: ArrayLike) -> NDArray[np.float64]:
    """The values that are not null, as they came."""
    array = np.asarray(values, dtype=float)
    return np.extract(~np.isnan(array), array)


def observed(values: ArrayLike) -> NDArray[np.float64]:
    """The values that are not null, sorted."""
    return np.sort(series(values))


def fewest_samples(q: float) -> int:
    """How many independent samples an interval for a quantile needs: 6 for the median, 59 for P95."""
    return next(n for n in range(2, 10**6) if q**n + (1 - q) ** n <= ALPHA)


@lru_cache(1024)
def quantile_ranks(n: int, q: float) -> tuple[int, int] | None:
    """The places, from 0, of two order statistics that enclose a quantile 95% of the time or more."""
    if n < 2 or (most_low := (1 - q) ** n) + (most_high := q**n) > ALPHA:
        return None
    # Each tail gets half of alpha, unless one needs more even at the sample's extreme.
    low_tail = min(max(ALPHA / 2, most_low), ALPHA - most_high)
    slack = 1 + 1e-9
    low = bisect_left(range(n), True, key=lambda k: float(special.bdtr(k, n, q)) > low_tail * slack) - 1
    high = bisect_left(range(n), True, key=lambda k: float(special.bdtrc(k, n, q)) <= (ALPHA - low_tail) * slack)
    return max(low, 0), min(high, n - 1)


def quantile_interval(values: ArrayLike, q: float) -> tuple[float, float] | None:
    """The 95% interval of a quantile; None where there are too few independent values for one."""
    sent = series(values)
    if not quantile_ranks(n := len(sent), q):
        return None
    few = int(worth(sent, q))
    if q == 0.5 and few >= WORTH_FOR_RANGE:
        few = max(few, fewest_samples(q))
    if not (ranks := quantile_ranks(few, q)):
        return None
    # The places that would do among so few values, stretched over all of them.
    low, high = ranks[0] * (n - 1) // (few - 1), -(-ranks[1] * (n - 1) // (few - 1))
    ordered = np.sort(sent)
    return tidy(ordered[low]), tidy(ordered[high])


def proportion_interval(successes: float, n: float) -> tuple[float, float] | None:
    """The exact (Clopper-Pearson) 95% interval."""
    if not n:
        return None
    low = special.betaincinv(successes, n - successes + 1, ALPHA / 2) if successes else 0.0
    high = special.betaincinv(successes + 1, n - successes, 1 - ALPHA / 2) if successes < n else 1.0
    return tidy(low), tidy(high)


def share_interval(outcomes: ArrayLike) -> tuple[float, float] | None:
    """The 95% interval of the share of outcomes that are true, which is wider where they come in bursts."""
    truths = np.asarray(outcomes, dtype=float)
    weight = worth(truths) / max(len(truths), 1)
    return proportion_interval(weight * truths.sum(), weight * len(truths))


def quantile(name: str, model: str, values: ArrayLike, q: float, unit: str, group: str | None = None) -> Measurement:
    sent = series(values)
    value = tidy(np.quantile(sent, q)) if len(sent) else math.nan
    return Measurement(
        name=name,
        model=model,
        group=group,
        value=value if math.isfinite(value) else None,
        unit=unit,
        n=len(sent),
        ci=quantile_interval(sent, q),
    )


def distribution(name: str, model: str, values: ArrayLike, unit: str, group: str | None = None) -> list[Measurement]:
    """The median, P95 and range of the values that were observed."""
    sent = series(values)
    return [quantile(f"{name}.{part}", model, sent, q, unit, group) for part, q in DISTRIBUTION_PARTS.items()]


def proportion(
    name: str,
    model: str,
    outcomes: ArrayLike,
    group: str | None = None,
    reproducibility_class: Reproducibility = "environmental",
    official: bool = False,
) -> Measurement:
    """The share of outcomes that are true. Only an environmental one can depend on its neighbours."""
    truths = np.asarray(outcomes, dtype=bool)
    successes, n = int(truths.sum()), len(truths)
    return Measurement(
        name=name,
        model=model,
        group=group,
        value=tidy(successes / n) if n else None,
        unit="share",
        n=n,
        ci=share_interval(truths) if reproducibility_class == "environmental" else proportion_interval(successes, n),
        reproducibility_class=reproducibility_class,
        official=official,
    )
