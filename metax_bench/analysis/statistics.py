"""Estimates with 95% intervals that assume nothing about the shape of the distribution."""

import math
from bisect import bisect_left
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from metax_bench.evidence.summary import DISTRIBUTION_PARTS, Measurement, Reproducibility

ALPHA = 0.05


def tidy(value: SupportsFloat) -> float:
    """Rounded, so that the last bits of another machine's arithmetic do not show."""
    return float(f"{float(value):.10g}")


def observed(values: ArrayLike) -> NDArray[np.float64]:
    """The values that are not null, in order."""
    array = np.asarray(values, dtype=float)
    return np.sort(array[~np.isnan(array)])


def fewest_samples(q: float) -> int:
    """How many independent samples an interval for a quantile needs: 6 for the median, 59 for P95."""
    return next(n for n in range(2, 10**6) if q**n + (1 - q) ** n <= ALPHA)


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
    """The 95% interval of a quantile; None where there are too few values for one."""
    ordered = observed(values)
    ranks = quantile_ranks(len(ordered), q)
    return ranks and (tidy(ordered[ranks[0]]), tidy(ordered[ranks[1]]))


def proportion_interval(successes: float, n: float) -> tuple[float, float] | None:
    """The exact (Clopper-Pearson) 95% interval."""
    if not n:
        return None
    low = special.betaincinv(successes, n - successes + 1, ALPHA / 2) if successes else 0.0
    high = special.betaincinv(successes + 1, n - successes, 1 - ALPHA / 2) if successes < n else 1.0
    return tidy(low), tidy(high)


def quantile(name: str, model: str, values: ArrayLike, q: float, unit: str, group: str | None = None) -> Measurement:
    ordered = observed(values)
    value = tidy(np.quantile(ordered, q)) if len(ordered) else math.nan
    return Measurement(
        name=name,
        model=model,
        group=group,
        value=value if math.isfinite(value) else None,
        unit=unit,
        n=len(ordered),
        ci=quantile_interval(ordered, q),
    )


def distribution(name: str, model: str, values: ArrayLike, unit: str, group: str | None = None) -> list[Measurement]:
    """The median, P95 and range of the values that were observed."""
    ordered = observed(values)
    return [quantile(f"{name}.{part}", model, ordered, q, unit, group) for part, q in DISTRIBUTION_PARTS.items()]


def proportion(
    name: str,
    model: str,
    outcomes: ArrayLike,
    group: str | None = None,
    reproducibility_class: Reproducibility = "environmental",
    official: bool = False,
) -> Measurement:
    """The share of outcomes that are true."""
    truths = np.asarray(outcomes, dtype=bool)
    successes, n = int(truths.sum()), len(truths)
    return Measurement(
        name=name,
        model=model,
        group=group,
        value=tidy(successes / n) if n else None,
        unit="share",
        n=n,
        ci=proportion_interval(successes, n),
        reproducibility_class=reproducibility_class,
        official=official,
    )
