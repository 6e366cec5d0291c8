"""The reasons not to trust a score."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from metax_bench.analysis.checks import buffered, client_lag, commonest_error, doubts, missing_usage, other_model
from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.metrics import measured
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.flags import Fault, Flag
from metax_bench.suites.quality.cases import read_cases, read_options, sample_marks
from metax_bench.suites.quality.grading import Line, benchmark_of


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
    if scaffold["items"] < scaffold["of_items"]:
        yield Flag.of("sample", count=scaffold["items"], n=scaffold["of_items"])


def _lost(evidence: Evidence, items: list[Line]) -> Iterator[Flag]:
    calls, cap = measured(evidence.calls), evidence.plan.settings["max_tokens"]
    for model, counts in status_counts(items).items():
        own, n = calls[calls.model == model], counts.total()
        if count := counts["failed"]:
            yield Flag.of("failures", model=model, count=count, n=n, error=commonest_error(own[own.settled & ~own.ok]))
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
    if count := sum("judge_call_id" in item and item["status"] == "unparsed" for item in items):
        yield Flag.of("no_verdict", count=count)
    if (judge := (evidence.plan.provenance.scaffold or {}).get("judge")) in evidence.plan.models:
        yield Flag.of("self_judged", judge=judge)


def quality_doubts(evidence: Evidence, items: list[Line]) -> list[Flag]:
    """What speaks against the scores, and then against the times beside them."""
    timing = doubts(measured(evidence.calls), (other_model, buffered, client_lag, missing_usage))
    return [*_data(evidence), *_lost(evidence, items), *_verdicts(evidence, items), *timing]


def plan_faults(evidence: Evidence) -> Iterator[Fault]:
    """Where what the plan says of its items is not so of its work, or of the authors' data set."""
    plan, provenance, published = evidence.plan, evidence.plan.provenance, benchmark_of(evidence.plan).published
    scaffold = provenance.scaffold or {}
    asked, whole, samples = scaffold["items"], scaffold["of_items"], scaffold.get("samples", 1)
    sizes = {(block.count, len(set(block.names())), block.fixed) for block in plan.work if block.phase == "measure"}
    if sizes != {(asked * samples, asked * samples, True)} or asked != min(plan.settings.get("limit") or whole, whole):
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
