"""What a capacity run observes of its levels, besides the calls."""

from typing import Literal, cast

import msgspec

from metax_bench.evidence.folder import RunFolder

Axis = Literal["concurrency", "rate", "speed"]


def group_name(axis: Axis, load: float) -> str:
    return f"{axis}={load:.10g}"


def axis_and_load(group: str) -> tuple[Axis, float]:
    axis, _, load = group.partition("=")
    return cast(Axis, axis), float(load)


class Clock(msgspec.Struct):
    """How far a worker's clock was ahead of the writer's, give or take `within_ms`."""

    worker: int
    offset_ms: float
    within_ms: float


class LevelAttempt(msgspec.Struct, kw_only=True):
    """One attempt at a level, saved before its first call and again after its last."""

    model: str
    group: str
    attempt: int
    finished: bool = False
    clocks: list[Clock] = []


def read_attempts(folder: RunFolder) -> list[LevelAttempt]:
    return folder.observation("levels", list[LevelAttempt]) or []


def save_attempts(folder: RunFolder, attempts: list[LevelAttempt]) -> None:
    folder.observe("levels", attempts)


def last_attempts(attempts: list[LevelAttempt]) -> list[LevelAttempt]:
    """The attempts that count."""
    return list({(attempt.model, attempt.group): attempt for attempt in attempts}.values())
