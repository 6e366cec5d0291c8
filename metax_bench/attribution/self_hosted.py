"""What a run on one's own server establishes: its GPUs, their load, and its own count of the calls."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd
from msgspec.structs import astuple

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution.gpu import FEWEST_READINGS, GpuWindow, enough, windows
from metax_bench.attribution.observations import readings_file
from metax_bench.attribution.segments import PROBES_FILE, Claim, ProbedSegment, TargetEvidence, each_target, unread
from metax_bench.evidence.flags import Finding, Flag

IDLE_PERCENT, RISE_PERCENT = 1, 10


def self_hosted_findings(target: TargetEvidence) -> Iterator[Finding]:
    yield _identity(target)
    if _with_gpus(target):
        yield _load(target)
    yield _counters(target)


def _with_gpus(target: TargetEvidence) -> list[ProbedSegment]:
    return [each for each in target.probed if each.segment.gpus and each.segment.gpus.value]


def _gpu_gap(target: TargetEvidence) -> list[Flag]:
    return target.uncovered(sum(len(each.calls) for each in _with_gpus(target)))


def _identity(target: TargetEvidence) -> Finding:
    results = [each.segment.gpus for each in target.probed]
    claim = Claim("gpu", PROBES_FILE if any(results) else None)
    found = [result.value for result in results if result and result.value]
    if not found:
        return claim.open(unread("gpus", results))
    basis: list[Flag] = []
    for gpus in found:
        cards = [f"{count} × {name}" for name, count in Counter(card.name for card in gpus.cards).items()]
        versions = [f"{name} {version}" for name, version in gpus.versions.items()]
        if (seen := Flag.of("cards", source=gpus.source, cards=cards + versions)) not in basis:
            basis.append(seen)
    doubts = ([] if all(gpus.same_host for gpus in found) else [Flag("exporter_elsewhere")]) + _gpu_gap(target)
    return claim.established(*basis, *doubts, holds=not doubts)


def _card_loads(found: list[GpuWindow]) -> "pd.Series[float]":
    return pd.concat(window.load for window in found).mean().dropna()


def _load(target: TargetEvidence) -> Finding:
    found, files = windows(target), [readings_file(target.folder, each.number) for each in _with_gpus(target)]
    claim = Claim("gpu_load", ", ".join(f"observations/{file.name}" for file in files if file.is_file()) or None)
    if not enough(found) or not len(loads := _card_loads(found)):
        return claim.open(Flag("few_readings"))
    if all(w.gpus.same_host and w.in_flight >= 0.5 and w.load.max().max() <= IDLE_PERCENT for w in found if w.fresh):
        return claim.contradicted(Flag("gpus_idle"))
    during, before = loads.max(), pd.Series([window.load_before for window in found]).max()
    case = "alone" if pd.isna(before) else "against"
    busiest = Flag.of("busiest", case=case, card=loads.idxmax(), during=during, before=before)
    doubts = ([] if during - before >= RISE_PERCENT else [Flag("load_untied")]) + _gpu_gap(target)
    return claim.established(busiest, *doubts, holds=not doubts and all(window.gpus.same_host for window in found))


def _tallies(segments: list[ProbedSegment]) -> tuple[pd.DataFrame, list[int], list[int]] | None:
    """The calls that the server's counters cover; then requests, input and output by its count, and by ours."""
    read = [(each.calls, c.value) for each in segments if (c := each.segment.counters) and c.value]
    if not read:
        return None
    calls = pd.concat(calls for calls, _ in read)
    theirs = [sum(column) for column in zip(*(astuple(counters) for _, counters in read), strict=True)]
    return calls, theirs, [int(calls[name][calls.ok].sum()) for name in ("ok", "prompt_tokens", "output_tokens")]


def _counters(target: TargetEvidence) -> Finding:
    results = [each.segment.counters for each in target.probed]
    claim = Claim("counters", PROBES_FILE if any(results) else None)
    if not (tallies := _tallies(target.probed)):
        return claim.open(unread("metrics", results))
    calls, theirs, ours = tallies
    gap = target.uncovered(len(calls))
    if theirs == ours:
        return claim.established(Flag.of("counted", case="same", theirs=theirs), *gap, holds=ours[0] > 0 and not gap)
    counted = Flag.of("counted", case="other", theirs=theirs, ours=ours)
    if any(their < our for their, our in zip(theirs, ours, strict=True)):
        return claim.contradicted(counted, Flag("another_server"), *gap)
    return claim.open(counted, Flag("other_clients"), *gap)


def _probe_flags(target: TargetEvidence) -> Iterator[Flag]:
    if (tallies := _tallies(target.probed)) and (others := tallies[1][0] - len(tallies[0])) > 0:
        yield Flag.of("other_traffic", count=others)
    if _with_gpus(target):
        if not enough(found := windows(target)):
            yield Flag.of("gpu_few_readings", n=sum(window.fresh for window in found), needed=FEWEST_READINGS)
        elif (loads := _card_loads(found)).min() <= IDLE_PERCENT < loads.max():
            yield Flag.of("gpu_idle_cards", cure=" ".join(f"--gpu {n}" for n in loads.index[loads > IDLE_PERCENT]))


def probe_flags(evidence: Evidence) -> list[Flag]:
    """What the probes give as reasons to doubt the numbers."""
    return [
        Flag.of(flag.code, **flag.params, target=target.name)
        for target in each_target(evidence)
        for flag in _probe_flags(target)
    ]
