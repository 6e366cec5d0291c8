"""How much less a run of calls tells than as many independent ones. Values come in the order of sending.

A series' memory is the correlation of each value with the one before. It is taken to be 0 unless a test shows it, and
then to be as high as the series allows, since an interval must hold for the server that we may have met.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

Values = NDArray[np.float64]

FEWEST_TO_TEST = 25
ENOUGH_ALONE = 50  # shorter runs are also tested together
NEIGHBOURS_ALPHA, STRETCHES_ALPHA = 0.02, 0.005  # how often each test errs on independent values
ALPHA_OF_TWO = 0.04  # the same, for two runs together
STRETCHES = 8
DECIMALS = 6  # what differs only beyond them is the noise of arithmetic
MOSTLY_TIED = 0.8  # with a larger share of equal values, the others are rare events
SHORT_RUNS_MEMORY = 0.9  # a short run cannot tell this from any higher one
MARGIN = 1.0  # standard errors added to an estimate of memory


def normal_scores(values: Values) -> Values:
    """The ranks, spread as a normal sample would be, so that neither shape nor outliers matter."""
    _, places, counts = np.unique(values.round(DECIMALS), return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    scores = special.ndtri(ranks / (len(values) + 1))[places]
    return np.asarray(scores - scores.mean(), dtype=float)


def _neighbours(centred: Values) -> float:
    return float(centred[1:] @ centred[:-1] / (centred @ centred))


def _smoothness(scores: Values) -> float:
    """Von Neumann's test: by how many standard deviations the steps are smaller than those of independent values."""
    n, steps = len(scores), np.diff(scores)
    return float(1 - steps @ steps / (2 * scores @ scores)) * math.sqrt((n * n - 1) / (n - 2))


def _at_most(seen: float, n: float) -> float:
    """A high estimate of the memory behind a correlation of neighbours, which comes out low by (1 + 4 memory) / n."""
    if n < FEWEST_TO_TEST:
        return SHORT_RUNS_MEMORY
    unbiased = (n * seen + 1) / (n - 4)
    high = unbiased + MARGIN * math.sqrt(max(1 - seen**2, 0) / n)
    return min(max(high, 0.0), max(SHORT_RUNS_MEMORY, 1 - 6 / n))


def _slow_memory(scores: Values) -> float:
    """The memory that would make long stretches disagree as much as they do. Noise can hide it from neighbours."""
    n, stretches = len(scores), np.array_split(scores, STRETCHES)
    between = sum(len(stretch) * float(stretch.mean()) ** 2 for stretch in stretches)
    share = min(between / float(scores @ scores), 1.0)
    if special.betaincc((STRETCHES - 1) / 2, (n - STRETCHES) / 2, share) > STRETCHES_ALPHA:
        return 0.0
    factor = share * (n - 1) / float(special.chdtri(STRETCHES - 1, special.ndtr(MARGIN)))
    return (factor - 1) / (factor + 1)


def _outcome_memory(outcomes: NDArray[np.bool_]) -> float:
    """By the exact test of runs: two rare outcomes side by side are no proof of bursts."""
    rare = outcomes if outcomes.mean() <= 0.5 else ~outcomes
    n, count = len(rare), int(rare.sum())
    if count < 2:
        return 0.0
    runs = np.arange(1, int(rare[0]) + int((rare[1:] & ~rare[:-1]).sum()) + 1)

    def log_choose(whole: int, part: NDArray[np.int_] | int) -> Values:
        return np.asarray(-math.log(whole + 1) - special.betaln(whole - part + 1, part + 1))

    chance = np.exp(log_choose(count - 1, runs - 1) + log_choose(n - count + 1, runs) - log_choose(n, count)).sum()
    if chance > NEIGHBOURS_ALPHA / 2:
        return 0.0
    seen = _neighbours(rare - rare.mean())
    return min(max(_at_most(seen, n), seen + MARGIN * math.sqrt(seen * (1 - seen) / count) if seen > 0 else 0), 0.999)


def memory(values: Values) -> float:
    """From 0, for values that pass for independent or are too few to test, towards 1."""
    small = len(values) <= 10_000  # each quantile of a series asks again
    return _remembered(np.asarray(values, float).tobytes()) if small else _memory(values)


@lru_cache(256)
def _remembered(values: bytes) -> float:
    return _memory(np.frombuffer(values))


def _memory(values: Values) -> float:
    n = len(values)
    if n < FEWEST_TO_TEST:
        return 0.0
    scores = normal_scores(values)
    if (usual := scores == np.median(scores)).mean() > MOSTLY_TIED or len(np.unique(scores)) == 2:
        bursts = _outcome_memory(usual if usual.any() else scores > 0)
        return max(bursts, _slow_memory(scores)) if bursts else 0.0
    shown = _smoothness(scores) > -special.ndtri(NEIGHBOURS_ALPHA)
    return max(_at_most(_neighbours(scores), n) if shown else 0.0, _slow_memory(scores))


def shared_memory(a: Values, b: Values) -> tuple[float, float]:
    """The memories of two runs. If they are of the same thing, they can show together what neither shows alone."""
    own = memory(a), memory(b)
    if min(len(a), len(b)) >= ENOUGH_ALONE:
        return own
    scores = [each for each in map(normal_scores, (a, b)) if len(np.unique(each)) > 2]
    if len(scores) < 2 or sum(map(_smoothness, scores)) / math.sqrt(2) < -special.ndtri(ALPHA_OF_TWO):
        return own
    first, second = (_at_most(_neighbours(each), len(each)) for each in scores)
    return max(own[0], first), max(own[1], second)


def inflation(memory: float, n: int, q: float | None = None) -> float:
    """The factor by which memory raises the variance of a mean, or of the share of values below the quantile `q`."""
    if not memory:
        return 1.0
    lags = np.arange(1, n)
    alike: Values = np.power(memory, lags, dtype=float)
    if q is not None:  # how alike two normal values are in lying below it, by Owen's T
        near = alike[alike > 1e-9]
        apart = special.owens_t(special.ndtri(q), np.sqrt((1 - near) / (1 + near)))
        alike = np.asarray(1 - 2 * apart / (q * (1 - q)), dtype=float)
    return float(1 + 2 * alike @ (1 - lags[: len(alike)] / n))


def worth(values: Values, q: float | None = None) -> float:
    """How many independent values these are worth, for their mean or for a quantile."""
    n = len(values)
    if n < FEWEST_TO_TEST:
        return n
    factor = inflation(memory(values), n, q)
    if q is not None and q != 0.5:  # stalls can come in bursts among calls that are otherwise independent
        factor = max(factor, inflation(_outcome_memory(values > np.quantile(values, q)), n))
    return n / factor
