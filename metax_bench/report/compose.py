"""The report that every suite shares: its own result first, then doubts, figures, attribution and method."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from metax_bench.evidence.choices import Choice, choice_of
from metax_bench.evidence.plan import Endpoint, Plan, called_models
from metax_bench.evidence.record import ANY_MODEL
from metax_bench.evidence.summary import COST_MEASUREMENTS, Summary
from metax_bench.language import Language, simulated_mark
from metax_bench.report.additions import LABEL, additions, short_text
from metax_bench.report.attribution import attribution_section, contradictions
from metax_bench.report.document import Bullets, Command, Document, Notice, Paragraph, Part, Picture, Section, Table
from metax_bench.report.launches import launch_facts, rent_caption
from metax_bench.report.layout import ROUGH, cost_text, layout_for, measurement_table
from metax_bench.text import clipped, number

LONGEST_SETTING = 300


def compose(
    plan: Plan,
    summary: Summary,
    figures: Collection[str] = (),
    extras: Mapping[str, Path] | None = None,
    chosen: Collection[Choice] = (),
) -> Document:
    """A run's report. `figures` names the PNG files that its folder has, and `extras` the author's other files."""
    say, layout, extras = summary.language, layout_for(plan, summary), extras or {}
    captions = {name: text for name, text in layout.captions().items() if name in figures}
    sections = [
        Section(say("Result", "结果"), [*layout.result(), *_gates(summary), *further_statistics(summary, chosen)]),
        Section(say("How far to trust it", "可信程度"), doubts(replace(summary, flags=layout.doubts()))),
        Section(say("Figures", "图表"), [Picture(name, caption) for name, caption in captions.items()]),
        *layout.details(),
        Section(say("Cost", "费用"), _cost(plan, summary)),
        attribution_section(plan, summary),
        Section(
            say("The author's additions", "作者添加的内容"), additions(sorted({*figures} - {*captions}), extras, say)
        ),
        Section(say("Method", "方法"), [*layout.method(), _settings(plan, summary)]),
        Section(say("Check it yourself", "自行核验"), _checking(plan, summary)),
    ]
    document = Document(
        layout.title(),
        say,
        _lead(plan, summary, short_text(extras.get(LABEL))),
        [section for section in sections if section.parts],
    )
    if some := summary.simulated_among_real:
        _mark_rows(document, some)
    return finish(document, simulated=summary.attribution == "simulated" and not some)


def _mark_rows(document: Document, models: list[str]) -> None:
    """Where simulated models stand among real ones, the mark follows each of their names."""
    names = "|".join(map(re.escape, sorted(models, key=len, reverse=True)))
    name = re.compile(rf"(?<![\w./-])(?:{names})(?![\w/-]|\.\w| @| \[)", re.ASCII)

    def marked(text: str) -> str:
        return name.sub(lambda found: found[0] + simulated_mark(document.language, True), text)

    document.title = marked(document.title)
    for part in (part for section in document.sections for part in section.parts):
        if isinstance(part, Table):
            part.caption, part.header = marked(part.caption), list(map(marked, part.header))
            part.rows = [list(map(marked, row)) for row in part.rows]
        elif isinstance(part, Paragraph):
            part.text = marked(part.text)


def finish(document: Document, simulated: bool) -> Document:
    """Mark simulated numbers in the title and every table, and explain the mark on rough values where it is used."""
    say = document.language
    mark = simulated_mark(say, simulated)
    document.title += mark
    for table in (part for section in document.sections for part in section.parts if isinstance(part, Table)):
        table.caption += mark
        if any(ROUGH in cell for row in table.rows for cell in row[table.labels :]):
            rough = say(
                f"{ROUGH} Too few independent samples for a 95% interval.", f"{ROUGH} 独立样本太少，无法给出 95% 区间。"
            )
            table.note = f"{table.note} {rough}".strip()
    return document


def cautions(
    status: str | None, attribution: str | None, say: Language, among_real: Sequence[str] = ()
) -> Iterator[Part]:
    """What stands above a run's numbers, wherever they are shown."""
    if names := say(", ", "、").join(among_real):
        yield Notice(
            say(f"Simulated, and no real model or GPU: {names}.", f"以下为模拟数据，并非真实的模型或 GPU：{names}。")
        )
    elif attribution == "simulated":
        yield Notice(say("Simulated: no real model or GPU was measured.", "模拟数据：未测量任何真实的模型或 GPU。"))
    if status == "failed":
        yield Notice(say("Failed: nothing in this run succeeded.", "失败：本次运行没有任何成功的调用。"))
    elif status == "partial":
        yield Notice(say("Partial: the run was cut short.", "不完整：运行提前结束。"))


def notices(summary: Summary) -> list[Part]:
    say, some = summary.language, summary.simulated_among_real
    found = [*map(Notice, contradictions(summary)), *cautions(summary.status, summary.attribution, say, some)]
    if lost := summary.counts.lost:
        english = f"Calls that were lost when the run's process died: {lost:,}. They may have been the slow ones."
        found.append(Notice(say(english, f"进程中止时丢失了 {lost:,} 次调用，它们可能正是较慢的那些。")))
    return found


def _lead(plan: Plan, summary: Summary, later_label: str) -> list[Part]:
    say, lead = summary.language, notices(summary)
    if plan.label:
        lead.append(
            Paragraph(say(f"The author's note, unchecked: “{plan.label}”", f"作者的说明（未经核验）：“{plan.label}”"))
        )
    if later_label:
        english = f"The author's note after measuring, unchecked: “{later_label}”"
        lead.append(Paragraph(say(english, f"作者在测量后的说明（未经核验）：“{later_label}”")))
    return lead


def further_statistics(summary: Summary, chosen: Collection[Choice]) -> list[Part]:
    say, wanted = summary.language, set(chosen)
    caption = say(
        "Chosen by the author, and recomputed from the log like the rest", "由作者选定，与其他数字一样由日志重算得出"
    )
    measurements = [measurement for measurement in summary.measurements if choice_of(measurement) in wanted]
    return [measurement_table(caption, measurements, say)] if measurements else []


def doubts(summary: Summary) -> list[Part]:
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
                gate.subject,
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
    planned = called_models(plan.work)
    for model in summary.attributions if ANY_MODEL in planned else planned:
        price = plan.prices.get(model)
        amounts = [summary.find(name, model) for name in COST_MEASUREMENTS]
        cells = [cost_text(amount, say) for amount in amounts]
        rows.append([model, f"{price.source}, {price.date}" if price else say("none known", "未知"), *cells])
    header = say("Model,Price list,Total,A call", "模型,价格来源,合计,每次调用").split(",")
    caption = say(
        "List price of the successful calls, which may differ from the bill", "成功调用的标价，可能与账单不同"
    )
    caption += rent_caption(list(plan.endpoints.values()), say)
    if summary.counts.lost:
        caption += say("; the total also has the lost calls, at their most", "；合计另含丢失的调用，按最高费用计")
    return [Table(caption, header, rows, labels=2)] if rows else []


def _of_target(endpoint: Endpoint, say: Language) -> dict[str, object]:
    hardware = endpoint.hardware and msgspec.to_builtins(endpoint.hardware)
    return {
        "endpoint": endpoint.url,
        "proxy": endpoint.proxy,
        "api": None if endpoint.api == "chat" else endpoint.api,
        **{f"request.{name}": value for name, value in endpoint.request.items()},
        "cert_sha256": endpoint.cert_sha256,
        "headers": endpoint.headers or None,
        say("hardware, as declared", "硬件（作者声明）"): hardware
        and ", ".join(f"{k}: {v}" for k, v in hardware.items()),
        **(launch_facts(endpoint.launch, say) if endpoint.launch else {}),
    }


def _settings(plan: Plan, summary: Summary) -> Table:
    say, counts = summary.language, summary.counts
    facts = {
        "suite": f"{plan.provenance.suite}, version {plan.provenance.suite_version}",
        "started": plan.created,
        **{
            f"{fact} ({name})" if name else fact: value
            for name, endpoint in plan.endpoints.items()
            for fact, value in _of_target(endpoint, say).items()
        },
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
    whole = [each.launch.command for each in plan.endpoints.values() if each.launch]  # its last flag matters too
    rows = [[name, text if text in whole else clipped(text, LONGEST_SETTING)] for name, text in texts.items()]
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
        "In the run's folder, this command checks the seal and recomputes every number above but the author's additions, offline:",
        "计划在第一次调用前已冻结，每行证据都记录了前一行的哈希。在本次运行的文件夹中执行下面的命令，即可离线核验封印并重算以上除作者添加内容之外的所有数字：",
    )
    return [Paragraph(text), Command("metax-bench verify .")]
