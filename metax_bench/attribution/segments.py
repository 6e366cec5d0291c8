"""What the probes saw of one target, each observation with the calls that it covers."""

import dataclasses
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution.observations import PROBES, Probed, Segment, read_segments
from metax_bench.evidence.flags import Finding, Flag, Verdict, plain
from metax_bench.evidence.record import Attribution, weakest

PROBES_FILE, CALLS_FILE = f"observations/{PROBES}.json", "calls.jsonl"


@dataclasses.dataclass
class ProbedSegment:
    number: int  # from 1
    segment: Segment
    calls: pd.DataFrame


class TargetEvidence:
    """One target's part of a run. `name` is None in a run with one."""

    def __init__(self, evidence: Evidence, name: str | None) -> None:
        plan = evidence.plan
        self.name, self.folder, self.prices, self.endpoint = name, evidence.folder, plan.prices, plan.endpoints[name]
        self.models = [model for model in plan.models if plan.split(model)[1] == name]
        self.calls = evidence.calls[evidence.calls.target == name] if name else evidence.calls
        if plan.work and not plan.models:  # a recording learns its models from its calls
            self.models = sorted(self.calls.model.unique())

    @property
    def attribution(self) -> Attribution:
        return weakest([self.endpoint.attribution, *self.calls.attribution.unique()])

    @cached_property
    def _arrived(self) -> pd.DataFrame:
        """The calls that went to the address that was probed."""
        if self.endpoint.launch:  # each start has a port of its own, and its own probes
            return self.calls
        url = urlsplit(self.endpoint.url or "")
        there = self.calls.endpoint.str.startswith(f"{url.scheme}://{url.netloc}/", na=False)
        return self.calls if there.all() or not url.netloc else self.calls[there]

    @cached_property
    def segments(self) -> dict[int, Segment]:
        return {n: each for n, each in enumerate(read_segments(self.folder), start=1) if each.target == self.name}

    @cached_property
    def probed(self) -> list[ProbedSegment]:
        """The segments in which calls were made. One that was killed lasts until the next."""
        found = []
        for number, segment in self.segments.items():
            during = self._arrived.timestamp >= segment.started
            following = (later.started for place, later in self.segments.items() if place > number)
            if end := segment.ended or next(following, None):
                during &= self._arrived.timestamp < end
            if during.any():
                found.append(ProbedSegment(number, segment, self._arrived if during.all() else self._arrived[during]))
        return found

    def uncovered(self, covered: int) -> list[Flag]:
        """A word on the calls that a probe missed, if it missed any."""
        n = len(self._arrived)
        return [Flag.of("uncovered", covered=covered, n=n)] if covered < n else []


def each_target(evidence: Evidence) -> list[TargetEvidence]:
    return [TargetEvidence(evidence, name) for name in evidence.plan.endpoints]


@dataclasses.dataclass
class Claim:
    """A row of the table, before its verdict. Each verdict takes the reasons for it."""

    code: str
    file: str | None
    model: str | None = None

    def established(self, *basis: Flag, holds: bool = True) -> Finding:
        return self._found("established" if holds else "not established", basis)

    def open(self, *basis: Flag) -> Finding:
        return self._found("not established", basis)

    def contradicted(self, *basis: Flag) -> Finding:
        return self._found("contradicted", basis)

    def _found(self, verdict: Verdict, basis: tuple[Flag, ...]) -> Finding:
        params = {**({"model": self.model} if self.model else {}), "basis": plain(basis)}
        return Finding(code=self.code, params=params, verdict=verdict, evidence=self.file)


def unread(source: str, results: Iterable[Probed[Any] | None]) -> Flag:
    """Why none of a probe's results has a value."""
    problem = next((result.problem for result in results if result and result.problem), None)
    if problem is None:
        return Flag.of("not_asked", case=source)
    return Flag.of("unreadable", case=source, problem=Flag.of("problem", case=problem, text=problem))
