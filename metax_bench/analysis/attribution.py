"""How far the evidence shows who answered."""

from metax_bench.analysis.evaluation import Evidence
from metax_bench.evidence.record import Attribution
from metax_bench.evidence.summary import Finding

WEAKEST_FIRST: tuple[Attribution, ...] = ("simulated", "unknown", "declared", "pinned")


def attribution(evidence: Evidence) -> Attribution:
    """The weakest of the plan's and the calls' attributions."""
    seen = {evidence.plan.target.attribution, *evidence.calls.attribution.unique()}
    return next(grade for grade in WEAKEST_FIRST if grade in seen)


def findings(evidence: Evidence) -> list[Finding]:
    say = evidence.say
    if evidence.plan.target.url is None:
        return []
    return [
        Finding(
            code="pinned",
            claim=say("The calls went to Gitee.AI with failover off", "调用发往 Gitee.AI，且关闭了故障转移"),
            verdict="established" if attribution(evidence) == "pinned" else "not established",
            detail=say("From each call's attribution.", "依据每次调用的 attribution 字段。"),
            evidence="calls.jsonl",
        )
    ]
