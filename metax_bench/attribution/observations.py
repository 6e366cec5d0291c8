"""What the probes save of who answered: `observations/probes.json`, and the GPUs' readings beside it."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

import msgspec

from metax_bench.evidence.folder import RunFolder

T = TypeVar("T")
Instant = Annotated[datetime, msgspec.Meta(tz=True)]

PROBES = "probes"

# Why a probe has no value. These, or an HTTP status, are all that is saved: a server's own words could be private.
NO_ANSWER = "no answer"
UNKNOWN_FORMAT = "unknown format"
NOT_INSTALLED = "not installed"
NOT_METAX = "not MetaX's tool"
NO_SUCH_GPU = "no such GPU"
RESTARTED = "server restarted"
UNFINISHED = "no closing reading"


class Probed(msgspec.Struct, Generic[T], omit_defaults=True):
    """What a probe found, or else why it found nothing."""

    value: T | None = None
    problem: str | None = None


class Package(msgspec.Struct):
    """A resource package whose balance fell, in CNY. The balance itself is never saved."""

    name: str
    fell: float


class Counters(msgspec.Struct):
    """Finished requests and their tokens."""

    requests: int
    prompt_tokens: int
    output_tokens: int


class Card(msgspec.Struct):
    number: str
    name: str
    uuid: str | None = None


class Gpus(msgspec.Struct, kw_only=True):
    """The cards that were watched. `same_host` is whether their source has the target's host name."""

    source: Literal["mx-smi", "mx-exporter"]
    same_host: bool
    cards: list[Card]
    versions: dict[str, str] = {}


class Reading(msgspec.Struct):
    """Load in percent and board power in watts, by card. What the source did not give is left out."""

    time: Instant
    load: dict[str, float]
    power_w: dict[str, float]


class Segment(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One unbroken stretch of measuring on one target; a resumed run has several. A probe that did not apply is None."""

    target: str | None = None
    started: Instant
    ended: Instant | None = None
    catalogue: Probed[dict[str, list[str]]] | None = None  # the GPU vendors of the run's models
    packages: Probed[list[Package]] | None = None
    counters: Probed[Counters] | None = None  # how far the server's own counters rose
    gpus: Probed[Gpus] | None = None


def read_segments(folder: RunFolder) -> list[Segment]:
    return folder.observation(PROBES, list[Segment]) or []


def readings_file(folder: RunFolder, segment: int) -> Path:
    """A line for each Reading of a segment, counted from 1."""
    return folder.observations_dir / f"gpu-{segment}.jsonl"
