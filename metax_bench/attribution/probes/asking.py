"""Asking so that a failure becomes an observation."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, TypeVar

from metax_bench.attribution.observations import NO_ANSWER, UNKNOWN_FORMAT, Probed

if TYPE_CHECKING:
    from prometheus_client.samples import Sample

    from metax_bench.client.chat import MetaXClient

T = TypeVar("T")

TIMEOUT_S = 10.0
SETTLE_S, SETTLE_TRIES = 1.0, 5


class ProbeError(Exception):
    """Its text is published, so it is one of the problems in `evidence.probes`, or an HTTP status."""


def attempt(probe: Callable[[], T]) -> Probed[T]:
    try:
        return Probed(probe())
    except ProbeError as error:
        return Probed(problem=str(error))
    except Exception:  # these interfaces are undocumented, and no change in them may cost a run
        return Probed(problem=UNKNOWN_FORMAT)


def settled(read: Callable[[], T], before: T) -> T:
    """A reading once it has moved and come to rest, since servers do their books a moment after a reply has ended."""
    after = attempt(read).value
    for _ in range(SETTLE_TRIES):
        time.sleep(SETTLE_S)
        earlier, after = after, (latest := read())
        if before != earlier == latest:
            break
    return latest


def fetch(client: "MetaXClient", path: str, headers: Mapping[str, str] | None = None) -> bytes:
    """A page of the run's own target: the client connects to no other host."""
    try:
        exchange = client.engine.run(asyncio.wait_for(client.get(path, headers=headers), TIMEOUT_S))
    except TimeoutError:
        raise ProbeError(NO_ANSWER) from None
    if exchange.status != 200 or not exchange.complete:
        raise ProbeError(NO_ANSWER if exchange.status in (None, 200) else f"HTTP {exchange.status}")
    return bytes(exchange.reader.body)


def metric_samples(page: bytes, names: Collection[str]) -> "list[Sample]":
    """The finite samples of these metrics in a Prometheus page. Other lines, which are most, are never parsed."""
    from prometheus_client.parser import text_string_to_metric_families

    lines = (line for line in page.decode(errors="replace").split("\n") if line.startswith(tuple(names)))
    samples = (sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples)
    if found := [sample for sample in samples if sample.name in names and math.isfinite(sample.value)]:
        return found
    raise ProbeError(UNKNOWN_FORMAT)
