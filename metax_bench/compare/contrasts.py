"""How far two samples lie apart, and how sure that is. Samples come in the order in which they were measured.

Each standard error is the larger of two: the usual one, raised where neighbours resemble each other, and one from how
far consecutive stretches of the run disagree, which grows when the run drifted.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from metax_bench.analysis.dependence import inflation, memory, shared_memory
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


def _raised(alike: float, n: int, q: float | None = None) -> float:
    """The factor by which a memory raises an error. It also hides some of the values' spread from a short run."""
    return math.sqrt(inflation(alike, n, q) * (n - 1) / (n - inflation(alike, n)))


def _error(values: Values, statistic: Callable[[Values], float], usual: float) -> Error:
    count = min(max(len(values) // LONG_STRETCH, FEWEST), MOST_STRETCHES)
    whole = statistic(values)
    squares = sum((statistic(stretch) - whole) ** 2 for stretch in np.array_split(values, count))
    return Error(max(usual, math.sqrt(squares / count / (count - 1))), count - 1)


def _mean(values: Values) -> float:
    return float(values.mean())


def _mean_error(values: Values, alike: float = 0.0) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) * _raised(alike, len(values))


def _quantile_error(logs: Values, q: float, alike: float) -> Error:
    """From the distance between two order statistics, after Price and Bonett. No shape is assumed."""
    n, ordered = len(logs), np.sort(logs)
    low, high = quantile_ranks(n, q) or (0, n - 1)
    deviations = -float(special.ndtri(special.bdtr(low, n, q)) + special.ndtri(special.bdtrc(high, n, q)))
    usual = (ordered[high] - ordered[low]) / deviations * _raised(alike, n, q)
    return _error(logs, lambda values: float(np.quantile(values, q)), usual)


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
    alike_a, alike_b = shared_memory(a, b)
    error = _quantile_error(np.log(a), q, alike_a) + _quantile_error(np.log(b), q, alike_b)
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


class ClosedLoop(NamedTuple):
    """A throughput, with what each call behind it yielded and how long it took."""

    rate: float
    amounts: ArrayLike
    times: ArrayLike


def closed_loop_contrast(before: ClosedLoop, after: ClosedLoop) -> Contrast:
    """The relative change in the throughput of users who never pause.

    By Little's law that is their number times the calls' mean yield over their mean time, so it has that ratio's error.
    Parts of the run would not do: users move in waves, and a steady server writes nothing between two of them.
    """
    rate_a, rate_b = (tidy(loop.rate) if math.isfinite(loop.rate) else None for loop in (before, after))
    sides = [(_floats(loop.amounts), _floats(loop.times)) for loop in (before, after)]
    n_a, n_b = (0 if rate is None else len(times) for rate, (_, times) in zip((rate_a, rate_b), sides, strict=True))
    plain = Contrast("relative", (rate_a, rate_b), (n_a, n_b))
    if min(plain.n) < FEWEST or not (rate_a and rate_b) or not all(each.sum() > 0 for side in sides for each in side):
        return plain
    a, b = (amounts / amounts.mean() - times / times.mean() for amounts, times in sides)
    alike_a, alike_b = shared_memory(a, b)
    error = _error(a, _mean, _mean_error(a, alike_a)) + _error(b, _mean, _mean_error(b, alike_b))
    return dataclasses.replace(plain, centre=math.log(rate_b / rate_a), error=error)


def share_contrast(before: ArrayLike, after: ArrayLike) -> Contrast:
    """The change in a share. One success and one failure are added to each side, after Agresti and Caffo."""
    a, b = _floats(before), _floats(after)
    plain = Contrast("absolute", _each(_mean, a, b), (len(a), len(b)), limit=1.0)
    if min(plain.n) < FEWEST:
        return plain
    padded_a, padded_b = np.append(a, (0, 1)), np.append(b, (0, 1))
    error = _error(a, _mean, _mean_error(padded_a, memory(a))) + _error(b, _mean, _mean_error(padded_b, memory(b)))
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
    ratios = b - a
    error = _error(ratios, _mean, _mean_error(ratios, memory(ratios)))
    return dataclasses.replace(plain, centre=_mean(ratios), error=error)
