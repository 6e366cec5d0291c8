"""From an evaluator's numbers to a run's summary: the part that every suite shares."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd

from metax_bench import plugins
from metax_bench.analysis.cost import costs
from metax_bench.analysis.evaluation import Evaluation, Evidence, evaluate
from metax_bench.analysis.thresholds import gates
from metax_bench.attribution.findings import attribution, attributions, findings
from metax_bench.attribution.gpu import gpu_measurements
from metax_bench.attribution.self_hosted import probe_flags
from metax_bench.evidence.encoding import pretty_json
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import RunFolder, Sources
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Attribution
from metax_bench.evidence.release import release
from metax_bench.evidence.summary import Counts, Measurement, Status, Summary
from metax_bench.language import Language
from metax_bench.report.layout import layout_class
from metax_bench.report.sentences import worded

_TALLIED = ["model", "phase", "group", "item", "settled", "ok", "error_kind"]


def _counts(evidence: Evidence) -> Counts:
    lines = evidence.calls[_TALLIED]
    if len(evidence.operations):
        lines = pd.concat([lines, evidence.operations[_TALLIED]])
    fixed = [block for block in evidence.plan.work if block.fixed]
    settled = lines[lines.settled].fillna({"group": ""}).groupby(["model", "phase", "group"]).item.nunique()
    return Counts(
        planned=sum(block.count for block in fixed),
        made=len(lines),
        failed=int((~lines.ok).sum()),
        missing=sum(max(0, b.count - int(settled.get((b.model, b.phase, b.group or ""), 0))) for b in fixed),
    )


def _log_flags(evidence: Evidence, sources: Sources) -> Iterator[Flag]:
    yield Flag("bare_log")
    if foreign := int(evidence.calls["schema"].isna().sum()):
        yield Flag.of("twelve_fields", count=foreign)
    if sources.runs > 1:
        yield Flag.of("mixed_runs", runs=sources.runs)
    if sources.torn:
        yield Flag.of("torn_lines", count=len(sources.torn), first=sources.torn[0])


def _run_flags(evidence: Evidence, counts: Counts, grades: dict[str, Attribution]) -> Iterator[Flag]:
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


def _with_target(measurement: Measurement, plan: Plan) -> Measurement:
    """Evaluators know a model by its qualified name; the summary keeps the two parts apart."""
    model, target = plan.split(measurement.model or "")
    return msgspec.structs.replace(measurement, model=model, target=target) if target else measurement


def summarise(evidence: Evidence, evaluation: Evaluation) -> Summary:
    """Add the run's status, cost, gates and attribution to what its evaluator found, and word its flags."""
    plan, counts, grades = evidence.plan, _counts(evidence), attributions(evidence)
    flags = list(_run_flags(evidence, counts, grades))
    status: Status = "partial" if any(flag.code == "partial" for flag in flags) else "completed"
    if counts.failed == counts.made and (status == "completed" or (evidence.calls.error_kind != "cancelled").any()):
        status = "failed"
    place = {model: index for index, model in enumerate(plan.models)}
    found = evaluation.measurements + costs(evidence.calls, plan.prices) + gpu_measurements(evidence)
    measurements = [_with_target(m, plan) for m in sorted(found, key=lambda m: place.get(m.model or "", len(place)))]
    summary = Summary(
        release=release(layout_class(plan).__module__, *plugins.modules("evaluators", plan.provenance.evaluator)),
        run_id=plan.run_id,
        language=evidence.say,
        status=status,
        attribution=attribution(evidence),
        attributions=grades,
        counts=counts,
        provenance=plan.provenance,
        fingerprints=plan.fingerprints(),
        flags=flags + evaluation.flags + probe_flags(evidence),
        findings=findings(evidence),
        gates=gates(plan.thresholds, measurements, plan),
        measurements=measurements,
    )
    return worded(plan, summary, evidence.say)


def stored_summary(folder: RunFolder, say: Language) -> Summary:
    """A folder's own numbers, in a language. Format 1 kept no parameters, so those come from the evidence."""
    summary = folder.summary
    if summary.schema == 1:
        with contextlib.suppress(Exception):  # with damaged evidence or without a plug-in, the stored words remain
            evidence = Evidence.load(folder, say)
            fresh = summarise(evidence, evaluate(evidence))
            if [(f.code, f.verdict) for f in fresh.findings] == [(f.code, f.verdict) for f in summary.findings]:
                summary.findings = fresh.findings
            if {flag.code for flag in summary.flags} <= {flag.code for flag in fresh.flags}:
                summary.flags = fresh.flags
    return worded(folder.plan, summary, say)


def derived_files(folder: RunFolder, summary: Summary, evaluation: Evaluation) -> dict[str, bytes]:
    """The data files that follow from an evaluation, by name."""

    def marked(item: dict[str, Any]) -> dict[str, Any]:
        model, target = folder.plan.split(str(item.get("model")))
        apart = {"model": model, "target": target} if target else {}
        return {**item, **apart, "attribution": summary.attribution_of(str(item.get("model")))}

    files = {folder.summary_file.name: pretty_json(summary), **evaluation.files}
    if evaluation.items:
        files[folder.items_file.name] = msgspec.json.Encoder().encode_lines(map(marked, evaluation.items))
    return files


def summary_table(summary: Summary) -> pd.DataFrame:
    """The measurements as a DataFrame, each marked with its model's attribution."""
    grades = [summary.attribution_of(measurement.qualified_model) for measurement in summary.measurements]
    return pd.DataFrame(map(msgspec.structs.asdict, summary.measurements)).assign(attribution=grades)
