"""The tables of a study's page, and its differences in words."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from metax_bench import plugins
from metax_bench.evidence.plan import Hardware
from metax_bench.evidence.summary import Measurement
from metax_bench.launch.permission import UNNAMED_MODEL
from metax_bench.report.attribution import grade_name, grades_by_target
from metax_bench.report.document import Part, Table
from metax_bench.report.layout import interval_text, is_headline, value_text
from metax_bench.report.sentences import Sentences
from metax_bench.study.changes import Change, changes_in
from metax_bench.study.wording import WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.study.page import StudyPage

MOST_FIGURES = 4  # of a run that applies no load; its own report has the rest
_SIZING = [
    "max_load",
    "missed_load",
    "tokens_per_s_per_card",
    "tokens_per_s",
    "replicas",
    "cards_needed",
    "cost_per_hour",
    "cost_per_million_tokens",
    "tokens_per_joule",
]
# Better, worse.
_WORDS = {
    "speed": (("faster", "更快"), ("slower", "更慢")),
    "reliability": (("more reliable", "更可靠"), ("less reliable", "更不可靠")),
    "accuracy": (("more accurate", "更准确"), ("less accurate", "更不准确")),
}
_TELLING = ("ttft_ms.p50", "decode_tokens_per_s.p50", "total_ms.p50", "success_rate")


def sizing(page: "StudyPage") -> list[Part]:
    say, place = page.say, {model: index for index, model in enumerate(page.names)}
    shown = [name for name in _SIZING if name == "max_load" or any(each.value is not None for each in page.all(name))]
    shown = [name for name in shown if name != "tokens_per_s" or "tokens_per_s_per_card" not in shown]
    cells = {(name, each.group, each.qualified_model): each for name in shown for each in page.all(name)}
    cases = list(dict.fromkeys(each.group for each in page.all("max_load")))
    keys = sorted({key[1:] for key in cells}, key=lambda key: (cases.index(key[0]), place[key[1] or ""]))
    rows = [
        [
            case or "",
            page.names[model or ""],
            *(value_text(cells[name, case, model], name.startswith("cost")) for name in shown),
        ]
        for case, model in keys
    ]
    header = [
        say("Shape (in/out)", "长度（输入/输出）"),
        say("Target", "目标"),
        *(say(*WORDING[f"name.{name}"]) for name in shown),
    ]
    return (
        [
            Table(
                say("Sizing, at the highest load within the limits", "按达标的最高负载估算"),
                header,
                rows,
                2,
                page.limits,
            )
        ]
        if rows
        else []
    )


def _evaluator_of(page: "StudyPage", benchmark: str) -> str:
    return next((member.evaluator for member in page.settings.runs if member.benchmark == benchmark), "")


def sentences_of(page: "StudyPage", benchmark: str) -> Sentences:
    return Sentences.of_evaluator(_evaluator_of(page, benchmark), page.say)


def _telling(own: list[Measurement], evaluator: str) -> list[Measurement]:
    """A run's headline, and then its score if it has one, else its times, else its first figures."""
    known = [each for each in own if each.value is not None]
    rest = [each for each in known if not each.name.startswith("study.")]
    every = list(dict.fromkeys(each.name for each in rest))
    names = [name for ending in _TELLING for name in every if name.partition(".")[2] == ending] or every[:MOST_FIGURES]
    shown = [each for each in known if each.name == "study.score"]
    shown = shown or [each for name in names for each in rest if each.name == name]
    said = {(each.qualified_model, each.group, each.value, each.unit) for each in shown}
    headlines = (each for each in rest if is_headline(each, evaluator))
    return [each for each in headlines if (each.qualified_model, each.group, each.value, each.unit) not in said] + shown


def results(page: "StudyPage") -> list[Part]:
    say, rows = page.say, []
    sized = {
        member.benchmark
        for member in page.settings.runs
        if page.all("max_load") and plugins.optional("studies", member.evaluator)
    }
    for benchmark in dict.fromkeys(member.benchmark for member in page.settings.runs if member.benchmark not in sized):
        sentences = sentences_of(page, benchmark)
        own = [each for each in page.summary.measurements if (each.group or "").partition(" ")[0] == benchmark]
        for each in _telling(own, _evaluator_of(page, benchmark)):
            label = say("Score", "得分") if each.name == "study.score" else sentences.measurement(each.name, each.unit)
            rows.append(
                [
                    each.group or "",
                    label,
                    page.names[each.qualified_model or ""],
                    value_text(each),
                    interval_text(each),
                    f"{each.n:,}",
                ]
            )
    header = say("Benchmark,Figure,Target,Value,95% interval,n", "测试,指标,目标,数值,95% 区间,n").split(",")
    return [Table(say("Scores and times", "得分与耗时"), header, rows, 3)] if rows else []


def _grouped(page: "StudyPage", by_name: bool) -> Iterator[list[Change]]:
    groups: dict[tuple[str, ...], list[Change]] = {}
    for change in changes_in(page.summary.measurements):
        groups.setdefault((change.model, change.benchmark, change.name if by_name else change.quality), []).append(
            change
        )
    return iter(groups.values())


def _baseline(page: "StudyPage", benchmark: str) -> str:
    return next(page.names[each.qualified_model or ""] for each in page.all("baseline") if each.group == benchmark)


def difference_sentences(page: "StudyPage") -> Iterator[str]:
    """For each target and benchmark, which differences are real."""
    say = page.say
    for (model, benchmark), qualities in itertools.groupby(
        sorted(_grouped(page, False), key=lambda own: own[0].benchmark), key=lambda own: own[0][:2]
    ):
        found = [
            say(f"{say(*word)} in {count} of {len(own)} tests", f"{len(own)} 项检验中有 {count} 项{say(*word)}")
            if len(own) > 1
            else say(*word)
            for own in qualities
            for word, sign in zip(_WORDS[own[0].quality], (1, -1), strict=True)
            if (count := sum(change.real == sign for change in own))
        ]
        name, baseline = page.names[model], _baseline(page, benchmark)
        if found:
            yield say(
                f"In {benchmark}, against {baseline}, {name} is {', and '.join(found)}.",
                f"在 {benchmark} 中，{name} 与 {baseline} 相比：{'，'.join(found)}。",
            )
        else:
            yield say(
                f"In {benchmark}, no difference between {name} and {baseline} is beyond chance.",
                f"在 {benchmark} 中，{name} 与 {baseline} 的差异均在偶然波动的范围内。",
            )


def differences(page: "StudyPage") -> list[Part]:
    say, rows = page.say, []

    def signed(value: float, unit: str) -> str:
        text = f"{'+' if value > 0 else ''}{number(100 * value)}"
        return f"{text}%" if unit == "share" else say(f"{text} points", f"{text} 个百分点")

    for own in _grouped(page, True):
        first, unit = own[0], own[0].measurement.unit
        words = [
            say(*word)
            for word, sign in zip(_WORDS[first.quality], (1, -1), strict=True)
            if any(c.real == sign for c in own)
        ]
        values = [change.measurement.value or 0 for change in own]
        rows.append(
            [
                first.benchmark,
                say(f"{page.names[first.model]} against ", f"{page.names[first.model]} 对比 ")
                + _baseline(page, first.benchmark),
                sentences_of(page, first.benchmark).measurement(first.name, ""),
                say(" or ", "或").join(words) or say("no detectable difference", "未发现差异"),
                say(" to ", " 至 ").join(dict.fromkeys(signed(end(values), unit) for end in (min, max))),
                f"{sum(bool(change.real) for change in own)} / {len(own)}",
            ]
        )
    header = say(
        "Benchmark,Targets,Figure,Verdict,Change,Real / tested", "测试,目标,指标,结论,变化,确有差异 / 检验数"
    ).split(",")
    note = say(
        "Under load, each shape and level is a test of its own. results.xlsx has each with its interval.",
        "负载测试中，每种长度组合的每一档各算一项检验。results.xlsx 列出了每一项及其区间。",
    )
    if page.flagged("one_at_a_time"):
        note += say(
            " A verdict is about the two starts that were measured, and does not show that the settings are the cause.",
            "各项结论只针对所测的那两次启动，不能说明差异由配置造成。",
        )
    return [Table(say("Each target against the baseline", "各目标与基准的对比"), header, rows, 4, note)] if rows else []


def targets(page: "StudyPage") -> Table:
    say, plan, rows = page.say, page.plan, []
    grades = grades_by_target(plan, page.summary)
    for name, endpoint in plan.targets.items():
        hardware = msgspec.to_builtins(endpoint.hardware or Hardware())
        models = ", ".join(
            own for own, target in map(plan.split, plan.models) if target == name and own != UNNAMED_MODEL
        )
        described = ", ".join(
            f"{key}: {value:g}" if isinstance(value, float) else f"{key}: {value}" for key, value in hardware.items()
        )
        rows.append([name, models or "–", described or "–", grade_name(grades[name], say)])
    header = say("Target|Models|Hardware, as declared|Attribution", "目标|模型|硬件（作者声明）|归属").split("|")
    return Table(say("The targets", "各目标"), header, rows, 4)
