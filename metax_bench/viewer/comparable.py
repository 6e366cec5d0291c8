"""Which runs did the same work, and so share a chart or a comparison."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from metax_bench.analysis.defaults import with_defaults
from metax_bench.evidence.encoding import json_sha256
from metax_bench.viewer.lines import as_text
from metax_bench.viewer.runs import ListedRun

MOST_COMPARED = 8


@lru_cache(maxsize=4096)
def _work(run: ListedRun) -> dict[str, Any]:
    assert run.plan
    return with_defaults(run.plan).facets()["benchmark"]


def benchmark_of(run: ListedRun) -> str:
    return json_sha256(_work(run))


def particulars(run: ListedRun, others: Iterable[ListedRun]) -> dict[str, str]:
    """The settings that set a run's benchmark apart from the others of its suite."""
    own, siblings = _work(run), [_work(other) for other in others if other.suite == run.suite]
    differing = (name for name in own if any(other.get(name) != own[name] for other in siblings))
    values = {name: own[name] if isinstance(own[name], list) else [own[name]] for name in differing}
    return {name: text for name, parts in values.items() if (text := ", ".join(map(as_text, parts)))}


def is_sound(run: ListedRun) -> bool:
    """Whether nothing is known against its numbers."""
    return run.state() not in ("faulty", "damaged", "running") and not run.edited()


def baseline_first(runs: Iterable[ListedRun]) -> list[ListedRun]:
    """By age, but the baseline is the oldest that reached its end."""
    by_age = sorted(runs, key=lambda run: run.started)
    whole = [run for run in by_age if run.summary and run.summary.status == "completed" and is_sound(run)]
    return sorted(by_age, key=lambda run: run not in whole[:1])


@dataclasses.dataclass
class Group:
    """The newest sound `runs` of one benchmark, the baseline first."""

    runs: list[ListedRun]
    particulars: dict[str, str]


def groups(runs: Sequence[ListedRun]) -> list[Group]:
    """From runs in the list's order. One that has no equal is in none, nor is a copy, a study or a failure."""
    alike: dict[tuple[str, bool], list[ListedRun]] = {}
    for run in runs:
        summary = run.summary
        if summary and run.sealed and not (run.is_study or summary.status == "failed" or summary.simulated_among_real):
            alike.setdefault((benchmark_of(run), run.simulated), []).append(run)
    found, kinds = [], [same[0] for same in alike.values()]
    for same in (same for same in alike.values() if len(same) > 1):
        copies = itertools.groupby(same, key=lambda run: run.plan and (run.plan.run_id, run.started))
        sound = filter(None, (next(filter(is_sound, each), None) for _, each in copies))
        if len(newest := list(itertools.islice(sound, MOST_COMPARED))) > 1:
            found.append(Group(baseline_first(newest), particulars(same[0], kinds)))
    return found
