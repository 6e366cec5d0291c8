"""A study's page: the recommendation, and then what it rests on."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.summary import Measurement
from metax_bench.language import simulated_mark
from metax_bench.report.attribution import verdict_name
from metax_bench.report.document import Bullets, Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout
from metax_bench.study import tables
from metax_bench.study.plan import StudySettings, is_about, page_names
from metax_bench.study.wording import WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

# Why a target leads. `value` and `rivals` are figures with their units.
_LEADS = {
    "cost_per_hour": (
        "costs least for {need}: {value} an hour, against {rivals}",
        "满足{need}的成本最低：每小时 {value}，而 {rivals}",
    ),
    "cards_needed": (
        "needs the fewest cards for {need}: {value}, against {rivals}",
        "满足{need}所需的卡最少：{value} 张，而 {rivals}",
    ),
    "cost_per_million_tokens": (
        "writes a million tokens most cheaply: for {value}, against {rivals}",
        "每百万 token 的成本最低：{value}，而 {rivals}",
    ),
    "tokens_per_s_per_card": (
        "writes the most tokens a second on a card: {value}, against {rivals}",
        "单卡每秒生成的 token 最多：{value} 个，而 {rivals}",
    ),
    "max_load": ("takes the highest load: {value}, against {rivals}", "能承受的负载最高：{value}，而 {rivals}"),
}


class StudyLayout(Layout):
    wording = WORDING

    @cached_property
    def settings(self) -> StudySettings:
        return StudySettings.of(self.plan)

    @cached_property
    def names(self) -> dict[str, str]:
        among_real = self.summary.simulated_among_real
        plain = page_names(self.plan).items()
        return {model: name + simulated_mark(self.say, model in among_real and name != model) for model, name in plain}

    @cached_property
    def _by_name(self) -> dict[str, list[Measurement]]:
        found: dict[str, list[Measurement]] = {}
        for measurement in self.summary.measurements:
            found.setdefault(measurement.name, []).append(measurement)
        return found

    def all(self, name: str, model: str | None = None) -> list[Measurement]:
        return [each for each in self._by_name.get(f"study.{name}", []) if model in (None, each.qualified_model)]

    def having(self, verdict: str, value: int = 1) -> list[str]:
        return [each.qualified_model or "" for each in self.all(verdict) if each.value == value]

    def listed(self, models: list[str]) -> str:
        *first, last = (self.names[model] for model in models)
        return self.say(f"{', '.join(first)} and {last}", f"{'、'.join(first)} 和 {last}") if first else last

    def title(self) -> str:
        return self.settings.title or self.say("Study: ", "研究：") + self.say(", ", "、").join(self.names.values())

    def doubts(self) -> list[Flag]:
        return [flag for flag in self.summary.flags if flag.code not in ("undecided", "limits")]

    def result(self) -> list[Part]:
        reasons = [flag.message for flag in self.summary.flags if flag.code == "undecided"]
        between = self.say(" ", "")
        opening = [between.join([*self._verdict(bool(reasons)), *self._leads()]), between.join(reasons)]
        claims = map(self._claim_sentence, self._claims)
        grounds = [*claims, *self._shortfalls(), *tables.difference_sentences(self)]
        return [
            *(Paragraph(text) for text in opening if text),
            *([Bullets(grounds)] if grounds else []),
            *tables.sizing(self),
            *tables.results(self),
        ]

    @property
    def _claims(self) -> list[Finding]:
        return [finding for finding in self.summary.findings if finding not in self.summary.attribution_findings]

    def _claim_sentence(self, finding: Finding) -> str:
        runs = (member for member in self.settings.runs if (finding.evidence or "").startswith(f"runs/{member.name}/"))
        claim = tables.sentences_of(self, next((member.benchmark for member in runs), "")).claim(
            replace(finding, target=None)
        )
        verdict = verdict_name(finding.verdict, self.say)
        return self.say(f"That {claim} is {verdict}. {finding.message}", f"“{claim}”：{verdict}。{finding.message}")

    @property
    def _leader(self) -> str | None:
        """The one that leads for every shape, if only one does."""
        leads = [each for criterion in _LEADS for each in self.all(f"leads.{criterion}")]
        behind = {each.qualified_model for each in leads if not each.value}
        ahead = [self.names[model] for model in self.having("qualifies") if leads and model not in behind]
        return ahead[0] if len(ahead) == 1 else None

    def _verdict(self, undecided: bool) -> Iterator[str]:
        say, chosen, qualified = self.say, self.having("recommended"), self.having("qualifies")
        if undecided and (leader := self._leader):
            yield say(
                f"{leader} leads, but the data do not yet decide.", f"{leader} 暂时领先，但现有数据还不足以下结论。"
            )
        elif undecided:
            yield say("The data do not decide.", "现有数据不足以作出选择。")
        elif len(self.all("recommended")) > 1:
            yield say(f"Choose {self.listed(chosen)}.", f"建议选择 {self.listed(chosen)}。")
        if len(qualified) == 1 < len(self.all("qualifies")):
            yield say(
                f"Only {self.listed(qualified)} meets the limits and gates.",
                f"只有 {self.listed(qualified)} 满足全部限值和阈值。",
            )
        elif qualified:
            meet = "meet" if len(qualified) > 1 else "meets"
            yield say(
                f"{self.listed(qualified)} {meet} the limits and gates.",
                f"{self.listed(qualified)} 满足全部限值和阈值。",
            )
        if len(qualified) == 1:
            yield from self._size_of(qualified[0])
        elif chosen and not any(self.all(f"leads.{criterion}") for criterion in _LEADS):
            yield say(
                "It is better in some tests beyond chance, and worse in none.",
                "它在部分检验中确实更优，且没有一项更差。",
            )

    def _need(self) -> str:
        need, say = self.settings.need, self.say
        if need and need.rate:
            return say(f"{number(need.rate)} calls a second", f"每秒 {number(need.rate)} 次调用")
        users = number(need.users if need else None)
        return say(f"{users} users", f" {users} 名用户")

    def _span(self, name: str, model: str) -> str:
        """One figure, or its range over the shapes."""
        found = [each for each in self.all(name, model) if each.value is not None]
        ends = dict.fromkeys(number(pick(each.value or 0 for each in found)) for pick in (min, max)) if found else {}
        unit = found[0].unit if found and name.startswith("cost") else ""
        return f"{self.say(' to ', ' 至 ').join(ends)} {unit}".strip()

    def _size_of(self, model: str) -> Iterator[str]:
        if cards := self._span("cards_needed", model):
            word = "card" if cards == "1" else "cards"
            yield self.say(
                f"For {self._need()}, {self.names[model]} needs {cards} {word}.",
                f"要满足{self._need()}，{self.names[model]} 需要 {cards} 张卡。",
            )

    def _leads(self) -> Iterator[str]:
        say, qualified = self.say, self.having("qualifies")
        for criterion in (name for name in _LEADS if self.all(f"leads.{name}")):
            cases = {
                model: [each.group or "" for each in self.all(f"leads.{criterion}", model) if each.value]
                for model in qualified
            }
            every = len({each.group for each in self.all(f"leads.{criterion}")})
            always = [model for model, own in cases.items() if len(own) == every]
            if len(always) == 1:
                others = (
                    (self._span(criterion, model), self.names[model]) for model in qualified if model not in always
                )
                rivals = say(", ", "，").join(
                    say(f"{value} for {name}", f"{name} 为 {value}") for value, name in others
                )
                lead = say(*_LEADS[criterion]).format(
                    need=self._need(), value=self._span(criterion, always[0]), rivals=rivals
                )
                name = self.names[always[0]]
                yield say(f"On the levels measured, {name} {lead}.", f"按所测的档位，{name} {lead}。")
                yield from self._size_of(always[0]) if criterion == "cost_per_hour" else ()
            elif not always:
                for model, own in ((model, own) for model, own in cases.items() if own):
                    yield say(
                        f"{self.names[model]} leads in {', '.join(own)}.",
                        f"{self.names[model]} 在 {'、'.join(own)} 中领先。",
                    )

    def _shortfalls(self) -> Iterator[str]:
        say = self.say
        for model in self.having("qualifies", 0):
            name = self.names[model]
            cases = [each.group or "" for each in self.all("max_load", model) if each.value is None]
            gates = [each.group or "" for each in self.all("gates_met", model) if each.value != each.n]
            if cases:
                yield say(
                    f"{name} missed the limits even at the lowest load, in {', '.join(cases)}.",
                    f"{name} 在 {'、'.join(cases)} 中，即使负载最低也未达标。",
                )
            if gates:
                yield say(f"{name} missed a gate of {', '.join(gates)}.", f"{name} 未达到 {'、'.join(gates)} 的阈值。")
            refuted = any(
                claim.verdict == "contradicted" and is_about(claim, self.plan, model) for claim in self._claims
            )
            if not (cases or gates or refuted):
                yield say(f"Every call to {name} failed in one of the runs.", f"{name} 在某次运行中的调用全部失败。")

    def details(self) -> list[Section]:
        say = self.say
        rows = [
            [member.benchmark, self.listed(list(member.models.values())), f"runs/{member.name}/report.md"]
            for member in self.settings.runs
            if member.models
        ]
        runs = Table(
            say("Each run has a report of its own", "每次运行另有单独的报告"),
            say("Benchmark,Of,Report", "测试,对象,报告").split(","),
            rows,
            3,
        )
        sections = [
            Section(say("Differences", "差异"), tables.differences(self)),
            Section(say("Targets and runs", "目标与运行"), [tables.targets(self), runs]),
        ]
        return [section for section in sections if section.parts]

    def method(self) -> list[Part]:
        text = self.say(
            "A target qualifies if it met every gate, and the limits at some level of each shape. Replicas are the need "
            "over the highest such level, rounded up. Qualifying targets are ranked by one figure: the cost an hour, "
            "else the cards, the cost of a million output tokens, the tokens a second a card, or the load. One is "
            "recommended only if it leads for every shape, no level that was left untried could change that, and it "
            "is not less accurate. A difference is real if its interval excludes zero; one benchmark's intervals hold "
            "together at 95%.",
            "目标须达到全部阈值，并在每种长度组合下至少有一档负载达标。副本数为需求除以达标的最高一档，向上取整。"
            "合格的目标按单一指标排序：依次取每小时成本、卡数、每百万输出 token 的成本、单卡每秒 token 数、负载中最先可得的一项。"
            "只有在所有长度组合下都领先、未测的档位不会改变结论、且准确率不更低时，才给出建议。"
            "区间不含零的差异才算确实存在；同一项测试的各个区间合计置信度为 95%。",
        )
        return [Paragraph(text)]

    def captions(self) -> dict[str, str]:
        return {
            "frontier": self.say(
                "What a card writes in all, against what one user sees. Each point is a level of load, and a hollow one missed the limits.",
                "单卡的总吞吐量与单个用户看到的速度。每个点是一档负载，空心点表示未达标。",
            ),
            "matrix": self.say(
                "Output tokens a second a card, by shape and load. The line is the edge of the limits: what lies beyond it missed them.",
                "各长度组合与负载下的单卡每秒输出 token 数。折线为限值的边界，线外的各档未达标。",
            ),
            "accuracy": self.say("Scores, with their 95% intervals, against cost.", "得分（含 95% 区间）与成本。"),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from metax_bench.study.plots import draw_study

        draw_study(evidence.folder, self.summary, figures)
