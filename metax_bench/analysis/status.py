"""How much of a run was done, and the flags that follow from that."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from metax_bench.analysis.checks import length_gaps
from metax_bench.analysis.cost import cost_flags
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Sources
from metax_bench.evidence.record import Attribution
from metax_bench.evidence.summary import Counts, Status

_TALLIED = ["model", "phase", "group", "item", "settled", "ok", "error_kind"]


def counts_of(evidence: Evidence) -> Counts:
    lines = evidence.calls[_TALLIED].assign(kind="call")
    if len(evidence.operations):
        lines = pd.concat([lines, evidence.operations[_TALLIED].assign(kind="operation")])
    fixed = [block for block in evidence.plan.work if block.fixed]
    settled = lines[lines.settled].fillna({"group": ""}).groupby(["kind", "model", "phase", "group"]).item.nunique()
    return Counts(
        planned=sum(block.count for block in fixed),
        made=len(lines),
        failed=int((~lines.ok).sum()),
        missing=sum(max(0, b.count - int(settled.get((b.kind, b.model, b.phase, b.group or ""), 0))) for b in fixed),
        lost=int((lines.error_kind == "lost").sum()),
    )


def _log_flags(evidence: Evidence, sources: Sources) -> Iterator[Flag]:
    yield Flag("bare_log")
    if foreign := int(evidence.calls["schema"].isna().sum()):
        yield Flag.of("twelve_fields", count=foreign)
    if sources.runs > 1:
        yield Flag.of("mixed_runs", runs=sources.runs)
    if sources.torn:
        yield Flag.of("torn_lines", count=len(sources.torn), first=sources.torn[0])


def run_flags(evidence: Evidence, counts: Counts, grades: dict[str, Attribution]) -> Iterator[Flag]:
    calls = evidence.calls
    if counts.lost:
        priced = calls.most_cost[calls.error_kind == "lost"].notna().any() and evidence.plan.prices
        yield Flag.of("lost", case="priced" if priced else "", count=counts.lost, n=len(calls))
    if simulated := [model for model, grade in grades.items() if grade == "simulated"]:
        yield (
            Flag("simulated") if len(simulated) == len(grades) else Flag.of("simulated", case="some", models=simulated)
        )
    if not evidence.plan.work and (sources := evidence.folder.observation("sources", Sources)):
        yield from _log_flags(evidence, sources)
    if (reasons := evidence.folder.stop_reasons()) or counts.missing:
        case = "missing" if counts.missing else "stopped"
        yield Flag.of("partial", case=case, missing=counts.missing, planned=counts.planned, reasons=reasons)
    if cancelled := int((evidence.calls.error_kind == "cancelled").sum()):
        yield Flag.of("cancelled", count=cancelled)
    refusals = calls[calls.refused_field.notna()]
    for (model, field), count in Counter(zip(refusals.model, refusals.refused_field, strict=True)).items():
        yield Flag.of("adapted", case=field, model=model, count=count)
    if raised := int(calls.timeout_s.notna().sum()):
        yield Flag.of("timeout_raised", count=raised, seconds=calls.timeout_s.max())
    for model, count in calls.model[calls.ok & calls.silent_end].value_counts(sort=False).items():
        yield Flag.of("silent_end", model=model, count=count)
    yield from cost_flags(calls, evidence.plan.prices)
    yield from length_gaps(measured(calls), evidence.plan)


def status_of(evidence: Evidence, counts: Counts, flags: list[Flag]) -> Status:
    cut_short = any(flag.code == "partial" for flag in flags)
    if counts.failed == counts.made and not (cut_short and evidence.calls.error_kind.isin(["cancelled", "lost"]).all()):
        return "failed"
    return "partial" if cut_short else "completed"
