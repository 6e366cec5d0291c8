"""The tables and figures of a run of repeats."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from metax_bench.databases.explanation import RepeatExplainer
from metax_bench.databases.results import PERCENTILES
from metax_bench.evidence.summary import Measurement
from metax_bench.language import Language, Wording
from metax_bench.report.document import Section, Table
from metax_bench.report.layout import Layout, interval_text, value_text

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.databases.figures import Benchmark

PANELS_A_LINE = 3

Names = Mapping[str, tuple[str, str]]  # in English and Chinese


def measurement_wording(rates: Names, operations: Names) -> Wording:
    """What `compare` calls the measurements."""
    times = {f"{name}_ms": (f"{en} (ms)", f"{zh}（ms）") for name, (en, zh) in operations.items()}
    return {f"name.{name}": words for name, words in {**rates, **times}.items()}


class RepeatsLayout(Layout):
    rates: ClassVar[Names]
    operations: ClassVar[Names]
    explainer = RepeatExplainer

    @property
    def system(self) -> str:
        return self.plan.models[0]

    def groups(self) -> Mapping[str | None, str]:
        """With their labels. A suite that has only one kind of work has the group None."""
        return {None: ""}

    @staticmethod
    def benchmark() -> "Benchmark":
        raise NotImplementedError

    def find(self, name: str, group: str | None = None) -> Measurement | None:
        return self.summary.find(f"{self.plan.provenance.suite}.{name}", self.system, group)

    def spread(self, rate: str, group: str | None = None) -> list[str]:
        """The cells under `spread_header`."""
        median, least, most = (self.find(f"{rate}.{part}", group) for part in ("p50", "min", "max"))
        cells = value_text(median), interval_text(median), value_text(least), value_text(most)
        return [*cells, f"{median.n if median else 0:,}", value_text(self.find("success_rate", group))]

    def spread_header(self) -> list[str]:
        english = "Median,95% interval,Lowest,Highest,Repeats,Succeeded"
        return self.say(english, "中位数,95% 区间,最低,最高,重复次数,成功率").split(",")

    def _latencies(self, say: Language) -> Iterator[tuple[str, list[Measurement]]]:
        for group in self.groups():
            for operation, name in self.operations.items():
                found = [self.find(f"{operation}_ms.p{percentile}", group) for percentile in PERCENTILES]
                if all(found):
                    label = f"{group.upper()}{say(': ', '：')}{say(*name)}" if group else say(*name)
                    yield label, list(filter(None, found))

    def details(self) -> list[Section]:
        say = self.say
        rows = [
            [label, *(cell for each in found for cell in (value_text(each), interval_text(each)))]
            for label, found in self._latencies(say)
        ]
        columns = [cell for percentile in PERCENTILES for cell in (f"P{percentile}", say("95% interval", "95% 区间"))]
        caption = say(
            "Milliseconds: each percentile's median over the repeats", "单位为毫秒：各分位数在各次重复中的中位数"
        )
        table = Table(caption, [say("Operation", "操作"), *columns], rows)
        return [Section(say("Latency by operation", "各类操作的时延"), [table] if rows else [])]

    def captions(self) -> dict[str, str]:
        return {
            "throughput": self.say(
                "Each dot is a repeat, in the order of measuring, and the dashed line is their median.",
                "每个点是一次重复，按测量顺序排列；虚线为其中位数。",
            ),
            "latencies": self.say(
                "Each percentile's median over the repeats, with its 95% interval where it has one.",
                "各分位数在各次重复中的中位数；有 95% 区间的一并画出。",
            ),
        }

    def draw(self, evidence: "Evidence", figures: Path) -> None:
        from matplotlib.ticker import MaxNLocator, StrMethodFormatter

        from metax_bench.report.canvas import canvas, colour

        chief, (tables, _) = next(iter(self.rates)), self.benchmark().repeats(evidence)
        if not (measured := {group: table[chief] for group, table in tables.items() if len(table)}):
            return
        lines = math.ceil(len(measured) / PANELS_A_LINE)
        grid = math.ceil(len(measured) / lines), lines
        with canvas(figures / "throughput.png", self.summary, *grid, height=3 * lines, share_y=False) as sheet:
            for spare in sheet.axes[len(measured) :]:
                spare.remove()
            for axes, (group, rates) in zip(sheet.axes, measured.items(), strict=False):
                axes.plot(range(1, len(rates) + 1), rates, "o", color=colour(0))
                axes.axhline(rates.median(), color=colour(0), lw=1, ls="--")
                axes.set(xlabel=sheet.say("Repeat", "重复"), xlim=(0.5, len(rates) + 0.5))
                axes.set_title(sheet.say(f"Workload {group.upper()}", f"负载 {group.upper()}") if group else "")
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
                axes.set(ylabel=sheet.say(*self.rates[chief]), ylim=(0, 1.1 * rates.max() or 1))
                axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        count = len(list(self._latencies(self.say)))
        with canvas(figures / "latencies.png", self.summary, height=1.4 + 0.35 * count) as sheet:
            axes, rows = sheet.axes[0], dict(self._latencies(sheet.say))
            for index, percentile in enumerate(PERCENTILES):
                found, places = [row[index] for row in rows.values()], [n + 0.2 * (index - 1) for n in range(count)]
                values = [each.value or float("nan") for each in found]
                axes.plot(values, places, "osD"[index], ms=5, color=colour(index), label=f"P{percentile}")
                for each, place in zip(found, places, strict=True):
                    if each.ci:
                        axes.hlines(place, *each.ci, color=colour(index), lw=1.2)
            axes.set_yticks(range(count), list(rows))
            axes.set(xscale="log", xlabel="ms", ylim=(count - 0.5, -0.5))
            axes.set_title(sheet.say("Latency by operation", "各类操作的时延"))
            sheet.figure.legend(loc="outside right upper")
