"""Coverage, false alarms and power of the intervals, by seeded simulation. It prints the tables of intervals.md.

python benchmarks/intervals.py [TRIALS]
"""

import sys

import numpy as np
from scipy import signal, special

from metax_bench.analysis.statistics import quantile_interval, share_interval
from metax_bench.compare.contrasts import (
    ClosedLoop,
    closed_loop_contrast,
    paired_times,
    quantile_contrast,
    share_contrast,
)

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
CORRELATIONS = (0, 0.3, 0.5, 0.7, 0.9)
SPREAD = 0.3  # of the times' logarithms
CAPACITY_TESTS = 35  # five levels of seven measurements
rng = np.random.default_rng(0)


def draws(n, correlation):
    """A row of standard normal values for each trial, each value correlated with the one before."""
    noise = rng.normal(size=(TRIALS, n + 100))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 100:]


def times(n, correlation, spread=SPREAD):
    return np.exp(spread * draws(n, correlation))


def coverage(intervals, truth):
    held = [low <= truth <= high for low, high in filter(None, intervals)]
    given = f" ({len(held) / TRIALS:.0%})" if len(held) < 0.995 * TRIALS else ""
    return (f"{np.mean(held):.0%}" if len(held) >= 0.02 * TRIALS else "–") + given


def of_quantile(q):
    truth = np.exp(SPREAD * special.ndtri(q))
    return lambda n, correlation: coverage((quantile_interval(row, q) for row in times(n, correlation)), truth)


def of_share(n, correlation):
    return coverage(map(share_interval, draws(n, correlation) < special.ndtri(0.9)), 0.9)


def of_mean(n, correlation):
    return coverage((each.interval() for each in map(paired_times, times(n, correlation), times(n, correlation))), 0)


def loops(n, correlation, spread=SPREAD, speed=1):
    return [ClosedLoop(1 / row.mean(), np.ones(n), row) for row in times(n, correlation, spread) / speed]


def of_throughput(n, correlation):
    found = map(closed_loop_contrast, loops(n, correlation), loops(n, correlation))
    return coverage((each.interval() for each in found), 0)


def latency_intervals(n, correlation, spread=SPREAD, gap=1):
    """For each trial, all the intervals of a comparison of two latency runs. The first is of the median total time."""
    first, pace = ([factor * times(n, correlation, spread) for factor in (1, gap)] for _ in range(2))
    total = [wait + 3 * each for wait, each in zip(first, pace, strict=True)]
    tested = [(total, 0.5), (first, 0.5), (pace, 0.5), (first, 0.95), (total, 0.95)]
    success = share_contrast(np.ones(n), np.ones(n))
    for trial in range(TRIALS):
        found = [*(quantile_contrast(a[trial], b[trial], q) for (a, b), q in tested), success]
        found = [each for each in found if each.error]
        yield [each.interval(len(found)) for each in found]


def false_alarms(n, correlation):
    return (
        f"{np.mean([any(low > 0 or high < 0 for low, high in each) for each in latency_intervals(n, correlation)]):.1%}"
    )


def latency_power(n, spread):
    return f"{np.mean([each[1][0] > 0 for each in latency_intervals(n, 0, spread, 1.2)]):.0%}"


def throughput_power(n, spread):
    found = map(closed_loop_contrast, loops(n, 0, spread), loops(n, 0, spread, 0.8))
    return f"{np.mean([each.interval(CAPACITY_TESTS)[1] < 0 for each in found]):.0%}"


def in_waves(n, spread, speed=1):
    """Sixteen users whose calls share all their variation with the rest of their wave, but for 1%."""
    rows = times(n // 16 + 1, 0, spread).repeat(16, axis=1)[:, :n] * times(n, 0, 0.01) / speed
    return [ClosedLoop(1 / row.mean(), np.ones(n), row) for row in rows]


def waves_found(speed):
    def share(n, spread):
        found = map(closed_loop_contrast, in_waves(n, spread), in_waves(n, spread, speed))
        return (
            f"{np.mean([low > 0 or high < 0 for low, high in (each.interval(CAPACITY_TESTS) for each in found)]):.1%}"
        )

    return share


def table(title, columns, rows):
    print(f"\n| {title} | Calls | {' | '.join(map(str, columns))} |\n|{'---|' * (len(columns) + 2)}")
    for name, figure, sizes in rows:
        for n in sizes:
            print(f"| {name} | {n:,} | {' | '.join(figure(n, column) for column in columns)} |", flush=True)


table(
    "Coverage, by correlation",
    CORRELATIONS,
    [
        ("Median", of_quantile(0.5), (10, 30, 60, 256, 1000)),
        ("P95", of_quantile(0.95), (60, 256, 1000)),
        ("Success rate of 90%", of_share, (60, 256, 1000)),
        ("Change in a geometric mean", of_mean, (10, 60, 256)),
        ("Change in throughput", of_throughput, (33, 256)),
    ],
)
table("False alarms, by correlation", CORRELATIONS, [("Two latency runs", false_alarms, (10, 30, 60, 256))])
table(
    "A 20% gap is found, by spread",
    (0.02, 0.05, 0.1),
    [
        ("Median first token", latency_power, (10, 60)),
        ("Throughput", throughput_power, (33, 59)),
        ("Throughput in waves", waves_found(0.8), (33,)),
        ("The same, with no gap", waves_found(1), (33,)),
    ],
)
