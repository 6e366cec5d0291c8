"""Two fidelity runs side by side."""

from collections.abc import Iterator

from metax_bench.compare.pairing import Models, Row, Side, untested


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """The distances alone. Calls that are this short, and carry log-probabilities, say nothing of speed."""
    return untested(baseline, other, models, ("fidelity.kl", "fidelity.parting_rate"))
