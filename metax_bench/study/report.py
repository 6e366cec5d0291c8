"""A study's page: the recommendation, and then what it rests on."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language, simulated_mark
from metax_bench.report.attribution import verdict_name
from metax_bench.report.document import Bullets, Paragraph, Part, Section, Table
from metax_bench.report.layout import Layout
from metax_bench.report.sentences import worded
from metax_bench.study import tables
from metax_bench.study.plan import StudySettings, as_served, is_about, page_names
from metax_bench.study.sweep_page import SweepPage, log_lines
from metax_bench.study.wording import WORDING
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

MOST_NAMED = 4  # targets in one sentence
MOST_DRAWN = 6  # combinations in a figure that gives each a colour or a panel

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
    headlines = ("max_load", "score")

    def __init__(self, plan: Plan, summary: Summary) -> None:
        super().__init__(as_served(plan, summary.attributions), summary)

    def in_language(self, say: Language) -> "StudyLayout":
        return StudyLayout(self.plan, worded(self.plan, self.summary, say))

    @cached_property
    def settings(self) -> StudySettings:
        return StudySettings.of(self.plan)

    @cached_property
    def names(self) -> dict[str, str]:
        among_real = self.summary.simulated_among_real
        plain = page_names(self.plan).items()
        return {model: name + simulated_mark(self.say, model in among_real and name != model) for model, name in plain}

    @cached_property
    def _by_name(self) -> dict[tuple[str, str | None], list[Measurement]]:
        found: dict[tuple[str, str | None], list[Measurement]] = {}
        for measurement in self.summary.measurements:
            for model in {None, measurement.qualified_model}:
                found.setdefault((measurement.name, model), []).append(measurement)
        return found

    def all(self, name: str, model: str | None = None) -> list[Measurement]:
        return self._by_name.get((f"study.{name}", model), [])

    def flagged(self, code: str) -> list[Flag]:
        return [flag for flag in self.summary.flags if flag.code == code]

    @cached_property
    def undecided(self) -> list[Flag]:
        return self.flagged("undecided")

    @cached_property
    def failures(self) -> list[Flag]:
        return self.flagged("server_failed")

    @cached_property
    def limits(self) -> str:
        return self.say(" ", "").join(flag.message for flag in self.flagged("limits"))

    @property
    def is_limited(self) -> bool:
        return bool(self.limits or self.all("gates_met"))

    @cached_property
    def sweeps(self) -> list[SweepPage]:
        found: dict[str | None, dict[str, dict[str, str]]] = {}
        for model in self.names:
            if launched := self.settings.launched.get(self.plan.split(model)[1] or ""):
                found.setdefault(launched.sweep, {})[model] = launched.flags
        return [SweepPage(self, name, flags) for name, flags in found.items()]

    @cached_property
    def swept(self) -> dict[str, str]:
        return self.settings.sweeps_of(self.plan)

    @property
    def only_sweep(self) -> bool:
        """Whether there is nothing to choose between but one sweep's flags."""
        wholes = {self.swept.get(each.qualified_model or "") for each in self.all("recommended")}
        return len(wholes) == 1 and None not in wholes

    @cached_property
    def foremost(self) -> dict[str, str]:
        """The names of those that a figure has room for: of each sweep, its best few."""
        sweeps = [sweep for sweep in self.sweeps if sweep.name]
        room = max(1, (MOST_DRAWN - len(self.names) + len(self.swept)) // max(1, len(sweeps)))
        drawn = {model for sweep in sweeps for model in sweep.models[:room]}
        return {
            model: name for model, name in page_names(self.plan).items() if model in drawn or model not in self.swept
        }

    def having(self, verdict: str, value: int = 1) -> list[str]:
        return [each.qualified_model or "" for each in self.all(verdict) if each.value == value]

    def listed(self, models: list[str]) -> str:
        *first, last = (self.names[model] for model in models)
        return self.say(f"{', '.join(first)} and {last}", f"{'、'.join(first)} 和 {last}") if first else last

    def title(self) -> str:
        names = dict.fromkeys(self.swept.get(model, name) for model, name in self.names.items())
        return self.settings.title or self.say("Study: ", "研究：") + self.say(", ", "、").join(names)

    def doubts(self) -> list[Flag]:
        return [flag for flag in self.summary.flags if flag.code not in ("undecided", "limits", "server_failed")]

    def result(self) -> list[Part]:
        reasons = [flag.message for flag in self.undecided if "sweep" not in flag.params]
        verdict = [] if self.only_sweep and not reasons else [*self._verdict(bool(reasons)), *self._leads()]
        opening = [verdict, reasons, *(each for sweep in self.sweeps for each in sweep.paragraphs())]
        paragraphs = (self.say(" ", "").join(filter(None, sentences)) for sentences in opening)
        grounds = [*map(self._claim_sentence, filter(self._is_weighty, self._claims)), *self._shortfalls()]
        grounds += () if self.swept else tables.difference_sentences(self)
        return [
            *(Paragraph(text) for text in paragraphs if text),
            *([Bullets(grounds)] if grounds else []),
            *(sweep.table() for sweep in self.sweeps),
            *([] if self.swept else tables.sizing(self)),
            *([] if self.swept and self.limits else tables.results(self)),
        ]

    @property
    def _claims(self) -> list[Finding]:
        return [finding for finding in self.summary.findings if finding not in self.summary.attribution_findings]

    def _is_weighty(self, claim: Finding) -> bool:
        """Whether it belongs in the opening, which has no room for one on every combination."""
        beaten = (model for model in self.swept if model not in self.having("best_flags"))
        return claim.verdict == "contradicted" or not any(is_about(claim, self.plan, model) for model in beaten)

    def _claim_sentence(self, finding: Finding) -> str:
        runs = (member for member in self.settings.runs if (finding.evidence or "").startswith(f"runs/{member.name}/"))
        claim = tables.sentences_of(self, next((member.benchmark for member in runs), "")).claim(
            replace(finding, target=None)
        )
        verdict = verdict_name(finding.verdict, self.say)
        return self.say(f"That {claim} is {verdict}. {finding.message}", f"“{claim}”：{verdict}。{finding.message}")

    @property
    def _finalists(self) -> list[str]:
        """Those that were ranked against each other."""
        ranked = {each.qualified_model for criterion in _LEADS for each in self.all(f"leads.{criterion}")}
        return [model for model in self.having("qualifies") if model in ranked]

    @property
    def _leader(self) -> str | None:
        """The one that leads for every shape, if only one does."""
        leads = [each for criterion in _LEADS for each in self.all(f"leads.{criterion}")]
        behind = {each.qualified_model for each in leads if not each.value}
        ahead = [self.names[model] for model in self._finalists if model not in behind]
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
        if self.sweeps and any(flag.params["case"] == "unfinished" for flag in self.undecided):
            return  # those that have not been up yet may qualify too
        if len(qualified) == 1 < len(self.all("qualifies")):
            yield say(
                f"Only {self.listed(qualified)} meets the limits and gates.",
                f"只有 {self.listed(qualified)} 满足全部限值和阈值。",
            )
        elif len(qualified) > MOST_NAMED and self.swept:
            yield say(
                f"{len(qualified)} targets meet the limits and gates.", f"{len(qualified)} 个目标满足全部限值和阈值。"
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

    def need(self) -> str:
        need, say = self.settings.need, self.say
        if need and need.rate:
            return say(f"{number(need.rate)} calls a second", f"每秒 {number(need.rate)} 次调用")
        users = number(need.users if need else None)
        return say(f"{users} users", f" {users} 名用户")

    def span(self, name: str, model: str) -> str:
        """One figure, or its range over the shapes."""
        found = [each for each in self.all(name, model) if each.value is not None]
        ends = dict.fromkeys(number(pick(each.value or 0 for each in found)) for pick in (min, max)) if found else {}
        unit = found[0].unit if found and name.startswith("cost") else ""
        return f"{self.say(' to ', ' 至 ').join(ends)} {unit}".strip()

    def _size_of(self, model: str) -> Iterator[str]:
        if cards := self.span("cards_needed", model):
            word = "card" if cards == "1" else "cards"
            yield self.say(
                f"For {self.need()}, {self.names[model]} needs {cards} {word}.",
                f"要满足{self.need()}，{self.names[model]} 需要 {cards} 张卡。",
            )

    def _leads(self) -> Iterator[str]:
        say, qualified = self.say, self._finalists
        for criterion in (name for name in _LEADS if self.all(f"leads.{name}")):
            cases = {
                model: [each.group or "" for each in self.all(f"leads.{criterion}", model) if each.value]
                for model in qualified
            }
            every = len({each.group for each in self.all(f"leads.{criterion}")})
            always = [model for model, own in cases.items() if len(own) == every]
            if len(always) == 1:
                others = (
                    (self.span(criterion, model), self.names[model]) for model in qualified if model not in always
                )
                rivals = say(", ", "，").join(
                    say(f"{value} for {name}", f"{name} 为 {value}") for value, name in others
                )
                lead = say(*_LEADS[criterion]).format(
                    need=self.need(), value=self.span(criterion, always[0]), rivals=rivals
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

    def _misses(self, model: str) -> tuple[list[str], list[str], bool]:
        """The shapes and the gates that it missed, and whether a suite's claim of it was refuted."""
        return (
            [each.group or "" for each in self.all("max_load", model) if each.value is None],
            [each.group or "" for each in self.all("gates_met", model) if each.value != each.n],
            any(claim.verdict == "contradicted" and is_about(claim, self.plan, model) for claim in self._claims),
        )

    def shortfall(self, model: str) -> str:
        """Why it does not qualify, for a table's cell."""
        cases, gates, refuted = self._misses(model)
        if refuted:
            return self.say("barred by a finding", "因有反证而被排除")
        if gates:
            return self.say(f"missed a gate of {', '.join(gates)}", f"未达到 {'、'.join(gates)} 的阈值")
        return self.say("missed the limits", "未达标") if cases else self.say("every call failed", "调用全部失败")

    def _shortfalls(self) -> Iterator[str]:
        say = self.say
        in_rows = {model for sweep in self.sweeps for model in sweep.flags}
        for model in (model for model in self.having("qualifies", 0) if model not in in_rows):
            name, (cases, gates, refuted) = self.names[model], self._misses(model)
            if cases:
                yield say(
                    f"{name} missed the limits even at the lowest load, in {', '.join(cases)}.",
                    f"{name} 在 {'、'.join(cases)} 中，即使负载最低也未达标。",
                )
            if gates:
                yield say(f"{name} missed a gate of {', '.join(gates)}.", f"{name} 未达到 {'、'.join(gates)} 的阈值。")
            if not (cases or gates or refuted):
                yield say(f"Every call to {name} failed in one of the runs.", f"{name} 在某次运行中的调用全部失败。")

    def _made(self) -> set[str]:
        """The runs that exist. A target's are made in order."""
        done = {each.target: int(each.value or 0) for each in self.all("runs_finished")}
        own = {
            target: [each.name for each in self.settings.runs if each.alone == target] for target in self.plan.targets
        }
        return {name for target, names in own.items() for name in names[: done.get(target)]}

    def _logs(self) -> Iterator[Part]:
        say = self.say
        for failure in self.failures:
            yield Paragraph(failure.message)
            if lines := log_lines(failure):
                caption = say(f"The end of the log of {failure.params['name']}", f"{failure.params['name']} 的日志末尾")
                yield Table(caption, [say("As the server wrote it", "服务器的原始输出")], [[line] for line in lines])
        if self.failures:
            yield Paragraph(
                say(
                    "To try these again, repeat the command with --resume and this folder. What was measured is kept.",
                    "如需重试，请在原命令后加上 --resume 和本文件夹。已有的测量结果会保留。",
                )
            )

    def _of_combinations(self) -> list[Part]:
        """What is too long for the opening, where there is a sweep."""
        claims = (self._claim_sentence(claim) for claim in self._claims if not self._is_weighty(claim))
        found = [*claims, *tables.difference_sentences(self)] if self.swept else []
        return [Bullets(found)] if found else []

    def sheets(self) -> dict[str, list[list[str | float | None]]]:
        return {self.say("Sweep ", "参数扫描 ") + sweep.name: sweep.sheet() for sweep in self.sweeps if sweep.name}

    def details(self) -> list[Section]:
        say, made = self.say, self._made()
        rows = [
            [
                member.benchmark,
                member.alone or self.listed(list(member.models.values())),
                f"runs/{member.name}/report.md",
            ]
            for member in self.settings.runs
            if member.models and (not member.alone or member.name in made)
        ]
        runs = Table(
            say("Each run has a report of its own", "每次运行另有单独的报告"),
            say("Benchmark,Of,Report", "测试,对象,报告").split(","),
            rows,
            3,
        )
        sections = [
            Section(say("Failures", "故障"), list(self._logs())),
            Section(
                say("Sizing and scores", "规模估算与得分"),
                [*tables.sizing(self), *tables.results(self)] if self.swept and self.limits else [],
            ),
            Section(say("Differences", "差异"), [*self._of_combinations(), *tables.differences(self)]),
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
        of_sweeps = self.say(
            "A sweep's combinations were started one at a time, and are ranked in the same way; throughput breaks a tie. "
            "A lead is inside the noise if the throughputs differ by less than 5% or by no more than chance, or if the "
            "other missed a level at which no figure of the two differs beyond chance. A combination whose server "
            "failed does not qualify. Against other targets, a sweep stands by its best flags.",
            "参数扫描的各组合逐个启动，排序方法相同；并列时比较吞吐量。若吞吐量相差不到 5% 或不超过偶然波动，"
            "或者对方未达标的那一档上两者的各项指标均无确实的差异，则领先属于噪声。服务器发生故障的组合不合格。"
            "与其他目标比较时，以扫描中的最佳参数为代表。",
        )
        return [Paragraph(text), *([Paragraph(of_sweeps)] if self.swept else [])]

    def captions(self) -> dict[str, str]:
        few = self.say(" Of a sweep, the best few are drawn.", "参数扫描只画出最好的几个组合。")
        captions = {
            name: text + (few if len(self.foremost) < len(self.names) else "")
            for name, text in self._captions().items()
        }
        sweep = self.say(
            "Each combination at the highest load within the limits, from the best down. A light blue one is within the noise of the best.",
            "各组合在达标的最高负载下的吞吐量，按名次排列。浅蓝色表示与最佳的差距在噪声之内。",
        )
        return {**({"sweep": sweep} if self.swept else {}), **captions}

    def _captions(self) -> dict[str, str]:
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
        from metax_bench.study.sweep_plot import draw_sweeps

        draw_sweeps(self, figures)
        draw_study(evidence.folder, self.summary, self.foremost, figures)
