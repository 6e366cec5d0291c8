"""The reasons not to trust a score."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from metax_bench.analysis.checks import buffered, client_lag, commonest_error, doubts, missing_usage, other_model
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.analysis.refusals import cap_refused
from metax_bench.analysis.statistics import tidy
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.flags import Fault, Flag
from metax_bench.evidence.record import JUDGE_PHASE
from metax_bench.suites.quality.cases import UNSCORED, read_cases, read_options, sample_marks
from metax_bench.suites.quality.grading import Line, benchmark_of, cap_of
from metax_bench.suites.quality.tool_calls import AS_TEXT


def status_counts(items: list[Line]) -> dict[str, Counter[str]]:
    """By model, how many replies have each status."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for item in items:
        counts[item["model"]].update(reply["status"] for reply in item.get("samples", [item]))
    return counts


def _data(evidence: Evidence) -> Iterator[Flag]:
    scaffold, suite = evidence.plan.provenance.scaffold or {}, evidence.plan.provenance.suite
    if code := {"stand-in": "stand_in", "altered": "altered_data"}.get(scaffold["origin"]):
        yield Flag.of(code, suite=suite)
    if (eligible := scaffold.get("in_subjects", scaffold["of_items"])) < scaffold["of_items"]:
        yield Flag.of("subjects", names=evidence.plan.settings.get("subject"), count=eligible, n=scaffold["of_items"])
    if scaffold["items"] < eligible:
        yield Flag.of("sample", count=scaffold["items"], n=eligible)


def _unscored(evidence: Evidence, items: list[Line]) -> Iterator[Flag]:
    """What is in no score, why, and how far it could have moved the score."""
    plan, calls = evidence.plan, evidence.calls
    headline = f"{plan.provenance.suite}.{benchmark_of(plan).headline}"
    for model in plan.models:
        own = [item for item in items if item["model"] == model]
        if not (left_out := [item for item in own if not item["scores"]]):
            continue
        replies = (reply for item in left_out for reply in item.get("samples", [item]))
        failed = calls[calls.id.isin({reply.get("judge_call_id", reply["call_id"]) for reply in replies}) & ~calls.ok]
        if len(refused := failed[failed.phase == "measure"]):
            error, first = commonest_error(refused), refused.iloc[0]
            case = "cap" if cap_refused(first.error, cap := cap_of(plan, evidence.replies[first.id])) else ""
            yield Flag.of("calls_refused", case=case, model=model, count=len(refused), cap=cap, error=error)
        if count := sum("judge_call_id" in item for item in left_out):
            errors = [commonest_error(lost)] if len(lost := failed[failed.phase == JUDGE_PHASE]) else []
            yield Flag.of("no_verdict", model=model, count=count, errors=errors)
        if len(left_out) < len(own):
            total = sum(item["scores"].get(headline, 0) for item in own)
            low, high = tidy(total / len(own)), tidy((total + len(left_out)) / len(own))
            yield Flag.of("score_range", model=model, count=len(left_out), n=len(own), low=low, high=high)


def _small_context(evidence: Evidence) -> Iterator[Flag]:
    calls = measured(evidence.calls)
    for model, made in calls[calls.ok].groupby("model"):
        if lowered := [case for call in made.id if "context" in (case := evidence.replies[call].case)]:
            least = min(case["max_tokens"] for case in lowered)
            yield Flag.of("small_context", model=model, count=len(lowered), context=lowered[0]["context"], least=least)


def _lost(evidence: Evidence, items: list[Line]) -> Iterator[Flag]:
    calls, cap = measured(evidence.calls), evidence.plan.settings["max_tokens"]
    replies = (reply for item in items for reply in item.get("samples", [item]))
    faulty = {reply["call_id"] for reply in replies if reply["status"] == "failed" and not reply.get("refused")}
    for model, counts in status_counts(items).items():
        own, n = calls[calls.model == model], counts.total() - counts[UNSCORED]
        if len(failed := own[own.id.isin(faulty)]):
            yield Flag.of("failures", model=model, count=len(failed), n=n, error=commonest_error(failed))
        if count := counts["truncated"]:
            yield Flag.of("truncated", model=model, count=count, n=n, cap=cap)
        if count := counts["unparsed"]:
            yield Flag.of("unparsed", model=model, count=count, n=n)
        if count := int((own.attempt > 1).sum()):
            yield Flag.of("retried", model=model, count=count)


def _verdicts(evidence: Evidence, items: list[Line]) -> Iterator[Flag]:
    scored = sum(counts.total() for counts in status_counts(items).values())
    if count := int(measured(evidence.calls).settled.sum()) - scored:
        yield Flag.of("unscored", count=count)
    for model, count in Counter(item["model"] for item in items if item.get("answer") == AS_TEXT).items():
        yield Flag.of("calls_as_text", model=model, count=count)
    if (judge := (evidence.plan.provenance.scaffold or {}).get("judge")) in evidence.plan.models:
        yield Flag.of("self_judged", judge=judge)


def quality_doubts(evidence: Evidence, items: list[Line]) -> list[Flag]:
    """What speaks against the scores, and then against the times beside them."""
    timing = doubts(measured(evidence.calls), (other_model, buffered, client_lag, missing_usage))
    lost = [*_unscored(evidence, items), *_lost(evidence, items), *_small_context(evidence)]
    return [*_data(evidence), *lost, *_verdicts(evidence, items), *timing]


def plan_faults(evidence: Evidence) -> Iterator[Fault]:
    """Where what the plan says of its items is not so of its work, or of the authors' data set."""
    plan, provenance, published = evidence.plan, evidence.plan.provenance, benchmark_of(evidence.plan).published
    scaffold = provenance.scaffold or {}
    asked, whole, samples = scaffold["items"], scaffold["of_items"], scaffold.get("samples", 1)
    sizes = {(block.count, len(set(block.names())), block.fixed) for block in plan.work if block.phase == "measure"}
    eligible = min(scaffold.get("in_subjects", whole), whole) if plan.settings.get("subject") else whole
    allowed = min(plan.settings.get("limit") or eligible, eligible)
    if sizes != {(asked * samples, asked * samples, True)} or asked != allowed:
        yield _fault(
            f"It says that {asked:,} items were asked, which its work or its limit does not.",
            f"它称考了 {asked:,} 题，与其工作量或 limit 不符。",
        )
    authors = scaffold["origin"] == "published"
    if provenance.unmodified and not (authors and asked == whole):
        yield _fault(
            "It is called unmodified, but is not the whole of the authors' data.",
            "它自称未经改动，却不是作者的完整数据。",
        )
    if not (authors and published):
        return
    if (provenance.data_sha256, whole) != (published.data_sha256, published.items):
        yield _fault(
            f"Its data is called the authors', but lacks their digest or their {published.items:,} items.",
            f"它称使用了作者的数据，但摘要或题数（{published.items:,}）不符。",
        )
    elif asked == whole and len(evidence.calls):
        cases = read_cases(evidence.folder).items()
        key = {
            json_sha256({item.removesuffix(mark): case for item, case in cases if item.endswith(mark)})
            for mark in sample_marks(samples)
        }
        if key != {published.cases_sha256}:
            yield _fault("Its answer key does not have the digest of the authors'.", "其答案的摘要与作者发布的不符。")
        options = published.options_sha256 and read_options(evidence.folder)
        if options and json_sha256(options) != published.options_sha256:
            yield _fault("Its options do not have the digest of the authors'.", "其选项的摘要与作者发布的不符。")


def _fault(english: str, chinese: str) -> Fault:
    return Fault("plan.json", None, english, chinese)
