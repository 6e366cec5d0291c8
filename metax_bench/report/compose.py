"""The report that every suite shares: its own result first, then doubts, figures, attribution and method."""

import json
from collections.abc import Collection, Iterator

from metax_bench.evidence.plan import Plan, called_models
from metax_bench.evidence.summary import COST_MEASUREMENTS, Summary
from metax_bench.language import Language, simulated_mark
from metax_bench.report.attribution import attribution_section, contradictions
from metax_bench.report.document import Bullets, Command, Document, Notice, Paragraph, Part, Picture, Section, Table
from metax_bench.report.layout import ROUGH, cost_text, layout_for
from metax_bench.text import number

LONGEST_SETTING = 300


def compose(plan: Plan, summary: Summary, figures: Collection[str] = ()) -> Document:
    """A run's report. `figures` names the PNG files that its folder has."""
    say, layout = summary.language, layout_for(plan, summary)
    captions = {name: text for name, text in layout.captions().items() if name in figures}
    pictures: list[Part] = [
        Picture(name, captions.get(name, name)) for name in captions | dict.fromkeys(sorted(figures))
    ]
    sections = [
        Section(say("Result", "结果"), [*layout.result(), *_gates(summary)]),
        Section(say("How far to trust it", "可信程度"), _doubts(summary)),
        Section(say("Figures", "图表"), pictures),
        *layout.details(),
        Section(say("Cost", "费用"), _cost(plan, summary)),
        attribution_section(summary),
        Section(say("Method", "方法"), [*layout.method(), _settings(plan, summary)]),
        Section(say("Check it yourself", "自行核验"), _checking(plan, summary)),
    ]
    document = Document(layout.title(), say, _lead(plan, summary), [section for section in sections if section.parts])
    return finish(document, simulated=summary.attribution == "simulated")


def finish(document: Document, simulated: bool) -> Document:
    """Mark simulated numbers in the title and every table, and explain the mark on rough values where it is used."""
    say = document.language
    mark = simulated_mark(say, simulated)
    document.title += mark
    for table in (part for section in document.sections for part in section.parts if isinstance(part, Table)):
        table.caption += mark
        if any(ROUGH in cell for row in table.rows for cell in row[table.labels :]):
            rough = say(f"{ROUGH} Too few samples for a 95% interval.", f"{ROUGH} 样本太少，无法给出 95% 区间。")
            table.note = f"{table.note} {rough}".strip()
    return document


def cautions(status: str | None, attribution: str | None, say: Language) -> Iterator[Part]:
    """What stands above a run's numbers, wherever they are shown."""
    if attribution == "simulated":
        yield Notice(say("Simulated: no real model or GPU was measured.", "模拟数据：未测量任何真实的模型或 GPU。"))
    if status == "failed":
        yield Notice(say("Failed: nothing in this run succeeded.", "失败：本次运行没有任何成功的调用。"))
    elif status == "partial":
        yield Notice(say("Partial: the run was cut short.", "不完整：运行提前结束。"))


def _lead(plan: Plan, summary: Summary) -> list[Part]:
    notices = [*map(Notice, contradictions(summary)), *cautions(summary.status, summary.attribution, summary.language)]
    return notices + ([Paragraph(plan.label)] if plan.label else [])


def _doubts(summary: Summary) -> list[Part]:
    if summary.flags:
        return [Bullets([flag.message for flag in summary.flags])]
    return [Paragraph(summary.language("No check found a reason for doubt.", "各项检查均未发现可疑之处。"))]


def _gates(summary: Summary) -> list[Part]:
    say, rows = summary.language, []
    for gate in summary.gates:
        bounds = (("≥", gate.limit.min), ("≤", gate.limit.max))
        missed = say("not measured", "未测得") if gate.value is None else say("missed", "未达标")
        rows.append(
            [
                " ".join(filter(None, (gate.model, gate.group))),
                gate.name,
                say("met", "达标") if gate.passed else missed,
                ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None),
                number(None) if gate.value is None else f"{gate.value:g}",
            ]
        )
    header = say("Model,Measurement,Verdict,Limit,Value", "模型,指标,结论,限值,数值").split(",")
    return [Table(say("Thresholds", "阈值"), header, rows, labels=3)] if rows else []


def _cost(plan: Plan, summary: Summary) -> list[Part]:
    say, rows = summary.language, []
    if not plan.max_calls:
        return []
    for model in called_models(plan.work):
        price = plan.prices.get(model)
        amounts = [summary.find(name, model) for name in COST_MEASUREMENTS]
        cells = [cost_text(amount, say) for amount in amounts]
        rows.append([model, f"{price.source}, {price.date}" if price else say("none known", "未知"), *cells])
    header = say("Model,Price list,Total,A call", "模型,价格来源,合计,每次调用").split(",")
    caption = say(
        "List price of the successful calls, which may differ from the bill", "成功调用的标价，可能与账单不同"
    )
    return [Table(caption, header, rows, labels=2)]


def _settings(plan: Plan, summary: Summary) -> Table:
    say, counts = summary.language, summary.counts
    facts = {
        "suite": f"{plan.provenance.suite}, version {plan.provenance.suite_version}",
        "started": plan.created,
        "endpoint": plan.target.url,
        "proxy": plan.target.proxy,
        **plan.settings,
        "timeout_s": plan.timeout_s,
        "unmodified": plan.provenance.unmodified,
        "logged": say(
            f"{counts.made:,}, of which {counts.failed:,} failed", f"{counts.made:,}，其中失败 {counts.failed:,}"
        ),
        "run_id": plan.run_id,
        **{f"{name} fingerprint": digest[:16] for name, digest in summary.fingerprints.items()},
    }
    texts = {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in facts.items() if v is not None
    }
    rows = [
        [name, text[:LONGEST_SETTING] + ("…" if len(text) > LONGEST_SETTING else "")] for name, text in texts.items()
    ]
    return Table(say("The run", "本次运行"), [say("Setting", "设置"), say("Value", "取值")], rows, labels=2)


def _checking(plan: Plan, summary: Summary) -> list[Part]:
    say = summary.language
    if not plan.work:
        text = say(
            "This report comes from a bare log, without a plan. It is not sealed, and calls may be missing from it.",
            "本报告来自没有计划文件的日志，未经封存，其中可能缺少调用。",
        )
        return [Paragraph(text)]
    text = say(
        "The plan was frozen before the first call, and each line of evidence names the hash of the one before. "
        "In the run's folder, this command checks the seal and recomputes every number above, offline:",
        "计划在第一次调用前已冻结，每行证据都记录了前一行的哈希。在本次运行的文件夹中执行下面的命令，即可离线核验封印并重算以上所有数字：",
    )
    return [Paragraph(text), Command("metax-bench verify .")]
