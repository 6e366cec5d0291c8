"""Gates: limits that a run's measurements must meet."""

import difflib
import math
from collections.abc import Collection
from pathlib import Path

from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Limit
from metax_bench.evidence.summary import Gate, Measurement
from metax_bench.inputs import read_yaml


def read_thresholds(path: Path, known: Collection[str]) -> dict[str, Limit]:
    """The limits in a YAML file of `name: {min, max}`. Every name must be among `known`."""
    limits = read_yaml(path, dict[str, Limit])
    if not limits:
        raise SettingsError(f"{path} holds no thresholds. Write lines like latency.success_rate: {{min: 0.99}}.")
    for name, limit in limits.items():
        if name not in known:
            nearest = ", ".join(difflib.get_close_matches(name.lower(), known, cutoff=0))
            raise SettingsError(f"{path}: this run measures nothing called {name!r}. The nearest names: {nearest}.")
        bounds = [bound for bound in (limit.min, limit.max) if bound is not None]
        if not bounds or not all(map(math.isfinite, bounds)) or bounds != sorted(bounds):
            raise SettingsError(f"{path}: {name} needs a min, a max, or both with the min no greater than the max.")
    return limits


def _within(value: float | None, limit: Limit) -> bool:
    return value is not None and (limit.min is None or value >= limit.min) and (limit.max is None or value <= limit.max)


def gates(limits: dict[str, Limit], measurements: list[Measurement], models: list[str]) -> list[Gate]:
    """Each limit against each model: its overall measurement if it has one, else that of every group."""
    held = []
    for name, limit in limits.items():
        for model in models:
            found = {m.group: m.value for m in measurements if m.name == name and m.model in (model, None)}
            values = found if found and None not in found else {None: found.get(None)}
            for group, value in values.items():
                held.append(
                    Gate(name=name, model=model, group=group, limit=limit, value=value, passed=_within(value, limit))
                )
    return held
