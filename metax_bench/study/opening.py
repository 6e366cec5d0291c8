"""What a study's page opens with: the recommendation, and what it rests on."""

from collections.abc import Iterator

from msgspec.structs import replace

from metax_bench.evidence.flags import Finding
from metax_bench.report.attribution import verdict_name
from metax_bench.report.document import Bullets, Paragraph, Part
from metax_bench.study import tables
from metax_bench.study.page import StudyPage
from metax_bench.study.plan import is_about

MOST_NAMED = 4  # targets in one sentence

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


class Opening:
    def __init__(self, page: StudyPage) -> None:
        self.page, self.say = page, page.say

    def parts(self) -> list[Part]:
        reasons = [flag.message for flag in self.page.undecided if "sweep" not in flag.params]
        verdict = [] if self.page.only_sweep and not reasons else [*self._verdict(bool(reasons)), *self._leads()]
        opening = [verdict, reasons, *(each for sweep in self.page.sweeps for each in sweep.paragraphs())]
        opening.append([flag.message for flag in self.page.one_start])
        paragraphs = (self.say(" ", "").join(filter(None, sentences)) for sentences in opening)
        grounds = [*map(self._claim_sentence, filter(self._is_weighty, self.page.claims)), *self._shortfalls()]
        grounds += () if self.page.swept else tables.difference_sentences(self.page)
        return [
            *(Paragraph(text) for text in paragraphs if text),
            *([Bullets(grounds)] if grounds else []),
            *(sweep.table() for sweep in self.page.sweeps),
            *([] if self.page.swept else tables.sizing(self.page)),
            *([] if self.page.swept and self.page.limits else tables.results(self.page)),
        ]

    def _is_weighty(self, claim: Finding) -> bool:
        """Whether it belongs in the opening, which has no room for one on every combination."""
        beaten = (model for model in self.page.swept if model not in self.page.having("best_flags"))
        return claim.verdict == "contradicted" or not any(is_about(claim, self.page.plan, model) for model in beaten)

    def _claim_sentence(self, finding: Finding) -> str:
        runs = (
            member for member in self.page.settings.runs if (finding.evidence or "").startswith(f"runs/{member.name}/")
        )
        claim = tables.sentences_of(self.page, next((member.benchmark for member in runs), "")).claim(
            replace(finding, target=None)
        )
        verdict = verdict_name(finding.verdict, self.say)
        return self.say(f"That {claim} is {verdict}. {finding.message}", f"“{claim}”：{verdict}。{finding.message}")

    @property
    def _finalists(self) -> list[str]:
        """Those that were ranked against each other."""
        ranked = {each.qualified_model for criterion in _LEADS for each in self.page.all(f"leads.{criterion}")}
        return [model for model in self.page.having("qualifies") if model in ranked]

    @property
    def _leader(self) -> str | None:
        """The one that leads for every shape, if only one does."""
        leads = [each for criterion in _LEADS for each in self.page.all(f"leads.{criterion}")]
        behind = {each.qualified_model for each in leads if not each.value}
        ahead = [self.page.names[model] for model in self._finalists if model not in behind]
        return ahead[0] if len(ahead) == 1 else None

    def _verdict(self, undecided: bool) -> Iterator[str]:
        say, chosen, qualified = self.say, self.page.having("recommended"), self.page.having("qualifies")
        if undecided and (leader := self._leader):
            yield say(
                f"{leader} leads, but the data do not yet decide.", f"{leader} 暂时领先，但现有数据还不足以下结论。"
            )
        elif undecided:
            yield say("The data do not decide.", "现有数据不足以作出选择。")
        elif len(self.page.all("recommended")) > 1:
            yield say(f"Choose {self.page.listed(chosen)}.", f"建议选择 {self.page.listed(chosen)}。")
        if self.page.sweeps and any(flag.params["case"] == "unfinished" for flag in self.page.undecided):
            return  # those that have not been up yet may qualify too
        if len(qualified) == 1 < len(self.page.all("qualifies")):
            yield say(
                f"Only {self.page.listed(qualified)} meets the limits and gates.",
                f"只有 {self.page.listed(qualified)} 满足全部限值和阈值。",
            )
        elif len(qualified) > MOST_NAMED and self.page.swept:
            yield say(
                f"{len(qualified)} targets meet the limits and gates.", f"{len(qualified)} 个目标满足全部限值和阈值。"
            )
        elif qualified:
            meet = "meet" if len(qualified) > 1 else "meets"
            yield say(
                f"{self.page.listed(qualified)} {meet} the limits and gates.",
                f"{self.page.listed(qualified)} 满足全部限值和阈值。",
            )
        if len(qualified) == 1:
            yield from self._size_of(qualified[0])
        elif chosen and not self.page.swept and not any(self.page.all(f"leads.{criterion}") for criterion in _LEADS):
            yield say(
                "It is better in some tests beyond chance, and worse in none.",
                "它在部分检验中确实更优，且没有一项更差。",
            )

    def _size_of(self, model: str) -> Iterator[str]:
        if cards := self.page.span("cards_needed", model):
            word = "card" if cards == "1" else "cards"
            yield self.say(
                f"For {self.page.need()}, {self.page.names[model]} needs {cards} {word}.",
                f"要满足{self.page.need()}，{self.page.names[model]} 需要 {cards} 张卡。",
            )

    def _leads(self) -> Iterator[str]:
        say, qualified = self.say, self._finalists
        for criterion in (name for name in _LEADS if self.page.all(f"leads.{name}")):
            cases = {
                model: [each.group or "" for each in self.page.all(f"leads.{criterion}", model) if each.value]
                for model in qualified
            }
            every = len({each.group for each in self.page.all(f"leads.{criterion}")})
            always = [model for model, own in cases.items() if len(own) == every]
            if len(always) == 1:
                others = (
                    (self.page.span(criterion, model), self.page.names[model])
                    for model in qualified
                    if model not in always
                )
                rivals = say(", ", "，").join(
                    say(f"{value} for {name}", f"{name} 为 {value}") for value, name in others
                )
                lead = say(*_LEADS[criterion]).format(
                    need=self.page.need(), value=self.page.span(criterion, always[0]), rivals=rivals
                )
                name = self.page.names[always[0]]
                yield say(f"On the levels measured, {name} {lead}.", f"按所测的档位，{name} {lead}。")
                yield from self._size_of(always[0]) if criterion == "cost_per_hour" else ()
            elif not always:
                for model, own in ((model, own) for model, own in cases.items() if own):
                    yield say(
                        f"{self.page.names[model]} leads in {', '.join(own)}.",
                        f"{self.page.names[model]} 在 {'、'.join(own)} 中领先。",
                    )

    def _shortfalls(self) -> Iterator[str]:
        say = self.say
        in_rows = {model for sweep in self.page.sweeps for model in sweep.flags}
        for model in (model for model in self.page.having("qualifies", 0) if model not in in_rows):
            name, (cases, gates, refuted) = self.page.names[model], self.page.misses(model)
            if cases:
                yield say(
                    f"{name} missed the limits even at the lowest load, in {', '.join(cases)}.",
                    f"{name} 在 {'、'.join(cases)} 中，即使负载最低也未达标。",
                )
            if gates:
                yield say(f"{name} missed a gate of {', '.join(gates)}.", f"{name} 未达到 {'、'.join(gates)} 的阈值。")
            if not (cases or gates or refuted):
                yield say(f"Every call to {name} failed in one of the runs.", f"{name} 在某次运行中的调用全部失败。")

    def left_out(self) -> list[Part]:
        """What is too long for the opening, where there is a sweep."""
        claims = (self._claim_sentence(claim) for claim in self.page.claims if not self._is_weighty(claim))
        found = [*claims, *tables.difference_sentences(self.page)] if self.page.swept else []
        return [Bullets(found)] if found else []
