"""From the levels that a target met to the cards and the money that a need takes. Replicas are assumed to add up."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from metax_bench.analysis.load_points import LoadPoint
from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.plan import Hardware
from metax_bench.evidence.summary import Measurement
from metax_bench.study.plan import Need

SECONDS_AN_HOUR = 3600
LOAD_UNITS = {"users": "users", "rate": "arrivals/s", "other": ""}


@dataclasses.dataclass
class Sizing:
    """One model on one target, under one shape of load. `hardware` is that of one replica."""

    model: str
    case: str  # the shape, after its benchmark if there are several
    points: list[LoadPoint]
    hardware: Hardware
    need: Need | None

    @property
    def missed(self) -> LoadPoint | None:
        """The lowest level that missed the limits."""
        return min((point for point in self.points if point.met is False), key=lambda point: point.load, default=None)

    @property
    def best(self) -> LoadPoint | None:
        """The highest level that met them. One above a miss is luck, and does not count."""
        ceiling = self.missed.load if self.missed else math.inf
        met = (point for point in self.points if point.met and point.load < ceiling)
        return max(met, key=lambda point: point.load, default=None)

    def _replicas(self, point: LoadPoint) -> int | None:
        if not self.need:
            return None
        if self.need.users:
            wanted, held = self.need.users, point.load if point.kind == "users" else None
        else:
            wanted, held = self.need.rate or 0, point.load if point.kind == "rate" else point.calls_per_s
        return max(1, math.ceil(wanted / held - 1e-9)) if held else None

    def figures(self, point: LoadPoint | None) -> dict[str, float | None]:
        """What follows if this is the highest level within the limits."""
        cards, price = self.hardware.cards, self.hardware.price_per_hour
        replicas, tokens = point and self._replicas(point), point and point.tokens_per_s
        return {
            "max_load": point.load if point else None,
            "tokens_per_s": tokens or None,
            "tokens_per_s_per_card": tokens / cards if tokens and cards else None,
            "replicas": replicas or None,
            "cards_needed": replicas * cards if replicas and cards else None,
            "cost_per_hour": replicas * price if replicas and price is not None else None,
            "cost_per_million_tokens": 1e6 * price / (tokens * SECONDS_AN_HOUR)
            if tokens and price is not None
            else None,
            "tokens_per_joule": point.tokens_per_joule if point else None,
        }

    def at_most(self) -> dict[str, float | None]:
        """The same, if its true limit lay just under the level that missed; if none did, it may have no limit."""
        best, missed = self.best, self.missed
        assert best
        if not missed:
            return self.figures(best._replace(load=1e15, tokens_per_s=1e15, calls_per_s=1e15))
        load = max(best.load, missed.load - 1) if missed.kind == "users" else missed.load
        close = load <= best.load * 1.13  # as close as a search comes
        if not (close or missed.tokens_per_s):  # nothing was written there, so at best it would have kept in step
            tokens, calls = (rate and rate * load / best.load for rate in (best.tokens_per_s, best.calls_per_s))
            missed = missed._replace(tokens_per_s=tokens, calls_per_s=calls)
        return self.figures(best if close else missed._replace(load=load))

    def measurements(self) -> Iterator[Measurement]:
        currency, load = self.hardware.currency or "", LOAD_UNITS[self.points[0].kind]
        units = {
            "max_load": load,
            "missed_load": load,
            "tokens_per_s": "tokens/s",
            "tokens_per_s_per_card": "tokens/s",
            "replicas": "replicas",
            "cards_needed": "cards",
            "cost_per_hour": currency,
            "cost_per_million_tokens": currency,
            "tokens_per_joule": "tokens/J",
        }
        values = {**self.figures(self.best), "missed_load": self.missed.load if self.missed else None}
        for name, unit in units.items():
            value = values[name]
            known = None if value is None else value if isinstance(value, int) else tidy(value)
            yield Measurement(
                name=f"study.{name}", model=self.model, group=self.case, value=known, unit=unit, n=len(self.points)
            )


def by_case(points: Sequence[tuple[str, LoadPoint]]) -> dict[tuple[str, str], list[LoadPoint]]:
    """Each benchmark's points, by case and model, from the lowest load up."""
    found: dict[tuple[str, str], list[LoadPoint]] = {}
    several = len({benchmark for benchmark, _ in points}) > 1
    for benchmark, point in points:
        found.setdefault((f"{benchmark} {point.shape}" if several else point.shape, point.model), []).append(point)
    return {key: sorted(own, key=lambda point: point.load) for key, own in found.items()}
