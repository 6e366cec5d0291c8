"""Reasons to doubt a score, and the ways in which a folder may contradict itself."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd

from metax_bench.analysis.evaluation import Evidence
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.flags import Fault, Flag
from metax_bench.harness.kept import kept
from metax_bench.suites.swebench.instances import VERIFIED_INSTANCES
from metax_bench.suites.swebench.names import (
    GRADE_PHASE,
    PATCH_FILE,
    PATCH_PHASE,
    REPORT_FILE,
    STEP_LIMIT,
    UNSCORED,
    VERDICTS,
    Detail,
    patches_sha256,
    read_report,
)

Patches = dict[tuple[str, str], str]  # by model and instance

_TOLD_BY_THE_RUN = ("cancelled", "stopped")


def kept_patches(evidence: Evidence) -> Patches:
    lines = evidence.operations
    made = lines[lines.ok & (lines.phase == PATCH_PHASE)].itertuples()
    return {
        (str(line.model), str(line.item)): kept(evidence.folder, line, PATCH_FILE) or ""
        for line in made
        if msgspec.convert(line.detail, Detail).outcome != "missing"
    }


def _model_doubts(evidence: Evidence, model: str, own: pd.DataFrame) -> Iterator[Flag]:
    settings, counts = evidence.plan.settings, own.status.value_counts()
    scored, resolved = int((own.status != UNSCORED).sum()), int(counts.get("resolved", 0))
    for kind, rows in own[(own.status == UNSCORED) & ~own.error_kind.isin(_TOLD_BY_THE_RUN)].groupby("error_kind"):
        first, floor = rows.iloc[0], resolved / (scored + len(rows))
        yield Flag.of(
            "unscored", case=kind, model=model, count=len(rows), first=first["item"], error=first.error, floor=floor
        )
    if missing := int(counts.get("missing", 0)):
        share = resolved / (scored - missing) if scored > missing else None
        yield Flag.of("unpredicted", model=model, count=missing, n=scored, share=share)
    if unchecked := int((own.status.isin(VERDICTS) & (own.status != "resolved") & own.reference.isna()).sum()):
        yield Flag.of("no_reference", model=model, count=unchecked)
    if full := int(counts.get("context_limit", 0)):
        yield Flag.of("context_limit", model=model, count=full, kib=settings["max_request_kib"])
    if (limited := int(counts.get("step_limit", 0))) and settings["step_limit"] < STEP_LIMIT:
        yield Flag.of("few_steps", model=model, count=limited, steps=settings["step_limit"], usual=STEP_LIMIT)
    if mute := int(counts.get("no_command", 0)):
        yield Flag.of("no_command", case="text" if settings["no_tools"] else "", model=model, count=mute)
    calls = evidence.calls[evidence.calls.ok & (evidence.calls.model == model)]
    if cut := int((calls.finish_reason == "length").sum()):
        yield Flag.of("cut_off", model=model, count=cut, n=len(calls))
    if len(lowered := calls.asked_output_tokens[calls.asked_output_tokens < calls.asked_output_tokens.max()]):
        yield Flag.of("cap_lowered", model=model, count=len(lowered), least=int(lowered.min()))
    instances = calls.session[~calls.session.isin(own.session)].str.partition("/", expand=False).str[0]
    if len(again := instances[instances.isin(own["item"][own.session.notna()])]):
        yield Flag.of("begun_again", model=model, count=again.nunique(), calls=len(again))


def doubts(evidence: Evidence, table: pd.DataFrame, patches: Patches) -> Iterator[Flag]:
    scaffold = evidence.plan.provenance.scaffold or {}
    for model, own in table.groupby("model", sort=False):
        yield from _model_doubts(evidence, str(model), own)
        refused = (patches.get((str(model), name), "") for name in own["item"][own.status == "inapplicable"])
        if stripped := sum(not patch.endswith("\n") for patch in refused):
            yield Flag.of("stripped", model=model, count=stripped)
    if scaffold["origin"] != "published":
        yield Flag("own_instances")
    if scaffold["items"] < scaffold["of_items"]:
        yield Flag.of("some_instances", count=scaffold["items"], n=scaffold["of_items"])


def _plan_holds(evidence: Evidence, patches: Patches) -> bool:
    plan, lines = evidence.plan, evidence.operations
    scaffold, published = plan.provenance.scaffold or {}, VERIFIED_INSTANCES
    blocks = [block for block in plan.work if block.kind == "operation"]
    all_made = (lines.ok & (lines.phase == PATCH_PHASE)).sum() == scaffold["items"] * len(plan.models)
    digest = patches_sha256((*pair, patch) for pair, patch in patches.items())
    return (
        all((b.count, json_sha256(sorted(b.names()))) == (scaffold["items"], scaffold["ids_sha256"]) for b in blocks)
        and (scaffold["origin"] != "published" or scaffold["of_items"] == published)
        and (not plan.provenance.unmodified or (scaffold["origin"], scaffold["items"]) == ("published", published))
        and (not all_made or plan.settings.get("patches_sha256", digest) == digest)
    )


def _line_holds(evidence: Evidence, line: Any, patch: str | None, sessions: set[tuple[str, str | None]]) -> bool:
    """Whether a patch has calls behind it, and a verdict a patch and the harness's own report."""
    detail = msgspec.convert(line.detail, Detail)
    if line.phase != GRADE_PHASE:
        return not (patch and evidence.plan.max_calls) or (line.model, detail.session) in sessions
    report = read_report(kept(evidence.folder, line, REPORT_FILE) or "", line.item)
    said = {"resolved": True, "tests_failed": False}.get(detail.outcome or "")
    graded = bool(patch) == (detail.outcome in VERDICTS)
    return bool(detail.outcome) and graded and said == (report.resolved if report else None)


def faults(evidence: Evidence, patches: Patches) -> Iterator[Fault]:
    if not _plan_holds(evidence, patches):
        yield Fault(
            "plan.json",
            None,
            "What it says of its instances or predictions does not fit its work.",
            "其中关于实例或预测的说明与计划的任务不符。",
        )
    answered = evidence.calls[evidence.calls.ok]
    sessions = set(zip(answered.model, answered.session, strict=True))
    for number, line in enumerate(evidence.operations.itertuples(), 1):
        if line.ok and not _line_holds(evidence, line, patches.get((str(line.model), str(line.item))), sessions):
            yield Fault(
                "operations.jsonl",
                number,
                "Its outcome does not follow from its calls, its patch or the harness's report.",
                "其结果与其调用、补丁或评测程序的报告不符。",
            )
