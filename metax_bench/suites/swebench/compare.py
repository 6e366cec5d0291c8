"""Two runs side by side, beyond the paired test of their scores that every suite has."""

from collections.abc import Iterator

from metax_bench.compare.contrasts import paired_times
from metax_bench.compare.pairing import Models, Row, Side, untested
from metax_bench.suites.swebench.evaluate import instance_table
from metax_bench.suites.swebench.names import UNSCORED


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """Times are paired by instance. The time of grading says nothing of a model, and is left out."""
    tables = instance_table(baseline.evidence), instance_table(other.evidence)
    a, b = (t[(t.model == model) & (t.status != UNSCORED)] for t, model in zip(tables, models, strict=True))
    both = a.merge(b, on="item")
    for name in ("agent_ms", "model_ms"):
        yield Row(f"swebench.{name}.geomean", "ms", None, paired_times(both[f"{name}_x"], both[f"{name}_y"]))
    means = ("calls", "input_tokens", "output_tokens", "cost", "cost_per_resolved")
    yield from untested(baseline, other, models, [f"swebench.{name}" for name in means])
