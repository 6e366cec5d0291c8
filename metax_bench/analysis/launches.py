"""What launched servers add to a run's summary: the cost of their time, and their mishaps."""

import math
from collections.abc import Iterator

import msgspec

from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.launches import read_starts, rent_of
from metax_bench.evidence.summary import COST_MEASUREMENTS, Measurement


def with_rent(costs: list[Measurement], evidence: Evidence) -> list[Measurement]:
    """A server's time is shared among its models by their calls, or evenly if none was made."""
    plan, made = evidence.plan, evidence.calls.model.value_counts()
    shares: dict[str | None, float] = {}
    for target, rent in rent_of(plan, read_starts(evidence.folder)).items():
        calls = {model: int(made.get(model, 0)) for model in plan.prices if plan.split(model)[1] == target}
        total = sum(calls.values())
        shares |= {model: rent * count / total if total else rent / len(calls) for model, count in calls.items()}

    def raised(cost: Measurement) -> Measurement:
        if not (share := shares.get(cost.model)) or (cost.n and cost.value is None):
            return cost
        added = share if cost.name == COST_MEASUREMENTS[0] else share / cost.n if cost.n else math.nan
        return msgspec.structs.replace(cost, value=tidy((cost.value or 0) + added))

    return list(map(raised, costs))


def launch_flags(evidence: Evidence) -> Iterator[Flag]:
    if any(start.left_up for start in read_starts(evidence.folder)):
        yield Flag("left_up")
