"""How far the evidence shows who answered. docs/attribution.md gives the rule behind each row."""

import msgspec

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution.gitee import gitee_findings
from metax_bench.attribution.segments import CALLS_FILE, Claim, TargetEvidence, each_target
from metax_bench.attribution.self_hosted import self_hosted_findings
from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.record import Attribution, weakest


def attribution(evidence: Evidence) -> Attribution:
    """The weakest of the plan's and the calls' attributions."""
    return weakest(target.attribution for target in each_target(evidence))


def attributions(evidence: Evidence) -> dict[str, Attribution]:
    """The same for each model."""
    plan, seen = evidence.plan, evidence.calls.groupby("model").attribution.unique()
    return {
        model: weakest([plan.endpoints[plan.split(model)[1]].attribution, *seen.get(model, ())])
        for model in dict.fromkeys([*plan.models, *seen.index])
    }


def findings(evidence: Evidence) -> list[Finding]:
    """Each claim that each target's kind can support, with its verdict."""
    targets = (target for target in each_target(evidence) if len(target.calls))
    return [msgspec.structs.replace(found, target=target.name) for target in targets for found in _of_target(target)]


def _of_target(target: TargetEvidence) -> list[Finding]:
    if not target.folder.plan.work and (target.calls.attribution != "simulated").any():
        return [Claim("hardware", CALLS_FILE).open(Flag("no_hardware_in_log"))]
    if target.attribution == "simulated":
        return [Claim("hardware", CALLS_FILE).open(Flag("simulator_answered"))]
    if target.endpoint.attribution == "pinned":
        return [*gitee_findings(target), _traces(target)]
    return [*self_hosted_findings(target), *([_traces(target)] if target.calls.trace_id.notna().any() else [])]


def _traces(target: TargetEvidence) -> Finding:
    claim, calls = Claim("trace_ids", CALLS_FILE), target.calls
    ids, n = calls.trace_id[calls.ok].dropna().unique(), int(calls.ok.sum())
    if not len(ids):
        return claim.open(Flag("untraced"))
    return claim.established(Flag.of("traced", count=len(ids), n=n, first=ids[0]), holds=len(ids) == n)
