"""A study's summary, as the parts of its page look things up in it."""

from functools import cached_property

from metax_bench.evidence.flags import Finding, Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language, simulated_mark
from metax_bench.report.layout import Layout
from metax_bench.report.sentences import Sentences, worded
from metax_bench.study.plan import StudySettings, as_served, is_about, page_names
from metax_bench.study.sweep_page import SweepPage
from metax_bench.study.wording import WORDING
from metax_bench.text import number

MOST_DRAWN = 6  # combinations in a figure that gives each a colour or a panel


class StudyPage(Layout):
    wording = WORDING

    def __init__(self, plan: Plan, summary: Summary) -> None:
        super().__init__(as_served(plan, summary.attributions), summary)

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
    def overloads(self) -> list[Flag]:
        return self.flagged("overloaded")

    def reason(self, failure: Flag) -> str:
        return Sentences(self.say).flag(Flag.of("text", text=failure.params["reason"])).message

    @cached_property
    def one_start(self) -> list[Flag]:
        """The doubt that belongs beside a lead among launched targets, if the page names one."""
        ranked = any(each.value for each in self.summary.measurements if each.name.startswith("study.leads."))
        return self.flagged("one_at_a_time") if ranked or self.having("recommended") else []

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

    def need(self) -> str:
        need, say = self.settings.need, self.say
        if need and need.rate:
            return say(f"{number(need.rate)} calls a second", f"每秒 {number(need.rate)} 次调用")
        users = number(need.users if need else None)
        return say(f"{users} users", f" {users} 名用户")

    def span(self, name: str, model: str, in_unit: str | None = None) -> str:
        """One figure, or its range over the shapes."""
        found = [each for each in self.all(name, model) if each.value is not None and in_unit in (None, each.unit)]
        ends = dict.fromkeys(number(pick(each.value or 0 for each in found)) for pick in (min, max)) if found else {}
        unit = found[0].unit if found and name.startswith("cost") else ""
        return f"{self.say(' to ', ' 至 ').join(ends)} {unit}".strip()

    @cached_property
    def claims(self) -> list[Finding]:
        return [finding for finding in self.summary.findings if finding not in self.summary.attribution_findings]

    def misses(self, model: str) -> tuple[list[str], list[str], bool]:
        """The shapes and the gates that it missed, and whether a suite's claim of it was refuted."""
        return (
            [each.group or "" for each in self.all("max_load", model) if each.value is None],
            [each.group or "" for each in self.all("gates_met", model) if each.value != each.n],
            any(claim.verdict == "contradicted" and is_about(claim, self.plan, model) for claim in self.claims),
        )

    def shortfall(self, model: str) -> str:
        """Why it does not qualify, for a table's cell."""
        cases, gates, refuted = self.misses(model)
        if refuted:
            return self.say("barred by a finding", "因有反证而被排除")
        if gates:
            return self.say(f"missed a gate of {', '.join(gates)}", f"未达到 {'、'.join(gates)} 的阈值")
        return self.say("missed the limits", "未达标") if cases else self.say("every call failed", "调用全部失败")

    def in_language(self, say: Language) -> "StudyPage":
        return StudyPage(self.plan, worded(self.plan, self.summary, say))
