"""A capacity summary's levels, and the tables that have a row for each."""

from metax_bench.analysis.apis import Replies
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.document import Table
from metax_bench.report.layout import Layout, interval_text, prose_value, value_text
from metax_bench.suites.capacity.names import given
from metax_bench.suites.capacity.shapes import limits_of, place_of, shapes_of
from metax_bench.suites.capacity.wording import WORDING
from metax_bench.text import number


def load_name(axis: str, say: Language) -> str:
    names = {"concurrency": ("Users", "并发数"), "rate": ("Arrivals/s", "每秒到达数"), "speed": ("Speed", "回放倍速")}
    return say(*names[axis])


class LevelTables(Layout):
    wording = WORDING

    def __init__(self, plan: Plan, summary: Summary) -> None:
        super().__init__(plan, summary)
        self._shapes, self._shaped = shapes_of(plan.settings), bool(plan.settings.get("shapes"))
        self._limits = {shape: limits_of(plan.settings, shape) for shape in self._shapes}
        self._limited = any(self._limits.values())
        self._replies = {model: Replies.of(plan, model) for model in plan.models}
        self._written = any(replies.written for replies in self._replies.values())
        self._streamed = any(replies.streamed for replies in self._replies.values())
        self._axis = place_of(plan.work[0].group).axis or "concurrency"
        self._found = {(m.name.removeprefix("capacity."), m.qualified_model, m.group): m for m in summary.measurements}
        self._groups: dict[tuple[str | None, str | None], dict[float, str]] = {}
        for name, model, group in self._found:
            if name == "success_rate" and group and (load := place_of(group).load):
                self._groups.setdefault((model, place_of(group).shape), {})[load] = group
        self._models = [model for model in plan.models if self._rows(model)]
        self._soaked = [
            (model, group)
            for model in self._models
            for group in self._rows(model)
            if self._find("interval_1.began", model, group)
        ]

    def title(self) -> str:
        return self.say("Capacity: ", "容量：") + self.say(", ", "、").join(self.plan.models)

    def _find(self, name: str, model: str, group: str | None = None) -> Measurement | None:
        return self._found.get((name, model, group))

    def _value(self, name: str, model: str, group: str | None = None) -> float | None:
        found = self._find(name, model, group)
        return found.value if found else None

    def _levels(self, model: str, shape: str | None = None) -> dict[float, str]:
        """The measured loads, lowest first, with their groups."""
        return self._groups.get((model, shape), {})

    def _rows(self, model: str) -> dict[str, list[str]]:
        """Each level's group, with the cells that name it."""
        return {
            group: [*filter(None, [shape]), f"{load:,g}"]
            for shape in self._shapes
            for load, group in self._levels(model, shape).items()
        }

    def _labels(self) -> list[str]:
        return [*([self.say("Input/output", "输入/输出")] if self._shaped else []), load_name(self._axis, self.say)]

    def _load(self, load: float) -> str:
        words = {
            "concurrency": (f"{load:,g} user{'s' if load != 1 else ''}", f" {load:,g} 个并发用户"),
            "rate": (f"{load:,g} arrivals a second", f"每秒 {load:,g} 次到达"),
            "speed": (f"{load:,g} times the trace's speed", f" {load:,g} 倍回放速度"),
        }
        return self.say(*words[self._axis])

    def _table(self, model: str, caption: str, columns: dict[str, str], note: str = "") -> Table:
        """A row for each level. A column's key names its measurements, with spaces between them."""
        columns = {key: title for key, title in columns.items() if given(self._replies[model], key.split()[0])}
        rows = [
            [*labels, *(" / ".join(self._cell(name, model, group) for name in key.split()) for key in columns)]
            for group, labels in self._rows(model).items()
        ]
        header = [*self._labels(), *columns.values()]
        return Table(model + self.say(": ", "：") + caption, header, rows, len(self._labels()), note)

    def _cell(self, name: str, model: str, group: str) -> str:
        say, found = self.say, self._find("success_rate" if name == "n" else name.removeprefix("ci:"), model, group)
        if name == "n":
            return f"{found.n if found else 0:,}"
        if name == "limits_met" and found and found.value is not None:
            return say("met", "达标") if found.value else say("missed", "未达标")
        if name.startswith("chunk_gap_ms"):  # it has no interval, however many gaps there were
            return prose_value(found) or number(None)
        return interval_text(found) if name.startswith("ci:") else value_text(found)
