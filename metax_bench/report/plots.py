"""Drawings of calls, each on one Axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from metax_bench.analysis.statistics import observed, quantile_interval
from metax_bench.language import Language
from metax_bench.report.canvas import ALARM, FAINT, INK, colour, short
from metax_bench.report.layout import metric_name
from metax_bench.text import number

MOST_MARKS = 2000  # more would only be ink; medians and intervals still use every call


def _evenly(count: int) -> "np.ndarray[tuple[int], np.dtype[np.int64]]":
    return np.linspace(0, count - 1, min(count, MOST_MARKS)).round().astype(np.int64).reshape(-1)


def plot_distribution(
    axes: Axes, calls: pd.DataFrame, metric: str, models: list[str], say: Language = Language.EN
) -> None:
    """A row for each model: every successful call as a dot, above the median and its interval."""
    jitter, longest = np.random.default_rng(0), 0.0
    for row, model in enumerate(models):
        sent = calls[metric][calls.ok & (calls.model == model)]
        values = observed(sent)
        if not len(values):
            where = axes.get_yaxis_transform()
            axes.text(0.5, row, say("not observed", "未测得"), transform=where, ha="center", va="center", color=FAINT)
            continue
        dots, median, longest = values[_evenly(len(values))], float(np.median(values)), max(longest, values[-1])
        size, alpha = (22, 0.7) if len(dots) < 100 else (7, 0.3)
        axes.scatter(dots, row - 0.17 + jitter.uniform(-0.12, 0.12, len(dots)), size, colour(row), alpha=alpha, lw=0)
        if interval := quantile_interval(sent, 0.5):
            axes.plot(interval, [row + 0.08] * 2, color=INK, lw=1.4, marker="|", ms=7)
        axes.plot(median, row + 0.08, "D", color=INK, ms=4.5)
        axes.annotate(number(median), (median, row + 0.08), (0, -6), textcoords="offset points", ha="center", va="top")
    axes.set_title(metric_name(metric, say))
    axes.set_yticks(range(len(models)), [short(model) for model in models])
    axes.set_ylim(len(models) - 0.55, -0.45)
    if len(models) > 1 or not longest:  # from 0, differences between models look as large as they are
        axes.set_xlim(0, 1.15 * longest or 1)
    else:
        axes.margins(x=0.12)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")


def plot_timeline(axes: Axes, calls: pd.DataFrame, models: list[str], say: Language = Language.EN) -> None:
    """Each call as a bar from its sending to its end, which shows drift, queues and failures."""
    columns = ["timestamp", "model", "ttft_ms", "total_ms", "ok", "phase"]
    ordered = calls[columns].sort_values("timestamp", kind="stable", ignore_index=True)
    shown = ordered.iloc[_evenly(len(ordered))]
    start = (shown.timestamp - shown.timestamp.min()).dt.total_seconds() if len(shown) else shown.total_ms
    end = start + shown.total_ms.fillna(0) / 1e3
    first = (start + shown.ttft_ms / 1e3).fillna(end)
    place, width = shown.index.to_numpy() + 1, float(np.clip(130 / max(len(shown), 1), 0.4, 9))
    warmup = shown.phase == "warmup"
    groups = [(short(model), colour(i), (shown.model == model) & ~warmup) for i, model in enumerate(models)]
    legend = []
    for label, shade, which in [*groups, (say("warm-up", "预热"), FAINT, warmup)]:
        if which.any():
            axes.hlines(place[which], start[which], first[which], shade, lw=width, alpha=0.35)
            axes.hlines(place[which], first[which], end[which], shade, lw=width)
            legend.append((Line2D([], [], color=shade, lw=6), label))
    if not shown.ok.all():
        (crosses,) = axes.plot(end[~shown.ok], place[~shown.ok], "x", color=ALARM, ms=6, mew=1.5, clip_on=False)
        legend.append((crosses, say("failed", "失败")))
    if legend:
        axes.legend(*zip(*legend, strict=True), loc="upper left", bbox_to_anchor=(1, 1))
    some = len(shown) < len(ordered)
    part = (
        say(f" ({len(shown):,} of {len(ordered):,})", f"（{len(ordered):,} 次中的 {len(shown):,} 次）") if some else ""
    )
    axes.set_title(say("Timeline of the calls", "调用时间线") + part)
    axes.set(xlabel=say("Seconds since the first call", "距第一次调用的秒数"), ylabel=say("Call", "调用序号"))
    axes.set(xlim=(0, None), ylim=(len(ordered) + 0.7, 0.3))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(visible=False, axis="y")
