"""The search for the highest load that meets the limits. Verdicts map each measured load to whether it met them."""

import math
from collections.abc import Mapping, Sequence

RUNGS_A_DOUBLING = 8


def ladder(low: float, high: float, whole: bool) -> list[float]:
    """Every load that a search may try: the two ends, and round numbers between them at most an eighth apart."""
    octaves = range(math.floor(math.log2(low)), math.ceil(math.log2(high)))
    rungs = (2.0**octave * (1 + step / RUNGS_A_DOUBLING) for octave in octaves for step in range(RUNGS_A_DOUBLING))
    rounded = (round(rung) if whole else float(f"{rung:.4g}") for rung in rungs)
    return sorted({low, high, *(rung for rung in rounded if low < rung < high)})


def lowest_missed(verdicts: Mapping[float, bool]) -> float:
    return min((load for load, met in verdicts.items() if not met), default=math.inf)


def highest_met(verdicts: Mapping[float, bool]) -> float | None:
    """A load that met the limits above one that missed them is luck, and does not count."""
    ceiling = lowest_missed(verdicts)
    return max((load for load in verdicts if load < ceiling), default=None)


def next_load(rungs: Sequence[float], verdicts: Mapping[float, bool]) -> float | None:
    """Double until a limit is missed, then halve the gap. None once no rung is left in it."""
    if not verdicts:
        return rungs[0]
    floor, ceiling = highest_met(verdicts), lowest_missed(verdicts)
    if floor is None or not (between := [rung for rung in rungs if floor < rung < ceiling]):
        return None
    if ceiling == math.inf:
        return max(rung for rung in between if rung <= max(2.001 * floor, between[0]))
    return between[len(between) // 2]
