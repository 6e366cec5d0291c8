"""One sweep's part of a study's page: its best flags, and a row for every combination."""

import dataclasses
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Hardware
from metax_bench.evidence.summary import Measurement
from metax_bench.report.document import Part, Table
from metax_bench.report.layout import value_text
from metax_bench.study.wording import WORDING
from metax_bench.text import clipped, number

if TYPE_CHECKING:
    from metax_bench.study.page import StudyPage

LOG_IN_A_ROW = 160  # characters; the whole of what was kept stands further down
_AN_ERROR = re.compile(r"error\b|exception\b|out of memory|not found|错误", re.IGNORECASE)
_MISHAPS = {
    "not_started": ("did not start", "未能启动"),
    "unusable": ("could not be measured", "无法测量"),
    "died": ("died while measured", "测量期间退出"),
    "cut_off": ("lost its connection", "连接中断"),
}
_LOAD_WORDS = {
    "user": ("{} user", " {} 名用户"),
    "users": ("{} users", " {} 名用户"),
    "arrivals/s": ("{} calls a second", "每秒 {} 次调用"),
    "": ("a load of {}", "负载 {}"),
}


def log_lines(failure: Flag) -> list[str]:
    return [line for line in str(failure.params.get("log") or "").splitlines() if line.strip()]


def _last_words(failure: Flag, reason: str) -> str:
    """The log from its last error on, since a dying server often goes on to print its usage, or to tidy up."""
    lines = [line.strip() for line in log_lines(failure)] if failure.params["case"] != "cut_off" else []
    errors = [place for place, line in enumerate(lines) if _AN_ERROR.search(line)]
    text = " / ".join(lines[errors[-1] :] if errors else [reason, *lines[-1:]])
    return clipped(text, LOG_IN_A_ROW)


@dataclasses.dataclass
class SweepPage:
    """The launched targets that are of no sweep have a table too, and no `name`."""

    page: "StudyPage"
    name: str | None
    flags: dict[str, dict[str, str]]  # by model

    def find(self, name: str, model: str, case: str | None = None) -> Measurement | None:
        return next((each for each in self.page.all(name, model) if each.group == case), None)

    def value(self, name: str, model: str, case: str | None = None) -> float | None:
        return each.value if (each := self.find(name, model, case)) else None

    @cached_property
    def cases(self) -> list[str]:
        return list(
            dict.fromkeys(each.group or "" for model in self.flags for each in self.page.all("max_load", model))
        )

    @cached_property
    def models(self) -> list[str]:
        """The best first, and last those that failed."""

        def standing(model: str) -> tuple[object, ...]:
            places = [each.value or 0 for each in self.page.all("rank", model)]
            return (
                model != self.best,
                not places,
                sum(places),
                self.value("qualifies", model) == 0,
                self.value("failed", model),
            )

        return sorted(self.flags, key=standing)

    @cached_property
    def best(self) -> str | None:
        return next((model for model in self.flags if self.value("best_flags", model)), None)

    def spelt(self, model: str) -> str:
        return ", ".join(f"{flag}={value}" for flag, value in self.flags[model].items())

    @cached_property
    def throughput(self) -> str:
        by_card = any(each.value for model in self.flags for each in self.page.all("tokens_per_s_per_card", model))
        return "tokens_per_s_per_card" if by_card else "tokens_per_s"

    def failure(self, model: str) -> Flag | None:
        return next((flag for flag in self.page.failures if flag.params["model"] == model), None)

    def result(self, model: str) -> str:
        loads = ", ".join(number(flag.params["load"]) for flag in self.page.overloads if flag.params["model"] == model)
        died = self.page.say(f"; died at a load of {loads}", f"；负载为 {loads} 时退出")
        return self._standing(model) + (died if loads else "")

    def _standing(self, model: str) -> str:
        say, done = self.page.say, self.find("runs_finished", model)
        if failure := self.failure(model):
            return say(*_MISHAPS[failure.params["case"]])
        if done and done.value != done.n:
            return say("not finished", "尚未完成")
        if model == self.best:
            return say("best", "最佳")
        if self.value("within_noise", model):
            return say("within the noise of the best", "与最佳的差距在噪声之内")
        if self.value("qualifies", model) == 0:
            return self.page.shortfall(model)
        return say("meets the limits", "达标") if self.page.is_limited else say("measured", "已测量")

    def _figures_in_words(self, model: str) -> str:
        say, span = self.page.say, self.page.span
        loads = {each.unit: span("max_load", model, each.unit) for each in self.page.all("max_load", model)}
        text = say(" or ", "或").join(
            say(*_LOAD_WORDS.get("user" if (load, unit) == ("1", "users") else unit, _LOAD_WORDS[""])).format(load)
            for unit, load in loads.items()
        )
        if tokens := span(self.throughput, model):
            a_card = say(" a card", "单卡") if self.throughput != "tokens_per_s" else ""
            text += say(f" at {tokens} tokens a second{a_card}", f"，{a_card}每秒 {tokens} 个 token")
        if cost := span("cost_per_million_tokens", model):
            text += say(f", for {cost} a million tokens", f"，每百万 token {cost}")
        if cards := span("cards_needed", model):
            need, word, cost = self.page.need(), "card" if cards == "1" else "cards", span("cost_per_hour", model)
            text += say(f"; {need} would take {cards} {word}", f"；满足{need}需要 {cards} 张卡")
            text += say(f" and {cost} an hour", f"，每小时 {cost}") if cost else ""
        return text

    @property
    def _qualified(self) -> list[str]:
        return [model for model in self.models if self.value("qualifies", model) != 0]

    def _best_in_words(self, best: str) -> Iterator[str]:
        say, page = self.page.say, self.page
        under = say(" under the limits", "在限值之内") if page.is_limited else ""
        yield say(
            f"The best flags of {self.name}{under} are {self.spelt(best)}.",
            f"{self.name} {under}的最佳参数是 {self.spelt(best)}。",
        )
        if page.all("max_load", best):
            yield say(f"They hold {self._figures_in_words(best)}.", f"该组合可承受{self._figures_in_words(best)}。")
        yield from (flag.message for flag in page.overloads if flag.params["model"] == best)
        for second in (model for model in self._qualified[1:2] if page.all("rank", model)):
            flags, figures = self.spelt(second), self._figures_in_words(second)
            yield say(f"The next best ({flags}) hold {figures}.", f"其次是 {flags}，可承受{figures}。")

    def _best_by_shape(self) -> Iterator[str]:
        for case in self.cases:
            for first in (self.spelt(model) for model in self.flags if self.value("rank", model, case) == 1):
                yield self.page.say(
                    f"In {case}, the best flags of {self.name} are {first}.",
                    f"在 {case} 中，{self.name} 的最佳参数是 {first}。",
                )

    def _tally(self) -> str:
        say, every, good = self.page.say, len(self.flags), len(self._qualified)
        failed = sum(bool(self.failure(model)) for model in self.flags)
        met = (
            say("met the limits and gates", "满足全部限值和阈值")
            if self.page.is_limited
            else say("could be measured", "完成了测量")
        )
        return say(
            f"Of the {every} combinations of {self.name}, {good or 'none'} {met}{f', and {failed} failed' if failed else ''}.",
            f"{self.name} 的 {every} 个组合中，{good} 个{met}{f'，{failed} 个发生故障' if failed else ''}。",
        )

    def paragraphs(self) -> list[list[str]]:
        """The best flags and how sure their lead is; then the rest. There are none until the study is finished."""
        if not any(self.find("best_flags", model) for model in self.flags):
            return []
        reasons = [flag for flag in self.page.undecided if flag.params.get("sweep") == self.name]
        noise = [flag.message for flag in reasons if flag.params["case"].startswith("noise")]
        rest = [flag.message for flag in reasons if flag.message not in noise and flag.params["case"] != "nobody"]
        if self.page.only_sweep:
            rest += [flag.message for flag in reasons if flag.params["case"] == "nobody"]
        best = self._best_in_words(self.best) if self.best else self._best_by_shape()
        return [[*best, *noise], [*([self._tally()] if len(self.flags) > 1 else []), *rest]]

    def columns(self) -> dict[str, list[Measurement | None]]:
        """The figures that any combination has, by heading."""
        say, several = self.page.say, len(self.cases) > 1
        own = [
            "max_load",
            self.throughput,
            *([] if several else ["cost_per_million_tokens"]),
            "cards_needed",
            "cost_per_hour",
        ]
        scored = dict.fromkeys(each.group for each in self.page.all("score"))
        wanted = [
            ("ready_s", None),
            *((name, case) for case in self.cases for name in own),
            *(("score", b) for b in scored),
            ("rent", None),
        ]
        found = {}
        for name, case in wanted:
            cells = [self.find(name, model, case) for model in self.models]
            if known := [cell for cell in cells if cell and cell.value is not None]:
                details = (
                    case if several or name == "score" else None,
                    known[0].unit if name.startswith(("cost", "rent")) else None,
                )
                detail = ", ".join(filter(None, details))
                found[say(*WORDING[f"name.{name}"]) + (say(f" ({detail})", f"（{detail}）") if detail else "")] = cells
        return found

    def labels(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the columns that hold words."""
        say, plan, flags = self.page.say, self.page.plan, list(next(iter(self.flags.values())))
        cards = [(plan.endpoints[plan.split(model)[1]].hardware or Hardware()).cards for model in self.models]
        varied = len(set(cards)) > 1
        header = [say("Combination", "组合") if self.name else say("Target", "目标"), *flags]
        rows = [
            [
                self.page.names[model],
                *self.flags[model].values(),
                *([number(own)] if varied else []),
                self.result(model),
            ]
            for model, own in zip(self.models, cards, strict=True)
        ]
        return [*header, *([say("Cards", "卡数")] if varied else []), say("Result", "结果")], rows

    def table(self) -> Part:
        say, (header, rows), columns = self.page.say, self.labels(), self.columns()
        for place, (model, row) in enumerate(zip(self.models, rows, strict=True)):
            if failure := self.failure(model):
                row[-1] += say(": ", "：") + _last_words(failure, self.page.reason(failure))
            row += [value_text(cells[place]) for cells in columns.values()]
        caption = say(f"Every combination of {self.name}", f"{self.name} 的全部组合")
        caption = caption if self.name else say("The servers that were started", "所启动的服务器")
        return Table(caption, [*header, *columns], rows, len(header), self.page.limits if self.name else "")

    def sheet(self) -> list[list[str | float | None]]:
        (header, rows), columns = self.labels(), self.columns()
        logs = ["\n".join(log_lines(failure)) if (failure := self.failure(model)) else None for model in self.models]
        return [
            [*header, *columns, *([self.page.say("The end of its log", "日志末尾")] if any(logs) else [])],
            *(
                [*row, *(cell and cell.value for cell in figures), *([log] if any(logs) else [])]
                for row, log, *figures in zip(rows, logs, *columns.values(), strict=True)
            ),
        ]
