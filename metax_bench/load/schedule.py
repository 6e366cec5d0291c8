"""When the calls of an open loop are due, in seconds. Schedules are seeded, and take no memory."""

import math
import random
from collections.abc import Iterator
from typing import Literal

Arrivals = Literal["poisson", "constant"]


def arrivals(count: int, rate: float, kind: Arrivals, seed: str) -> Iterator[float]:
    """The first is at 0 and the last at (count - 1) / rate, so that even a short level offers exactly its rate.

    Given how many arrivals a Poisson process has in a span, they lie in it like sorted uniform draws.
    """
    draw, at, last = random.Random(seed).random, 0.0, (count - 1) / rate
    for index in range(count):
        if kind == "constant" or index in (0, count - 1):
            at = index / rate
        else:
            at += (last - at) * (1 - draw() ** (1 / (count - 1 - index)))  # the earliest of those that remain
        yield at


def ramp_count(rate: float, ramp_s: float) -> int:
    return round(rate * ramp_s / 2)


def ramp_arrivals(rate: float, ramp_s: float, kind: Arrivals, seed: str) -> Iterator[float]:
    """Arrivals whose rate climbs evenly from nothing to `rate`."""
    count = ramp_count(rate, ramp_s)
    return (ramp_s * math.sqrt(share) for share in arrivals(count, count or 1, kind, seed))
