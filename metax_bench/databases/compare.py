"""Two runs of repeats side by side. A repeat lasts as long as it is told to, so its wall time says nothing."""

from collections.abc import Iterator

from metax_bench.compare.contrasts import quantile_contrast
from metax_bench.compare.pairing import Row, Side
from metax_bench.databases.figures import Benchmark, latencies


def repeat_rows(benchmark: Benchmark, baseline: Side, other: Side) -> Iterator[Row]:
    """Each throughput, and each operation's median and P99. Every further row would widen all the intervals."""
    suite = baseline.summary.provenance.suite
    (before, _), (after, _) = benchmark.repeats(baseline.evidence), benchmark.repeats(other.evidence)
    for group in (group for group in before if group in after):
        a, b = before[group], after[group]
        for rate, unit in benchmark.rates.items():
            yield Row(f"{suite}.{rate}.p50", unit, group, quantile_contrast(a.get(rate, []), b.get(rate, [])))
        for name in (name for name in latencies(a) if not name.endswith(".p95")):
            yield Row(f"{suite}.{name}", "ms", group, quantile_contrast(a[name], b.get(name, [])))
