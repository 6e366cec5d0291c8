"""What a study's runs found of each target, under the study's names."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from metax_bench.evidence.flags import Finding
from metax_bench.evidence.plan import Plan
from metax_bench.language import Language
from metax_bench.report.summary import stored_summary
from metax_bench.study.members import FinishedRun


def _renamed(params: Any, names: Mapping[str, Mapping[str, str]]) -> Any:
    """`names` has new names by the parameter that holds the old ones."""
    if isinstance(params, list):
        return [_renamed(each, names) for each in params]
    if isinstance(params, dict):
        return {
            key: names.get(key, {}).get(value, value) if isinstance(value, str) else _renamed(value, names)
            for key, value in params.items()
        }
    return params


def findings_of(plan: Plan, runs: Sequence[FinishedRun], say: Language) -> list[Finding]:
    """Each verdict once. A run of one target knows its model by the bare name, which every combination may share."""
    found: dict[object, Finding] = {}
    by_id = {run.member.run_id: run.member.models for run in runs}
    for run in runs:
        models, own_plan = run.member.models, run.folder.plan
        names = {own_plan.split(own)[1]: plan.split(model)[1] for own, model in models.items()}
        earlier = (own_plan.provenance.scaffold or {}).get("reference")
        references = by_id.get(earlier.get("run_id", ""), {}) if isinstance(earlier, dict) else models
        for finding in stored_summary(run.folder, say).findings:
            file = finding.evidence and f"runs/{run.member.name}/{finding.evidence}"
            moved = replace(finding, target=names.get(finding.target), evidence=file)
            if run.member.alone:
                moved.target = moved.target or finding.target  # that of a judge
                moved.params = _renamed(finding.params, {"model": models, "reference": references})
            found.setdefault((moved.target, moved.code, moved.verdict, moved.params.get("model")), moved)
    return list(found.values())
