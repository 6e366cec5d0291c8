"""Intervals and flags where calls resemble their neighbours, or drift. benchmarks/intervals.py has the full tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import signal, special

import metax_bench as mb
from metax_bench.analysis.checks import dependent_calls, drift
from metax_bench.analysis.dependence import worth
from metax_bench.analysis.statistics import quantile_ranks, share_interval, tidy
from metax_bench.compare.contrasts import paired_times, quantile_contrast
from metax_bench.language import Language
from metax_bench.report.sentences import Sentences

TRIALS = 300


def draws(n, correlation, seed=0):
    noise = np.random.default_rng(seed).normal(size=(TRIALS, n + 100))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 100:]


def coverage(intervals, truth):
    held = [low <= truth <= high for low, high in filter(None, intervals)]
    assert len(held) > TRIALS / 3, "most runs of this length have an interval"
    return np.mean(held)


@pytest.mark.parametrize("correlation", [0.5, 0.9])
@pytest.mark.parametrize(("q", "n"), [(0.5, 60), (0.5, 256), (0.95, 1000)])
def test_quantiles_are_covered(q, n, correlation):
    intervals = (mb.quantile_interval(row, q) for row in np.exp(draws(n, correlation)))
    assert coverage(intervals, np.exp(special.ndtri(q))) >= 0.9


def test_a_slow_wander_under_noise_is_covered():
    rows = draws(400, 0.98) + 1.5 * draws(400, 0, seed=1)
    assert coverage((mb.quantile_interval(row, 0.5) for row in rows), 0) >= 0.88


def test_failures_in_bursts_are_covered():
    assert coverage(map(share_interval, draws(400, 0.9) < special.ndtri(0.9)), 0.9) >= 0.9


def test_one_burst_of_stalls_gives_no_p95_interval():
    times = np.exp(0.1 * draws(100, 0)[0])
    times[40:46] *= 20
    assert mb.quantile_interval(times, 0.95) is None and mb.quantile_interval(times, 0.5)


@pytest.mark.parametrize(("q", "n"), [(0.5, 10), (0.5, 60), (0.95, 60), (0.95, 500)])
def test_independent_calls_keep_the_plain_interval(q, n):
    plain = list(quantile_ranks(n, q))
    kept = [mb.quantile_interval(row, q) == tuple(map(tidy, np.sort(row)[plain])) for row in draws(n, 0)]
    assert np.mean(kept) >= 0.94


@pytest.mark.parametrize("n", [30, 60, 256])
@pytest.mark.parametrize("contrast", [quantile_contrast, paired_times])
def test_the_same_wandering_server_is_seldom_called_different(n, contrast):
    found = map(contrast, np.exp(0.3 * draws(n, 0.9)), np.exp(0.3 * draws(n, 0.9, seed=1)))
    assert np.mean([low > 0 or high < 0 for low, high in (each.interval(4) for each in found)]) <= 0.08


@given(st.lists(st.sampled_from([0.0, 1.0, 2.0]) | st.floats(0, 1e6), max_size=90), st.sampled_from([None, 0.5, 0.95]))
def test_values_are_worth_no_more_than_their_number(values, q):
    assert min(1, len(values)) <= worth(np.array(values), q) + 1e-9 <= len(values) + 2e-9


def in_waves(ttft_ms, users=1):
    sent = pd.to_datetime(np.arange(len(ttft_ms)) // users * 10, unit="s", utc=True)
    return pd.DataFrame(
        {"model": "m", "ok": True, "timestamp": sent, "ttft_ms": ttft_ms, "tpot_ms": 20.0, "total_ms": ttft_ms + 2000}
    )


@pytest.mark.parametrize(("n", "users"), [(10, 1), (60, 1), (60, 4), (64, 16)])
@pytest.mark.parametrize("ends", [(100, 900), (900, 100)])
def test_drift_is_named_with_both_ends(n, users, ends):
    (flag,) = mb.doubts(in_waves(np.linspace(*ends, n), users), [drift])
    found = flag.params["drifted"]["params"]
    assert (found["first_ms"], found["last_ms"]) == pytest.approx(ends, abs=110 if users < 16 else 310)
    for say in Language:
        assert f"{found['last_ms']:.0f} ms" in Sentences(say).flag(flag).message


def test_neither_noise_nor_the_first_wave_is_drift():
    assert sum(bool(mb.doubts(in_waves(100 * np.exp(row)), [drift])) for row in draws(60, 0)[:100]) <= 1
    queued = np.concatenate([np.linspace(100, 1600, 16), np.full(48, 1600)])
    assert not mb.doubts(in_waves(queued, 16), [drift])


def test_dependence_is_named_with_what_the_calls_are_worth():
    (flag,) = mb.doubts(in_waves(100 * np.exp(draws(200, 0.9)[0])), [dependent_calls])
    assert flag.params["worth"]["params"]["worth"] < 30
    assert "200 calls are worth about" in Sentences(Language.EN).flag(flag).message
