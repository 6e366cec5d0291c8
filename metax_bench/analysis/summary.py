"""From an evaluator's numbers to a run's summary: the part that every suite shares."""

from collections.abc import Iterator

import msgspec
import pandas as pd

from metax_bench.analysis.attribution import attribution, findings
from metax_bench.analysis.cost import costs
from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.thresholds import gates
from metax_bench.evidence.encoding import pretty_json
from metax_bench.evidence.folder import KILLED, Outcome, RunFolder
from metax_bench.evidence.summary import Counts, Flag, Status, Summary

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


def _run_flags(evidence: Evidence, counts: Counts) -> Iterator[Flag]:
    say, plan = evidence.say, evidence.plan
    if attribution(evidence) == "simulated":
        yield Flag(
            "simulated",
            say(
                "These numbers are simulated, and say nothing about any real model or GPU. "
                "To measure one, set GITEE_AI_TOKEN or give a server's URL as the target.",
                "这些数字来自模拟器，与任何真实的模型或 GPU 无关。要实测，请设置 GITEE_AI_TOKEN，或把服务器的 URL 作为目标。",
            ),
        )
    outcome = evidence.folder.observation("outcome", Outcome) or Outcome(KILLED)
    if outcome.stopped or counts.missing:
        reason = f"{outcome.stopped} " if outcome.stopped else ""
        yield Flag(
            "partial",
            say(
                f"The run was cut short, with {counts.missing:,} of {counts.planned:,} planned items missing. "
                f"{reason}--resume makes the rest.",
                f"运行提前结束，计划的 {counts.planned:,} 项中缺少 {counts.missing:,} 项。{reason}可用 --resume 补齐。",
            ),
        )
    if cancelled := int((evidence.calls.error_kind == "cancelled").sum()):
        yield Flag(
            "cancelled",
            say(
                f"Calls cancelled in flight: {cancelled:,}. They are in no statistic, and slow calls are the "
                "likeliest to be cut. For a figure to publish, run again without interruption.",
                f"{cancelled:,} 次调用在进行中被取消，未计入任何统计，而慢的调用最容易被打断。如需发布，请不中断地重测。",
            ),
        )
    if plan.settings.get("cache") == "warm":
        yield Flag(
            "warm_cache",
            say(
                "Every call sent the same prompt, which measures the server's cache. Use --cache cold to avoid it.",
                "每次调用的提示词都相同，测到的是服务器的缓存。要测新提示词，请使用 --cache cold。",
            ),
        )


def summarise(evidence: Evidence, evaluation: Evaluation) -> Summary:
    """Add the run's status, cost, gates and attribution to what its evaluator found."""
    plan, counts = evidence.plan, _counts(evidence)
    flags = list(_run_flags(evidence, counts))
    status: Status = "partial" if any(flag.code == "partial" for flag in flags) else "completed"
    if counts.failed == counts.made and (status == "completed" or (evidence.calls.error_kind != "cancelled").any()):
        status = "failed"
    place = {model: index for index, model in enumerate(plan.models)}
    measurements = evaluation.measurements + costs(evidence.calls, plan.prices)
    measurements.sort(key=lambda measurement: place.get(measurement.model or "", len(place)))
    return Summary(
        run_id=plan.run_id,
        language=evidence.say,
        status=status,
        attribution=attribution(evidence),
        counts=counts,
        provenance=plan.provenance,
        fingerprints=plan.fingerprints(),
        flags=flags + evaluation.flags,
        findings=findings(evidence),
        gates=gates(plan.thresholds, measurements, plan.models),
        measurements=measurements,
    )


def derived_files(folder: RunFolder, summary: Summary, evaluation: Evaluation) -> dict[str, bytes]:
    """The data files that follow from an evaluation, by name."""
    files = {folder.summary_file.name: pretty_json(summary), **evaluation.files}
    if evaluation.items:
        marked = [{**item, "attribution": summary.attribution} for item in evaluation.items]
        files[folder.items_file.name] = msgspec.json.Encoder().encode_lines(marked)
    return files


def summary_table(summary: Summary) -> pd.DataFrame:
    """The measurements as a DataFrame, each marked with the run's attribution."""
    rows = map(msgspec.structs.asdict, summary.measurements)
    return pd.DataFrame(rows).assign(attribution=summary.attribution)
