"""How far the evidence shows who answered. docs/attribution.md gives the rule behind each row."""

from metax_bench.analysis.evaluation import Evidence
from metax_bench.attribution.gitee import gitee_findings
from metax_bench.attribution.gpu import gpu_measurements as gpu_measurements
from metax_bench.attribution.segments import CALLS_FILE, Claim
from metax_bench.attribution.self_hosted import probe_flags as probe_flags, self_hosted_findings
from metax_bench.evidence.record import Attribution
from metax_bench.evidence.summary import Finding

WEAKEST_FIRST: tuple[Attribution, ...] = ("simulated", "unknown", "declared", "pinned")


def attribution(evidence: Evidence) -> Attribution:
    """The weakest of the plan's and the calls' attributions."""
    seen = {evidence.plan.target.attribution, *evidence.calls.attribution.unique()}
    return next(grade for grade in WEAKEST_FIRST if grade in seen)


def findings(evidence: Evidence) -> list[Finding]:
    """Each claim that the run's kind of target can support, with its verdict."""
    if not len(evidence.calls):
        return []
    say, grade = evidence.say, attribution(evidence)
    claim = Claim("hardware", say("A MetaX GPU answered", "作答的是沐曦 GPU"), CALLS_FILE)
    if grade == "simulated":
        return [claim.open(say("The simulator answered, on no GPU.", "作答的是模拟器，没有用到 GPU。"))]
    if evidence.plan.target.attribution == "pinned":
        return [*gitee_findings(evidence), _traces(evidence)]
    if not evidence.plan.work:
        return [claim.open(say("A bare log holds nothing on the hardware.", "单独的日志不含任何硬件信息。"))]
    traced = evidence.calls.trace_id.notna().any()
    return [*self_hosted_findings(evidence), *([_traces(evidence)] if traced else [])]


def _traces(evidence: Evidence) -> Finding:
    say, calls = evidence.say, evidence.calls
    claim = Claim("trace_ids", say("The provider can look up each call", "服务商可以查到每次调用"), CALLS_FILE)
    ids, n = calls.trace_id[calls.ok].dropna().unique(), int(calls.ok.sum())
    if not len(ids):
        return claim.open(
            say(
                "No reply carried a trace id. Match the calls in the usage log by time and tokens.",
                "回复中没有 trace id。请在使用日志中按时间和 token 数核对。",
            )
        )
    return claim.established(
        say(
            f"{len(ids):,} of {n:,} replies carry a trace id of their own, to match in the provider's console. "
            f"The first: {ids[0]}",
            f"{n:,} 次回复中有 {len(ids):,} 次带有各自的 trace id，可在服务商的控制台核对。第一个：{ids[0]}",
        ),
        holds=len(ids) == n,
    )
