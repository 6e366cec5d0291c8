"""The figures of a capacity report. With shapes, each has a panel for every shape."""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from metax_bench.analysis.evaluation import Evidence
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.canvas import ALARM, FAINT, Sheet, canvas, colour, short
from metax_bench.suites.capacity import plots
from metax_bench.suites.capacity.evaluate import load_curve
from metax_bench.suites.capacity.levels import MeasuredLevel, measured_levels
from metax_bench.suites.capacity.shapes import limits_of, shapes_of
from metax_bench.suites.capacity.soak import intervals, outages

PANELS_A_ROW, PANEL_HEIGHT = 3, 2.6
MOST_IN_A_LEGEND = 12


def _one_legend(sheet: Sheet) -> None:
    """Below all panels, in the place of their own."""
    entries: dict[str, Artist] = {}
    for axes in sheet.axes:
        entries |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        if own := axes.get_legend():
            own.remove()
    if 0 < len(entries) <= MOST_IN_A_LEGEND:
        sheet.figure.legend(entries.values(), entries, loc="outside lower center", ncols=min(len(entries), 3))


@contextlib.contextmanager
def _panels(path: Path, summary: Summary, shapes: Sequence[str | None]) -> Iterator[Sheet]:
    """Axes for each shape. What they would all say in their titles and labels is said once."""
    columns = 2 if len(shapes) == 4 else min(len(shapes), PANELS_A_ROW)
    rows = math.ceil(len(shapes) / columns)
    with canvas(path, summary, columns, rows, height=1.4 + PANEL_HEIGHT * rows, share_y=False) as sheet:
        for spare in sheet.axes[len(shapes) :]:
            spare.remove()
        del sheet.axes[len(shapes) :]
        yield sheet
        if shapes[0]:
            sheet.figure.supylabel(sheet.axes[0].get_title("left"), fontsize=10.5)
            for place, (axes, shape) in enumerate(zip(sheet.axes, shapes, strict=True)):
                axes.set_title(f"{shape}")
                axes.xaxis.label.set_visible(place == max(len(shapes) - 1 - (columns - 1) // 2, 0))
            _one_legend(sheet)


def _label_one_curve(axes: Axes, curves: plots.Curves) -> None:
    """In a small panel, only the highest curve has room for its loads. The others' follow, if they have the same."""
    measured = [curve for curve in curves.values() if len(curve)]
    if len({tuple(curve.index) for curve in measured}) == 1:
        highest = max(measured, key=lambda curve: curve.output_tokens_per_s.max()).output_tokens_per_s.tolist()
        for text in [text for text in axes.texts if isinstance(text, Annotation) and text.xy[1] not in highest]:
            text.remove()


def plot_soak(panels: Sequence[Axes], levels: Sequence[MeasuredLevel], say: Language = Language.EN) -> None:
    """On three Axes, interval by interval: throughput, the P95 of the wait, and the share of calls that failed."""
    written, streamed = all(level.replies.written for level in levels), all(level.replies.streamed for level in levels)
    wait = "scheduled_ttft_ms" if streamed else "scheduled_total_ms"
    each = {level: found for level in levels if (found := intervals(level))}
    longest = max((sum(interval.span.seconds for interval in found) for found in each.values()), default=0)
    unit_s, unit = (3600, say("Hours", "小时")) if longest > 3 * 3600 else (60, say("Minutes", "分钟"))
    for index, (level, found) in enumerate(each.items()):
        edges = np.cumsum([0, *(interval.span.seconds for interval in found)]) / unit_s
        figures: tuple[list[float], ...] = (
            [interval.output_tokens_per_s if written else interval.calls_per_s for interval in found],
            [float(interval.calls[wait][interval.calls.ok].quantile(0.95)) for interval in found],
            [100 * float(1 - interval.calls.ok.mean()) for interval in found],
        )
        moments = [moment for interval in found for moment in interval.span[:2]]
        out = [np.interp(outage[:2], moments, np.repeat(edges, 2)[1:-1]) for outage in outages(level)]
        breaks = [edges[i] for i in range(1, len(found)) if found[i].span.opens > found[i - 1].span.closes]
        label = f"{short(level.model, 28)}, {level.group}"
        for axes, values in zip(panels, figures, strict=True):
            axes.stairs(values, edges, baseline=None, color=colour(index), lw=1.6, label=label)
            for began, ended in out:
                axes.axvspan(began, ended, color=ALARM, alpha=0.2, lw=0.5)
            for place in breaks:
                axes.axvline(place, color=FAINT, ls=":")
    titles = (
        say("Output tokens a second", "每秒输出的 token 数") if written else say("Calls a second", "每秒调用数"),
        say("Time to first token, P95 (ms)", "首 token 时延 P95（ms）")
        if streamed
        else say("Total time, P95 (ms)", "总耗时 P95（ms）"),
        say("Calls that failed (%)", "失败的调用（%）"),
    )
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
        axes.set_xlim(0, longest / unit_s or 1)
        top = max(1.0, 1.1 * axes.get_ylim()[1])
        axes.set_ylim(-0.02 * top, top)
    panels[-1].set_xlabel(unit + say(" measured", "（已测量）"))


def draw(evidence: Evidence, summary: Summary, names: Collection[str], figures: Path, streamed: bool) -> None:
    plan, shapes, levels = evidence.plan, shapes_of(evidence.plan.settings), measured_levels(evidence)
    curves = [{model: load_curve(summary.measurements, model, shape) for model in plan.models} for shape in shapes]
    limits = [
        [f"{limit.name}={limit.most_ms:f}" for limit in limits_of(plan.settings, shape) if limit.metric]
        for shape in shapes
    ]
    for name, plot in (("frontier", plots.plot_frontier), ("goodput", plots.plot_goodput)):
        if name in names:
            with _panels(figures / f"{name}.png", summary, shapes) as sheet:
                for axes, own in zip(sheet.axes, curves, strict=True):
                    plot(axes, own, sheet.say)
                    if shapes[0]:
                        _label_one_curve(axes, own)
    metrics = (
        ("total_ms",) if not streamed else ("ttft_ms", "tpot_ms") if shapes[0] else ("ttft_ms", "tpot_ms", "total_ms")
    )
    height = 1.2 + 2.4 * len(shapes)
    with canvas(figures / "latency.png", summary, len(metrics), len(shapes), height, share_y=False) as sheet:
        for place, axes in enumerate(sheet.axes):
            row, column = divmod(place, len(metrics))
            plots.plot_latency_against_load(axes, curves[row], metrics[column], limits[row], sheet.say)
            axes.set_title(" · ".join(filter(None, (shapes[row], axes.get_title("left")))))
            for text in [text for text in axes.texts if isinstance(text, Annotation) and len(plan.models) > 1]:
                text.remove()  # several "knee"s would cover each other, and the caption explains the ring
            axes.xaxis.label.set_visible(row == len(shapes) - 1)
        if shapes[0]:
            _one_legend(sheet)
    if "timeline" in names:
        with canvas(figures / "timeline.png", summary, rows=3, height=6.5, share_y=False) as sheet:
            plots.plot_load_timeline(sheet.axes, levels, plan.models, sheet.say)
    if "soak" in names:
        with canvas(figures / "soak.png", summary, rows=3, height=6.5, share_y=False) as sheet:
            plot_soak(sheet.axes, levels, sheet.say)
            _one_legend(sheet)
