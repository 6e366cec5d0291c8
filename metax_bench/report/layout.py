"""How a suite presents its numbers. A suite without a layout of its own gets this one."""

from pathlib import Path
from typing import TYPE_CHECKING

from metax_bench import plugins
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.document import Part, Section, Table
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

ROUGH = "†"


def value_text(measurement: Measurement | None, unit: bool = False) -> str:
    """A value, marked if it is a quantile of too few samples for an interval."""
    if measurement is None or measurement.value is None:
        return number(None)
    part = measurement.name.rpartition(".")[2]
    rough = measurement.ci is None and part[0] == "p" and part[1:].isdigit()
    suffix = f" {measurement.unit}" if unit and measurement.unit != "share" else ""
    return number(measurement.value, measurement.unit) + (ROUGH if rough else "") + suffix


def prose_value(measurement: Measurement | None) -> str:
    """A value for a sentence, which has no room for the mark; empty if it was not observed."""
    return "" if measurement is None or measurement.value is None else number(measurement.value, measurement.unit)


def cost_text(measurement: Measurement | None, say: Language) -> str:
    return value_text(measurement, unit=True) if prose_value(measurement) else say("unknown", "未知")


def interval_text(measurement: Measurement | None) -> str:
    if measurement is None or measurement.ci is None:
        return number(None)
    return " – ".join(number(bound, measurement.unit) for bound in measurement.ci)


class Layout:
    """A plug-in in `metax_bench.layouts`, under its evaluator's name. Its text follows from plan and summary alone."""

    def __init__(self, plan: Plan, summary: Summary) -> None:
        self.plan, self.summary, self.say = plan, summary, summary.language

    def title(self) -> str:
        return self.plan.provenance.suite

    def result(self) -> list[Part]:
        """What the report opens with."""
        return [self.measurement_table(self.say("Measurements", "测量值"), self.summary.measurements)]

    def details(self) -> list[Section]:
        return []

    def method(self) -> list[Part]:
        """How the numbers were obtained, in words."""
        return []

    def captions(self) -> dict[str, str]:
        """The figures' captions, by name, in the order in which they appear."""
        return {}

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        """Write the figures into a folder."""

    def measurement_table(self, caption: str, measurements: list[Measurement]) -> Table:
        say, grouped = self.say, any(m.group for m in measurements)
        labels = [say("Model", "模型"), *([say("Group", "分组")] if grouped else []), say("Measurement", "指标")]
        rows = [
            [
                m.model or "",
                *([m.group or ""] if grouped else []),
                m.name,
                value_text(m, unit=True),
                interval_text(m),
                f"{m.n:,}",
            ]
            for m in measurements
        ]
        return Table(caption, [*labels, say("Value", "数值"), say("95% interval", "95% 区间"), "n"], rows, len(labels))


def layout_for(plan: Plan, summary: Summary) -> Layout:
    name = plan.provenance.evaluator
    kind: type[Layout] = plugins.load("layouts", name) if name in plugins.installed("layouts") else Layout
    return kind(plan, summary)
