"""What a capacity run observes of its levels, besides the calls."""

from typing import Literal

import msgspec

from metax_bench.evidence.folder import RunFolder

Axis = Literal["concurrency", "rate", "speed"]
SOAK_S = 120.0  # a level at least this long is a soak test


def is_soak(duration_s: float | None) -> bool:
    return (duration_s or 0) >= SOAK_S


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
    continues: bool = False  # it goes on from the attempt before, and both count


def read_attempts(folder: RunFolder) -> list[LevelAttempt]:
    return folder.observation("levels", list[LevelAttempt]) or []


def save_attempts(folder: RunFolder, attempts: list[LevelAttempt]) -> None:
    folder.observe("levels", attempts)


def last_attempts(attempts: list[LevelAttempt]) -> list[LevelAttempt]:
    return [parts[-1] for parts in counted_attempts(attempts).values()]


def counted_attempts(attempts: list[LevelAttempt]) -> dict[tuple[str, str], list[LevelAttempt]]:
    """By model and group: the last attempt, after any that it goes on from."""
    counted: dict[tuple[str, str], list[LevelAttempt]] = {}
    for attempt in attempts:
        level = attempt.model, attempt.group
        counted[level] = [*counted.get(level, ()), attempt] if attempt.continues else [attempt]
    return counted
