"""Whether what a folder publishes is reproduced from its evidence. Wording plays no part in it."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from metax_bench.evidence.summary import Summary
from metax_bench.verify.results import Change

TOLERANCE = 1e-7  # relative; libraries differ in the last digits of sums and of special functions
# Format 1 left the rounding of instants to pandas. One version's differ from another's by up to 0.24 µs.
TOLERANCE_OF_FORMAT_1 = 1e-4
ABSENT = "–"

Statement = tuple[tuple[Any, ...], Any]  # what is spoken of, and what is said of it


def agrees(published: Any, recomputed: Any, tolerance: float = TOLERANCE) -> bool:
    """Whether JSON is reproduced. An object may have gained fields since."""
    if isinstance(published, dict) and isinstance(recomputed, dict):
        return all(agrees(value, recomputed.get(name), tolerance) for name, value in published.items())
    if isinstance(published, list | tuple) and isinstance(recomputed, list | tuple):
        pairs = zip(published, recomputed, strict=False)
        return len(published) == len(recomputed) and all(agrees(*pair, tolerance) for pair in pairs)
    if {type(published), type(recomputed)} in ({float}, {float, int}) and abs(published) < 1e300:
        return math.isclose(
            published, recomputed, rel_tol=0 if published % 1 == recomputed % 1 == 0 else tolerance, abs_tol=1e-12
        )
    return bool(published == recomputed)


def _statements(summary: Summary) -> Iterator[Statement]:
    for name in ("run_id", "status", "attribution"):
        yield (name,), getattr(summary, name)
    for name in ("attributions", "counts", "provenance", "fingerprints"):
        yield from (((f"{name}.{part}",), value) for part, value in msgspec.to_builtins(getattr(summary, name)).items())
    for m in summary.measurements:
        subject = m.qualified_model or m.target, m.group, m.name
        parts = {
            "(interval)": m.ci,
            "(n)": m.n,
            "(unit)": m.unit,
            "(official)": m.official,
            "(class)": m.reproducibility_class,
        }
        yield subject, m.value
        yield from (((*subject, part), value) for part, value in parts.items())
    gates, findings = defaultdict[tuple[str, ...], list[object]](list), defaultdict(list)
    for gate in summary.gates:
        gates[gate.subject, gate.name] += [gate.passed, gate.value, gate.limit.min, gate.limit.max]
    for finding in summary.findings:
        findings[finding.target, "finding", finding.code].append(finding.verdict)
    yield ("thresholds",), len(summary.gates)
    yield from (((*subject, "(threshold met, value, min, max)"), said) for subject, said in gates.items())
    yield from findings.items()


def _change(subject: Iterable[Any], published: object, recomputed: object, file: str = "summary.json") -> Change:
    def text(value: Any) -> str:
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return ABSENT if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return Change(" ".join(str(part) for part in subject if part), text(published), text(recomputed), file)


def summary_changes(published: Summary, recomputed: Summary) -> list[Change]:
    """Every published number and verdict that the evidence does not give."""
    given, tolerance = dict(_statements(recomputed)), TOLERANCE_OF_FORMAT_1 if published.schema == 1 else TOLERANCE
    return [
        _change(subject, said, given.get(subject))
        for subject, said in _statements(published)
        if not agrees(said, given.get(subject), tolerance)
    ]


def summary_notes(published: Summary, recomputed: Summary) -> list[Change]:
    """The measurements, findings and flags that only the recomputed summary has."""
    said, codes = dict(_statements(published)), {flag.code for flag in published.flags}
    values = (((m.qualified_model or m.target, m.group, m.name), m.value) for m in recomputed.measurements)
    verdicts = (((finding.target, "finding", finding.code), finding.verdict) for finding in recomputed.findings)
    flags = dict.fromkeys((("flag", flag.code), True) for flag in recomputed.flags if flag.code not in codes)
    return [_change(subject, None, value) for subject, value in (*values, *verdicts, *flags) if subject not in said]


def _differing(way: tuple[Any, ...], published: Any, recomputed: Any) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    if isinstance(published, list) and isinstance(recomputed, list) and len(published) == len(recomputed):
        published, recomputed = dict(enumerate(published, start=1)), dict(enumerate(recomputed, start=1))
    if isinstance(published, dict) and isinstance(recomputed, dict):
        for name, value in published.items():
            yield from _differing((*way, name), value, recomputed.get(name))
    elif not agrees(published, recomputed):
        yield way, published, recomputed


def file_changes(name: str, published: bytes, recomputed: bytes) -> list[Change]:
    """The same for a JSON or JSONL file, such as the verdicts on items. Raises ValueError if it is neither."""
    if published == recomputed:
        return []
    if not name.endswith(".jsonl"):
        pairs = _differing((name,), msgspec.json.decode(published), msgspec.json.decode(recomputed))
        return [_change(*pair, name) for pair in pairs]
    before, after = (msgspec.json.Decoder(dict[str, Any]).decode_lines(content) for content in (published, recomputed))
    if len(before) != len(after):
        return [_change((name, "(n)"), len(before), len(after), name)]
    return [
        _change(*pair, name)
        for said, given in zip(before, after, strict=True)
        for pair in _differing((given.get("model"), given.get("target"), given.get("item")), said, given)
    ]
