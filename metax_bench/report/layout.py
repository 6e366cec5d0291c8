"""How a suite presents its numbers. A suite without a layout of its own gets this one."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from metax_bench import plugins
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language, Wording
from metax_bench.report.document import Part, Section, Table
from metax_bench.report.explanation import Explainer, QuestionSource
from metax_bench.text import number

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence

ROUGH = "†"
_METRIC_NAMES = {
    "ttft_ms": ("Time to first token (ms)", "首 token 时延（ms）"),
    "first_answer_ms": ("Time to first answer token (ms)", "首个回答 token 时延（ms）"),
    "total_ms": ("Total time (ms)", "总耗时（ms）"),
    "tpot_ms": ("Time per output token (ms)", "每 token 耗时（ms）"),
    "decode_tokens_per_s": ("Decode speed (tokens/s)", "解码速度（token/s）"),
    "e2e_tokens_per_s": ("End-to-end speed (tokens/s)", "端到端速度（token/s）"),
    "output_tokens": ("Output length (tokens)", "输出长度（token）"),
    "prompt_tokens": ("Input length (tokens)", "输入长度（token）"),
    "cache_read_tokens": ("Input read from cache (tokens)", "缓存命中的输入（token）"),
}


def metric_name(metric: str, say: Language) -> str:
    return say(*_METRIC_NAMES.get(metric, (metric, metric)))


def value_text(measurement: Measurement | None, unit: bool = False) -> str:
    """A value, marked if it is a quantile of too few samples for an interval."""
    if measurement is None or measurement.value is None:
        return number(None)
    rough = measurement.ci is None and re.search(r"(^|\.)p\d+(\.\d+)?$", measurement.name)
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

    wording: ClassVar[Wording] = {}  # of the suite's own flags; it outranks the wording that every run shares
    headlines: ClassVar[tuple[str, ...]] = ()  # the measurements that matter most, without the suite's name
    # For the viewer:
    explainer: ClassVar[type[Explainer]] = Explainer
    question_source: ClassVar[type[QuestionSource] | None] = None

    def __init__(self, plan: Plan, summary: Summary) -> None:
        self.plan, self.summary, self.say = plan, summary, summary.language

    @classmethod
    def seconds_a_group(cls, plan: Plan) -> float | None:
        """How long each group of calls lasts, if a clock ends it and not a count."""
        return None

    def title(self) -> str:
        return self.plan.provenance.suite

    def result(self) -> list[Part]:
        """What the report opens with."""
        return [self.measurement_table(self.say("Measurements", "测量值"), self.summary.measurements)]

    def doubts(self) -> list[Flag]:
        """The flags to list after the result: all, unless the result itself tells of some."""
        return self.summary.flags

    def details(self) -> list[Section]:
        return []

    def method(self) -> list[Part]:
        """How the numbers were obtained, in words."""
        return []

    def captions(self) -> dict[str, str]:
        """The figures' captions, by name, in the order in which they appear."""
        return {}

    def sheets(self) -> dict[str, list[list[str | float | None]]]:
        """Further sheets for the workbook, by title, each with its header first."""
        return {}

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        """Write the figures into a folder."""

    def measurement_table(self, caption: str, measurements: list[Measurement]) -> Table:
        return measurement_table(caption, measurements, self.say)


def measurement_table(caption: str, measurements: list[Measurement], say: Language) -> Table:
    grouped = any(m.group for m in measurements)
    labels = [say("Model", "模型"), *([say("Group", "分组")] if grouped else []), say("Measurement", "指标")]
    rows = [
        [
            m.qualified_model or "",
            *([m.group or ""] if grouped else []),
            m.name,
            value_text(m, unit=True),
            interval_text(m),
            f"{m.n:,}",
        ]
        for m in measurements
    ]
    return Table(caption, [*labels, say("Value", "数值"), say("95% interval", "95% 区间"), "n"], rows, len(labels))


def layout_class(plan: Plan) -> type[Layout]:
    return plugins.optional("layouts", plan.provenance.evaluator) or Layout


def is_headline(measurement: Measurement, evaluator: str) -> bool:
    return measurement.name.partition(".")[2] in (plugins.optional("layouts", evaluator) or Layout).headlines


def layout_for(plan: Plan, summary: Summary) -> Layout:
    return layout_class(plan)(plan, summary)
