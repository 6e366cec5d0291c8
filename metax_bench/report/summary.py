"""From an evaluator's numbers to a run's summary: the part that every suite shares."""

from collections.abc import Iterator

import msgspec
import pandas as pd

from metax_bench.analysis.cost import costs
from metax_bench.analysis.evaluation import Evaluation, Evidence
from metax_bench.analysis.thresholds import gates
from metax_bench.attribution.findings import attribution, findings, gpu_measurements, probe_flags
from metax_bench.evidence.encoding import pretty_json
from metax_bench.evidence.folder import KILLED, Outcome, RunFolder
from metax_bench.evidence.summary import Counts, Flag, Status, Summary
from metax_bench.run.bare_logs import Sources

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
    say, foreign = evidence.say, int(evidence.calls["schema"].isna().sum())
    yield Flag(
        "bare_log",
        say(
            "These calls come from a log, without a plan, so some may be missing and the report is not sealed. "
            "For a figure to publish, report on a run's folder.",
            "这些调用来自没有计划的日志，可能有所缺失，报告也未封存。如需发布，请对某次运行的文件夹生成报告。",
        ),
    )
    if foreign:
        yield Flag(
            "twelve_fields",
            say(
                f"Lines with only twelve fields: {foreign:,}. They do not say what was asked, who answered, or how "
                "the times were taken, which may not be as under Method.",
                f"{foreign:,} 行只有十二个字段，没有说明请求内容、作答方和计时方式，其计时方式可能与“方法”一节不同。",
            ),
        )
    if sources.runs > 1:
        yield Flag(
            "mixed_runs",
            say(
                f"The calls of {sources.runs:,} runs are pooled. Where one model was asked at several endpoints, or "
                "in several benchmarks, each has a row of its own. To set runs side by side: metax-bench compare.",
                f"这里合并了 {sources.runs:,} 次运行的调用。同一模型的不同端点或不同基准各占一行。"
                "如需对比各次运行，请使用 metax-bench compare。",
            ),
        )
    if sources.torn:
        count, first = len(sources.torn), sources.torn[0]
        yield Flag(
            "torn_lines",
            say(
                f"Lines cut short by a writer that died, and left out: {count:,}. The first is {first}.",
                f"{count:,} 行因写入进程中断而不完整，已略去。第一处为 {first}。",
            ),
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
    if not plan.work and (sources := evidence.folder.observation("sources", Sources)):
        yield from _log_flags(evidence, sources)
    outcome = evidence.folder.observation("outcome", Outcome) or Outcome(KILLED)
    if outcome.stopped or counts.missing:
        reason = f"{outcome.stopped} " if outcome.stopped else ""
        missing = (
            say(
                f", with {counts.missing:,} of {counts.planned:,} planned items missing",
                f"，计划的 {counts.planned:,} 项中缺少 {counts.missing:,} 项",
            )
            if counts.missing
            else ""
        )
        yield Flag(
            "partial",
            say(
                f"The run was cut short{missing}. {reason}--resume makes the rest.",
                f"运行提前结束{missing}。{reason}可用 --resume 补齐。",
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
                "Prompts had no nonce, so repeats measure the server's cache. Use --cache cold to avoid it.",
                "提示词未加随机数，重复的提示词测到的是服务器的缓存。要测新提示词，请使用 --cache cold。",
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
    measurements = evaluation.measurements + costs(evidence.calls, plan.prices) + gpu_measurements(evidence)
    measurements.sort(key=lambda measurement: place.get(measurement.model or "", len(place)))
    return Summary(
        run_id=plan.run_id,
        language=evidence.say,
        status=status,
        attribution=attribution(evidence),
        counts=counts,
        provenance=plan.provenance,
        fingerprints=plan.fingerprints(),
        flags=flags + evaluation.flags + probe_flags(evidence),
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
