"""Where a published file differs from the same file, made again."""

import json
import os
from collections.abc import Iterator
from itertools import zip_longest

import msgspec

from metax_bench.evidence.summary import Summary
from metax_bench.verify.results import Change, Fault

EXCERPT = 50  # characters on each side of the first difference


def first_difference(name: str, published: bytes, recomputed: bytes) -> Fault | None:
    pairs = zip_longest(published.splitlines(keepends=True), recomputed.splitlines(keepends=True), fillvalue=b"")
    for number, pair in enumerate(pairs, start=1):
        if pair[0] != pair[1]:
            lines = [line.decode(errors="replace").strip() for line in pair]
            place = len(os.path.commonprefix(lines))  # noqa: RUF071
            says, gives = (line[max(0, place - EXCERPT) : place + EXCERPT] for line in lines)
            return Fault(name, number, f"It says “{says}”, where the evidence gives “{gives}”.")
    return None


def _statements(summary: Summary) -> Iterator[tuple[tuple[str | None, ...], object]]:
    yield ("status",), summary.status
    yield ("attribution",), summary.attribution
    yield from (((f"counts.{name}",), count) for name, count in msgspec.structs.asdict(summary.counts).items())
    for m in summary.measurements:
        for part, value in ((None, m.value), ("(interval)", m.ci), ("(n)", m.n), ("(official)", m.official or None)):
            yield (m.model, m.group, m.name, part), value
    yield from (((gate.model, gate.group, gate.name, "(threshold met)"), gate.passed) for gate in summary.gates)
    yield from ((("finding", finding.code), finding.verdict) for finding in summary.findings)
    yield from ((("flag", flag.code), "raised") for flag in summary.flags)


def changes(published: Summary, recomputed: Summary) -> list[Change]:
    """Every number and verdict on which two summaries of one run disagree. A dash is one that is absent."""
    before, after = dict(_statements(published)), dict(_statements(recomputed))

    def text(value: object) -> str:
        return "–" if value is None else value if isinstance(value, str) else json.dumps(value)

    return [
        Change(" ".join(filter(None, key)), text(before.get(key)), text(after.get(key)))
        for key in before | after
        if before.get(key) != after.get(key)
    ]
