"""`observations/launches.json`: each time that a server was started for a run, and how long it was paid for."""

from collections.abc import Iterable
from typing import Annotated

import msgspec

from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan

LAUNCHES = "launches"


class Start(msgspec.Struct, kw_only=True, omit_defaults=True):
    target: str | None = None
    url: str
    started: str
    ready_s: float | None = None
    image_digest: str | None = None
    container: str | None = None
    tunnel: str | None = None
    seconds: Annotated[float, msgspec.Meta(ge=0)] = 0.0  # the part of its life that is charged to this run
    ended: str | None = None  # why it was gone before the run was over
    left_up: bool = False


def read_starts(folder: RunFolder) -> list[Start]:
    return folder.observation(LAUNCHES, list[Start]) or []


def rent_of(plan: Plan, starts: Iterable[Start]) -> dict[str | None, float]:
    """What each target that is paid by the hour has cost."""
    hourly = {name: each.launch.price_per_hour for name, each in plan.endpoints.items() if each.launch}
    seconds = [(start.target, start.seconds) for start in starts]
    return {name: price * sum(s for of, s in seconds if of == name) / 3600 for name, price in hourly.items() if price}
