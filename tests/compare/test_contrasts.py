"""Seeded simulations of what the comparison's intervals promise, and their properties."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import signal, special

from metax_bench.compare.contrasts import (
    paired_scores,
    paired_times,
    quantile_contrast,
    rate_contrast,
    share_contrast,
)

TRIALS = 400
# Each turns a standard normal draw into a latency and keeps the order, so its true quantiles are known.
SHAPES = {
    "log-normal": lambda z: 100 * np.exp(z),
    "floor and queue": lambda z: 40 - 100 * special.log_ndtr(-z),
    "heavy tail": lambda z: 50 * special.ndtr(-z) ** (-1 / 1.5),
    "one in five stalls": lambda z: 100 * np.exp(0.1 * z) * np.where(z > 0.84, 20, 1),
    "ties": lambda z: np.ceil(4.3 * np.exp(0.3 * z)),
}


def draws(rng, n, memory=0.0, rows=TRIALS):
    """Rows of standard normal values, each of which keeps `memory` of the one before."""
    noise = rng.normal(size=(rows, n + 50))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[:, 50:]


def coverage(contrasts, truth):
    return np.mean([low - 1e-9 <= truth <= high + 1e-9 for low, high in (each.interval() for each in contrasts)])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("q", "n"), [(0.5, 5), (0.5, 10), (0.5, 300), (0.95, 60)])
def test_intervals_cover_the_true_change_of_skewed_latencies(shape, q, n):
    rng, latency, z = np.random.default_rng(1), SHAPES[shape], special.ndtri(q)
    before, after = latency(draws(rng, n)), 130 * np.exp(0.4 * draws(rng, 2 * n))
    truth = 130 * np.exp(0.4 * z) / latency(z) - 1
    assert coverage(map(quantile_contrast, before, after, [q] * TRIALS), truth) >= 0.93


@pytest.mark.parametrize(("n", "memory"), [(30, 0.5), (200, 0.8), (1000, 0.8)])
def test_intervals_cover_when_each_call_resembles_the_one_before(n, memory):
    rng = np.random.default_rng(2)
    before, after = (np.exp(draws(rng, n, memory, rows=2000)) for _ in range(2))  # near the limit, so more trials
    assert coverage(map(quantile_contrast, before[:TRIALS], after), 0) >= 0.93
    assert coverage(map(paired_times, before, 2 * after), 1) >= 0.93


@pytest.mark.parametrize(("n", "memory"), [(10, 0.0), (100, 0.6)])
def test_two_runs_of_the_same_thing_are_called_different_at_most_one_time_in_twenty(n, memory):
    """A latency run's tests: the success rate, three medians and, where n allows, two tails."""
    rng = np.random.default_rng(7)
    first, pace = np.exp([[draws(rng, n, memory) for _ in "ab"] for _ in range(2)])
    ok, total = rng.random(first.shape) > 0.05, first + 3 * pace
    called_different = 0
    for trial in range(TRIALS):
        tested = [(first, 0.5), (pace, 0.5), (total, 0.5), (first, 0.95), (total, 0.95)]
        found = [quantile_contrast(*np.where(ok[:, trial], times[:, trial], np.nan), q) for times, q in tested]
        found = [each for each in (share_contrast(*ok[:, trial]), *found) if each.error]
        called_different += any(low > 0 or high < 0 for low, high in (each.interval(len(found)) for each in found))
    assert called_different / TRIALS <= 0.05


def test_a_run_that_drifts_is_not_taken_at_its_word():
    rng = np.random.default_rng(3)
    steady, drifting = np.exp(rng.normal(0, 0.05, 200)), np.exp(rng.normal(np.linspace(-0.1, 0.3, 200), 0.05))
    assert quantile_contrast(steady, drifting).interval()[0] < 0
    assert quantile_contrast(steady, rng.permutation(drifting)).interval()[0] > 0


@pytest.mark.parametrize(("n", "before", "after"), [(5, 0.5, 0.5), (10, 1.0, 0.9), (40, 0.7, 0.9), (500, 0.99, 0.98)])
def test_intervals_cover_the_true_change_of_shares_and_scores(n, before, after):
    rng = np.random.default_rng(4)
    luck = rng.random((TRIALS, n))
    same_items = np.where(rng.random((TRIALS, n)) < 0.8, luck, rng.random((TRIALS, n)))
    assert coverage(map(share_contrast, luck < before, rng.random((TRIALS, n)) < after), after - before) >= 0.93
    assert coverage(map(paired_scores, luck < before, same_items < after), after - before) >= 0.93


def test_intervals_cover_the_true_change_of_a_throughput():
    rng, parts = np.random.default_rng(5), (TRIALS, 5)
    times = np.exp(0.3 * draws(rng, 100))
    assert coverage(map(rate_contrast, rng.poisson(20, parts), rng.poisson(30, parts), times, times), 0.5) >= 0.93


def test_a_real_change_is_found_and_pairing_finds_a_smaller_one():
    rng = np.random.default_rng(6)
    before, after = np.exp(0.2 * draws(rng, 60)), np.exp(0.2 * draws(rng, 60))
    assert (
        np.mean([quantile_contrast(a, 1.3 * b).interval(among=6)[0] > 0 for a, b in zip(before, after, strict=True)])
        > 0.88
    )
    right = np.arange(1000) < 600
    better = np.arange(1000) < 620
    assert paired_scores(right, better).interval()[0] > 0 > share_contrast(right, better).interval()[0]


def test_agreement_on_few_items_is_not_certainty():
    low, high = paired_scores([1] * 10, [1] * 10).interval()
    assert low < -0.2 and high > 0.2
    assert quantile_contrast([100] * 10_000, [100.5] * 10_000).interval()[0] < 0


def test_too_few_values_give_no_interval():
    assert quantile_contrast([1, 2, 3, 4, np.nan], range(1, 99)).interval() is None
    assert quantile_contrast(range(1, 59), range(1, 99), 0.95).interval() is None
    assert paired_times([1, 2, 3, 4, 5], [1, 2, 3, 4, np.nan]).n == (4, 4)
    assert rate_contrast([0] * 5, [1] * 5, [1] * 9, [1] * 9).interval() is None
    nothing = quantile_contrast([], [2])
    assert (nothing.values, nothing.change) == ((None, 2), None)


@given(st.lists(st.tuples(st.floats(1e-3, 1e7), st.floats(1e-3, 1e7)), min_size=5, max_size=40), st.integers(1, 200))
def test_swapping_the_runs_mirrors_the_verdict_and_more_tests_only_widen(pairs, among):
    a, b = np.array(pairs).T
    for contrast, x, y in [
        (quantile_contrast, a, b),
        (paired_times, a, b),
        (share_contrast, a > 9, b > 9),
        (paired_scores, a, b),
    ]:
        forth = contrast(x, y)
        (low, high), (wide_low, wide_high) = forth.interval(), forth.interval(among)
        assert wide_low <= low <= forth.change <= high <= wide_high
        assert (low > 0) == (contrast(y, x).interval()[1] < 0)
