"""How far two samples lie apart, and how sure that is. Samples come in the order in which they were measured.

Each standard error is the larger of two: the usual one, which takes the values to be independent, and one from how
far consecutive stretches of the run disagree, which grows when the run drifted or failed in bursts.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from metax_bench.analysis.statistics import ALPHA, fewest_samples, quantile_ranks, tidy

Values = NDArray[np.float64]
Scale = Literal["relative", "absolute"]

FEWEST = 5  # values, and stretches
MOST_STRETCHES, LONG_STRETCH = 20, 100
# No count of calls shows what stayed the same through a run and differs in the next, such as the machine's state.
# Without a least error, long runs of the same thing would always differ by some fraction of a percent.
LEAST_RELATIVE_ERROR = 0.01


@dataclasses.dataclass(frozen=True)
class Error:
    """A standard error and its degrees of freedom."""

    size: float
    freedom: float

    def __add__(self, other: "Error") -> "Error":
        """The error of a difference of independent estimates, after Welch and Satterthwaite."""
        size = math.hypot(self.size, other.size)
        shares = sum((part.size / size) ** 4 / part.freedom for part in (self, other)) if size else 1.0
        return Error(size, 1 / shares)


@dataclasses.dataclass(frozen=True)
class Contrast:
    """A figure in the baseline and in the other run. `error` is None where there are too few values for one.

    On the relative scale, a change of 0.1 is 10% more, and `centre` and `error` are those of the ratio's logarithm.
    """

    scale: Scale
    values: tuple[float | None, float | None]
    n: tuple[int, int]
    paired: bool = False
    centre: float = 0.0
    error: Error | None = None
    limit: float = math.inf  # the largest change that is possible
    single: bool = False  # a run has only one such figure, so no number of calls would give it an error

    @property
    def change(self) -> float | None:
        before, after = self.values
        if before is None or after is None or (self.scale == "relative" and not before):
            return None
        return tidy(after / before - 1 if self.scale == "relative" else after - before)

    def interval(self, among: int = 1) -> tuple[float, float] | None:
        """The change's interval, so wide that `among` such intervals all hold in 95% of comparisons (Bonferroni)."""
        if self.error is None or self.change is None:
            return None
        size = max(self.error.size, LEAST_RELATIVE_ERROR if self.scale == "relative" else 0)
        reach = -float(special.stdtrit(self.error.freedom, ALPHA / 2 / among)) * size
        low, high = self.centre - reach, self.centre + reach
        if self.scale == "relative":
            low, high = math.expm1(low), math.expm1(min(high, 700))
        return tidy(max(min(low, self.change), -self.limit)), tidy(min(max(high, self.change), self.limit))


def _error(values: Values, statistic: Callable[[Values], float], if_independent: float) -> Error:
    count = min(max(len(values) // LONG_STRETCH, FEWEST), MOST_STRETCHES)
    whole = statistic(values)
    squares = sum((statistic(stretch) - whole) ** 2 for stretch in np.array_split(values, count))
    return Error(max(if_independent, math.sqrt(squares / count / (count - 1))), count - 1)


def _mean(values: Values) -> float:
    return float(values.mean())


def _mean_error(values: Values) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))


def _quantile_error(logs: Values, q: float) -> Error:
    """From the distance between two order statistics, after Price and Bonett. No shape is assumed."""
    n, ordered = len(logs), np.sort(logs)
    low, high = quantile_ranks(n, q) or (0, n - 1)
    deviations = -float(special.ndtri(special.bdtr(low, n, q)) + special.ndtri(special.bdtrc(high, n, q)))
    return _error(logs, lambda values: float(np.quantile(values, q)), (ordered[high] - ordered[low]) / deviations)


def _floats(values: ArrayLike) -> Values:
    return np.asarray(values, dtype=float)


def _each(statistic: Callable[[Values], float], before: Values, after: Values) -> tuple[float | None, float | None]:
    return tidy(statistic(before)) if len(before) else None, tidy(statistic(after)) if len(after) else None


def quantile_contrast(before: ArrayLike, after: ArrayLike, q: float = 0.5) -> Contrast:
    """The relative change in a quantile of times. Null values are left out."""
    a, b = (times[times > 0] for times in (_floats(before), _floats(after)))
    plain = Contrast("relative", _each(lambda times: float(np.quantile(times, q)), a, b), (len(a), len(b)))
    if min(plain.n) < (FEWEST if q == 0.5 else fewest_samples(q)):
        return plain
    error = _quantile_error(np.log(a), q) + _quantile_error(np.log(b), q)
    return dataclasses.replace(plain, centre=math.log(np.quantile(b, q) / np.quantile(a, q)), error=error)


def rate_contrast(before: ArrayLike, after: ArrayLike, times_before: ArrayLike, times_after: ArrayLike) -> Contrast:
    """The relative change in a throughput, from its values in `FEWEST` equal parts of each run.

    It is taken to be known no better than the mean time of the calls behind it, since one call can span many parts.
    """
    a, b = (rates if np.isfinite(rates).all() else rates[:0] for rates in (_floats(before), _floats(after)))
    times_a, times_b = (times[times > 0] for times in (_floats(times_before), _floats(times_after)))
    plain = Contrast("relative", _each(_mean, a, b), (len(times_a), len(times_b)))
    if min(plain.n) < FEWEST or not all(plain.values):
        return plain
    error_a, error_b = (
        _error(rates / rates.mean(), _mean, _mean_error(times / times.mean()))
        for rates, times in ((a, times_a), (b, times_b))
    )
    return dataclasses.replace(plain, centre=math.log(b.mean() / a.mean()), error=error_a + error_b)


def share_contrast(before: ArrayLike, after: ArrayLike) -> Contrast:
    """The change in a share. One success and one failure are added to each side, after Agresti and Caffo."""
    a, b = _floats(before), _floats(after)
    plain = Contrast("absolute", _each(_mean, a, b), (len(a), len(b)), limit=1.0)
    if min(plain.n) < FEWEST:
        return plain
    padded_a, padded_b = np.append(a, (0, 1)), np.append(b, (0, 1))
    error = _error(a, _mean, _mean_error(padded_a)) + _error(b, _mean, _mean_error(padded_b))
    return dataclasses.replace(plain, centre=_mean(padded_b) - _mean(padded_a), error=error)


def paired_scores(before: ArrayLike, after: ArrayLike) -> Contrast:
    """The change in the mean score of the same items. Scores do not drift, so the items' order does not matter.

    One item that wholly gained and one that wholly lost are added, after Bonett and Price: otherwise a few items
    that all happen to agree would give an interval of no width.
    """
    a, b = _floats(before), _floats(after)
    span = float(np.ptp(np.concatenate([a, b, (0, 1)])))
    plain = Contrast("absolute", _each(_mean, a, b), (len(a), len(b)), paired=True, limit=span)
    if len(a) < FEWEST:
        return plain
    gains = np.append(b - a, (-span, span))
    return dataclasses.replace(plain, centre=_mean(gains), error=Error(_mean_error(gains), len(a) - 1))


def paired_times(before: ArrayLike, after: ArrayLike) -> Contrast:
    """The relative change in the geometric mean of the same items' times. Pairs with a null are left out."""
    a, b = _floats(before), _floats(after)
    both = (a > 0) & (b > 0)
    a, b = np.log(a[both]), np.log(b[both])
    plain = Contrast("relative", _each(lambda logs: math.exp(_mean(logs)), a, b), (len(a), len(b)), paired=True)
    if len(a) < FEWEST:
        return plain
    return dataclasses.replace(plain, centre=_mean(b - a), error=_error(b - a, _mean, _mean_error(b - a)))
