"""The definitions of the metrics, and the intervals' promises."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from metax_bench import distribution, proportion_interval, quantile_interval, with_metrics
from metax_bench.analysis.statistics import fewest_samples, quantile_ranks


def metrics(ttft_ms, last_token_ms, completion_tokens, chunks, **others):
    call = {"ttft_ms": ttft_ms, "first_answer_ms": ttft_ms, "last_token_ms": last_token_ms, "total_ms": last_token_ms}
    counts = {"prompt_tokens": 10, "completion_tokens": completion_tokens, "total_tokens": 10 + completion_tokens}
    row = {**call, **counts, "chunks": chunks, "bursts": chunks, "reasoning_tokens": math.nan, **others}
    return with_metrics(pd.DataFrame([row])).iloc[0]


def test_time_per_token_goes_by_tokens_not_chunks():
    assert metrics(0, 160, 20, chunks=5).tpot_ms == pytest.approx(160 / 19)


def test_decode_and_end_to_end_speed_differ():
    call = metrics(1000, 1200, 11, chunks=11)
    assert (call.tpot_ms, call.decode_tokens_per_s, round(call.e2e_tokens_per_s, 1)) == (20, 50, 9.2)


def test_a_late_usage_trailer_does_not_slow_the_decode_speed():
    assert metrics(1000, 1200, 11, chunks=11, total_ms=1500).tpot_ms == 20


def test_one_token_has_no_time_per_token():
    call = metrics(100, 100, 1, chunks=1)
    assert math.isnan(call.tpot_ms) and not call.buffered and call.e2e_tokens_per_s == 10


def test_reasoning_that_is_counted_apart_is_added():
    call = metrics(100, 300, 11, chunks=21, first_answer_ms=200, reasoning_tokens=10, total_tokens=31)
    assert (call.output_tokens, call.tpot_ms) == (21, 10)


def test_reasoning_that_was_never_streamed_does_not_inflate_the_decode_speed():
    call = metrics(5000, 5200, 511, chunks=11, reasoning_tokens=500)
    assert (call.output_tokens, call.tpot_ms) == (511, 20)


@pytest.mark.parametrize(("q", "needed"), [(0.5, 6), (0.95, 59), (0.99, 299)])
def test_the_fewest_samples_for_an_interval(q, needed):
    assert fewest_samples(q) == needed
    values = np.random.default_rng(0).permutation(needed)
    assert quantile_interval(values[1:], q) is None and quantile_interval(values, q)[1] == needed - 1


@given(st.integers(299, 100_000) | st.integers(6, 400), st.sampled_from([0.05, 0.5, 0.9, 0.95, 0.99]))
def test_a_quantiles_interval_covers_exactly_enough(n, q):
    ranks = quantile_ranks(n, q)
    assert (ranks is None) == (n < fewest_samples(q))
    if ranks:
        low, high = ranks
        below = stats.binom(n, q).cdf
        assert below(high) - below(low) >= 0.95 - 1e-9
        assert below(high - 1) - below(low + 1) < 0.95, "it could be narrower at both ends"


@pytest.mark.parametrize(("n", "q"), [(10, 0.5), (100, 0.5), (60, 0.95), (500, 0.95)])
def test_intervals_cover_skewed_latencies(n, q):
    latency = stats.lognorm(s=1.2, scale=200)
    intervals = [quantile_interval(sample, q) for sample in latency.rvs((400, n), random_state=1)]
    assert np.mean([low <= latency.ppf(q) <= high for low, high in filter(None, intervals)]) >= 0.93


@given(st.integers(1, 2000), st.floats(0, 1))
def test_a_proportions_interval_is_clopper_and_pearsons(n, share):
    successes = round(n * share)
    assert proportion_interval(successes, n) == pytest.approx(stats.binomtest(successes, n).proportion_ci(), abs=1e-7)


@given(st.lists(st.floats(0, 1e6) | st.just(math.nan), max_size=80))
def test_a_distribution_is_ordered_and_skips_what_was_not_observed(values):
    p50, p95, least, most = distribution("x", "m", values, "ms")
    assert p50.n == sum(not math.isnan(value) for value in values)
    if p50.n:
        assert least.value <= p50.value <= p95.value <= most.value
        assert all(m.ci[0] <= m.value <= m.ci[1] for m in (p50, p95) if m.ci)
    else:
        assert {m.value for m in (p50, p95, least, most)} == {None}
