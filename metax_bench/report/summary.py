"""From an evaluator's numbers to a run's summary: the part that every suite shares."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgspec
import pandas as pd

from metax_bench import plugins
from metax_bench.analysis.chosen import statistics_of
from metax_bench.analysis.cost import costs
from metax_bench.analysis.evaluation import Evaluation, Evidence, evaluate
from metax_bench.analysis.launches import launch_flags, with_rent
from metax_bench.analysis.status import counts_of, run_flags, status_of
from metax_bench.analysis.thresholds import gates
from metax_bench.attribution.findings import attribution, attributions, findings
from metax_bench.attribution.gpu import gpu_measurements
from metax_bench.attribution.self_hosted import probe_flags
from metax_bench.evidence.choices import choice_of, read_choices
from metax_bench.evidence.encoding import pretty_json
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import weakest
from metax_bench.evidence.release import release
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.layout import layout_class
from metax_bench.report.sentences import worded


def _with_target(measurement: Measurement, plan: Plan) -> Measurement:
    """Evaluators know a model by its qualified name; the summary keeps the two parts apart."""
    model, target = plan.split(measurement.model or "")
    return msgspec.structs.replace(measurement, model=model, target=target) if target else measurement


def summarise(evidence: Evidence, evaluation: Evaluation, standard_only: bool = False) -> Summary:
    """Add the run's status, cost, gates, attribution and chosen statistics to what its evaluator found."""
    plan, counts, grades = evidence.plan, counts_of(evidence), evaluation.attributions or attributions(evidence)
    flags = [*run_flags(evidence, counts, grades), *launch_flags(evidence)]
    place = {model: index for index, model in enumerate(evaluation.attributions or plan.models)}
    found = (
        evaluation.measurements + with_rent(costs(evidence.calls, plan.prices), evidence) + gpu_measurements(evidence)
    )
    if not standard_only:
        standard = set(map(choice_of, found))
        found += statistics_of(evidence, (each for each in read_choices(evidence.folder) if each not in standard))
    measurements = [_with_target(m, plan) for m in sorted(found, key=lambda m: place.get(m.model or "", len(place)))]
    summary = Summary(
        release=release(layout_class(plan).__module__, *plugins.modules("evaluators", plan.provenance.evaluator)),
        run_id=plan.run_id,
        language=evidence.say,
        status=status_of(evidence, counts, flags),
        attribution=weakest([attribution(evidence), *(evaluation.attributions or {}).values()]),
        attributions=grades,
        counts=counts,
        provenance=plan.provenance,
        fingerprints=plan.fingerprints(),
        flags=flags + evaluation.flags + probe_flags(evidence),
        findings=evaluation.findings + findings(evidence),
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


def summary_table(summary: Summary, measurements: Sequence[Measurement] | None = None) -> pd.DataFrame:
    """A run's measurements, or those given, as a DataFrame, each marked with its model's attribution."""
    shown = summary.measurements if measurements is None else measurements
    rows = [(*msgspec.structs.astuple(m), summary.attribution_of(m.qualified_model)) for m in shown]
    return pd.DataFrame(rows, columns=[*Measurement.__struct_fields__, "attribution"]).astype({"name": str})
