"""The part of a report that says who answered, and how that is known."""

from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Attribution, weakest
from metax_bench.evidence.summary import GPU_MEASUREMENTS, Summary
from metax_bench.language import Language
from metax_bench.report.document import Paragraph, Part, Section, Table
from metax_bench.report.layout import value_text
from metax_bench.report.sentences import Sentences


def grade_name(attribution: str, say: Language) -> str:
    chinese = {"pinned": "已锁定", "declared": "作者声明", "simulated": "模拟", "unknown": "未知"}
    return say(attribution, chinese.get(attribution, attribution))


def verdict_name(verdict: str, say: Language) -> str:
    return say(verdict, {"established": "已确认", "not established": "未确认", "contradicted": "有反证"}[verdict])


def contradictions(summary: Summary) -> list[str]:
    """Evidence against MetaX, for the top of the report."""
    about = Sentences(summary.language).about
    return [about(f.target, f.message) for f in summary.attribution_findings if f.verdict == "contradicted"]


def grades_by_target(plan: Plan, summary: Summary) -> dict[str, Attribution]:
    """The plan's own may be too high, as only its calls show that a server is simulated."""
    grades = {name: target.attribution for name, target in plan.targets.items()}
    for model, grade in summary.attributions.items():
        if (name := plan.split(model)[1]) in grades:
            grades[name] = weakest([grades[name], grade])
    return grades


def _grades(plan: Plan, summary: Summary) -> list[str]:
    """By target, unless all are alike."""
    say, grades = summary.language, grades_by_target(plan, summary)
    if len({*grades.values()}) < 2:
        return [grade_name(summary.attribution, say)]
    return [Sentences(say).about(name, grade_name(grade, say)) for name, grade in grades.items()]


def attribution_section(plan: Plan, summary: Summary) -> Section:
    say, sentences = summary.language, Sentences.of(plan, summary.language)
    title = say("Who answered", "算力归属")
    if not summary.attribution_findings:
        return Section(title, [])
    rows = [
        [sentences.claim(f), verdict_name(f.verdict, say), f.message, f.evidence or ""]
        for f in summary.attribution_findings
    ]
    grades = _grades(plan, summary)
    limit = say(
        f"The attribution is “{', '.join(grades)}”. A client's log cannot show which GPU answered; "
        "this is what the evidence does and does not establish.",
        f"归属等级为“{'，'.join(grades)}”。客户端的日志无法说明是哪块 GPU 作答；下表列出证据能确认和不能确认的内容。",
    )
    header = say("Claim,Verdict,Basis,File", "主张,结论,依据,文件").split(",")
    table = Table(say("What was established", "已确认的内容"), header, rows, labels=4)
    return Section(title, [Paragraph(limit), table, *_gpu_table(summary)])


def _gpu_table(summary: Summary) -> list[Part]:
    say, rows = summary.language, []
    for load in (measurement for measurement in summary.measurements if measurement.name == "gpu.load"):
        values = [value_text(summary.find(name, load.model, load.group, load.target)) for name in GPU_MEASUREMENTS]
        rows.append(
            [
                load.qualified_model or load.target or say("all", "全部"),
                load.group or say("all", "全部"),
                *values,
                f"{load.n:,}",
            ]
        )
    header = say(
        "Model,Group,Load,Power (W),Output tokens per joule,Readings", "模型,分组,负载,功耗（W）,每焦耳输出 token,读数"
    ).split(",")
    note = say(
        "Load is the watched cards' mean, and power their boards' sum, idle draw included. The rest of the machine is "
        "not counted.",
        "负载为所监测各卡的平均值，功耗为各板卡之和（含空载功耗），不含机器的其余部分。",
    )
    return (
        [Table(say("The GPUs during the calls", "调用期间的 GPU"), header, rows, labels=2, note=note)] if rows else []
    )
