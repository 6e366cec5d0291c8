"""Two races side by side."""

from collections.abc import Iterator

from metax_bench.compare.pairing import Models, Row, Side, paired_groups, time_rows
from metax_bench.suites.clis.tables import trial_table


def rows(baseline: Side, other: Side, models: Models) -> Iterator[Row]:
    """Each provider against itself, case by case, and a process's time apart from a request's."""
    tables = []
    for side, model in zip((baseline, other), models, strict=True):
        trials = trial_table(side.evidence).rename(columns={"provider": "group", "case": "item"})
        tables.append(trials[trials.model == model])
    for group, a, b in paired_groups(tables[0], tables[1], apart=True):
        yield from time_rows("clis", group, a, b, True, ("in_requests_ms", "process_ms"))
