"""Drawings of a capacity run. `curves` maps each model to its `load_curve`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from metax_bench.language import Language
from metax_bench.report.canvas import ALARM, FAINT, INK, colour, short
from metax_bench.report.layout import metric_name
from metax_bench.report.plots import MOST_MARKS
from metax_bench.suites.capacity.evaluate import knee
from metax_bench.suites.capacity.levels import MeasuredLevel
from metax_bench.suites.capacity.slos import JUDGED, parse_slos
from metax_bench.suites.capacity.tables import load_name
from metax_bench.suites.capacity.windows import Window

Curves = Mapping[str, pd.DataFrame]

TIMELINE_STEPS = 240
TICKS_APART = 0.12  # of the axis
LOG_BEYOND = 8  # times the lowest load


def _each(curves: Curves) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """The label, curve and colour of each model that has one."""
    return ((short(model), curve, colour(i)) for i, (model, curve) in enumerate(curves.items()) if len(curve))


def _against_load(axes: Axes, curves: Curves, say: Language) -> None:
    loads = sorted({float(load) for curve in curves.values() for load in curve.index})
    if loads:
        axes.set_xlabel(load_name(str(next(_each(curves))[1].index.name), say))
        if loads[-1] > LOG_BEYOND * loads[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        places, ticks = axes.xaxis.get_transform().transform(np.array(loads)), [0]
        for index, place in enumerate(places):
            if place - places[ticks[-1]] > TICKS_APART * (places[-1] - places[0]):
                ticks.append(index)
        axes.set_xticks([loads[index] for index in ticks])
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    _from_zero(axes)


def _from_zero(axes: Axes) -> None:
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend()


def _mark_knee(axes: Axes, curve: pd.DataFrame, x: "pd.Series[float]", y: "pd.Series[float]", label: str = "") -> None:
    if load := knee(curve):
        point = x.loc[load], y.loc[load]
        axes.plot(*point, "o", ms=13, mfc="none", color=INK)
        axes.annotate(label, point, (-9, 7), textcoords="offset points", ha="right")


def plot_frontier(axes: Axes, curves: Curves, say: Language = Language.EN) -> None:
    """The trade that load makes: more tokens in all, fewer for each user. Levels that missed the limits are hollow."""
    for label, curve, shade in _each(curves):
        x, y = curve["decode_tokens_per_s.p50"], curve.output_tokens_per_s
        axes.plot(x, y, "o-", color=shade, label=label)
        if "limits_met" in curve and (missed := curve.limits_met == 0).any():
            axes.plot(x[missed], y[missed], "o", color=shade, mfc="white", label=say("missed the limits", "未达标"))
        _mark_knee(axes, curve, x, y)
        last = np.array([np.inf, np.inf])
        for load, point in zip(curve.index, np.column_stack([x, y]), strict=True):
            if (abs(point - last) > [0.03 * x.max(), 0.06 * y.max()]).any():  # a search's last levels crowd together
                axes.annotate(f"{load:g}", point, (7, 7), textcoords="offset points", color=FAINT)
                last = point
    axes.set_title(say("Output tokens a second, all users together", "全部用户每秒输出的 token 总数"))
    axes.set_xlabel(
        say("Tokens a second for one user (median decode speed)", "单个用户每秒的 token 数（解码速度中位数）")
    )
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    _from_zero(axes)
    _legend(axes)


def plot_latency_against_load(
    axes: Axes, curves: Curves, metric: str, limits: Iterable[str], say: Language = Language.EN
) -> None:
    """A metric as the limits judge it, with the knee and any limit on it."""
    for label, curve, shade in _each(curves):
        p50, p95 = (curve[f"{JUDGED[metric]}.{part}"] for part in ("p50", "p95"))
        axes.plot(p95, "o-", ms=4, color=shade, label=label)
        axes.plot(p50, "o--", ms=2, color=shade, lw=1)
        _mark_knee(axes, curve, curve.index.to_series(), p95, say("knee", "拐点"))
    for limit in parse_slos(limits):
        if limit.metric == metric:
            axes.axhline(limit.most_ms, color=ALARM, lw=1)
            text, where = f"P{100 * limit.share:g} ≤ {limit.most_ms:,g}", axes.get_yaxis_transform()
            axes.text(0.02, limit.most_ms, text, transform=where, va="bottom", color=ALARM, fontsize=9)
    axes.set_title(metric_name(metric, say))
    _against_load(axes, curves, say)
    if len(curves) > 1 and metric == "total_ms":
        _legend(axes)


def plot_goodput(axes: Axes, curves: Curves, say: Language = Language.EN) -> None:
    for label, curve, shade in _each(curves):
        every, good = curve.output_tokens_per_s, curve.good_tokens_per_s
        axes.plot(every, "o--", ms=3, lw=1, color=shade, label=label + say(": throughput", "：吞吐量"))
        axes.plot(good, "o-", color=shade, label=label + say(": goodput", "：有效吞吐量"))
        axes.fill_between(curve.index, good, every, color=shade, alpha=0.12, lw=0)
    axes.set_title(say("Output tokens a second", "每秒输出的 token 数"))
    _against_load(axes, curves, say)
    _legend(axes)


def plot_load_timeline(
    panels: Sequence[Axes], levels: list[MeasuredLevel], models: list[str], say: Language = Language.EN
) -> None:
    """On three Axes: the calls in flight, the tokens written, and each call's wait for its first token."""
    flying, written, waits = panels
    levels, origin = [level for level in levels if len(level.calls)], 0.0
    lengths = [max(level.calls.end_s.max() - level.calls.due_s.min(), 1e-3) for level in levels]
    total = sum(lengths)
    for level, length in zip(levels, lengths, strict=True):
        shade, began = colour(models.index(level.model)), level.calls.due_s.min()
        shift = origin - began  # levels stand side by side, without the pauses between them
        edges = np.linspace(began, began + length, 2 + int(TIMELINE_STEPS * length / total))
        steps = [Window(*pair) for pair in pairwise(edges)]
        flying.stairs([level.in_flight(step) for step in steps], edges + shift, color=shade, lw=1.3)
        ok = level.calls[level.calls.ok]
        tokens = [step.per_second(ok.output_tokens.to_numpy(), step.shares(ok.first_s, ok.last_s)) for step in steps]
        written.stairs(tokens, edges + shift, color=shade, lw=0.8, alpha=0.7)
        shown = level.calls.iloc[:: 1 + len(level.calls) * len(levels) // MOST_MARKS // 2]
        served, failed = shown[shown.ok], shown[~shown.ok]
        waits.scatter(served.due_s + shift, served.scheduled_ttft_ms, 6, shade, alpha=0.5, lw=0)
        if len(failed):
            where = waits.get_xaxis_transform()
            waits.plot(failed.due_s + shift, [0.97] * len(failed), "x", color=ALARM, ms=4, transform=where)
        if window := level.window:
            written.plot(np.add(window[:2], shift), [level.per_second("output_tokens")] * 2, color=INK, lw=1.6)
            for axes in panels:
                axes.axvspan(window.opens + shift, window.closes + shift, color=shade, alpha=0.1, lw=0)
        if length > total / 50:
            where = flying.get_xaxis_transform()
            flying.text(
                origin + length / 2, 0.98, f"{level.load:g}", transform=where, ha="center", va="top", color=FAINT
            )
        origin += length + total / 100
    flying.set_title(say("Calls in flight, under each level's load", "在途调用数（上方为各档的负载）"))
    written.set_title(say("Output tokens a second", "每秒输出的 token 数"))
    waits.set_title(
        say("Time to first token from the schedule (ms); × failed", "首 token 时延，自计划时刻起（ms）；× 为失败")
    )
    waits.set_xlabel(say("Seconds, level after level", "秒（各档依次排列）"))
    flying.set_ymargin(0.15)
    for axes in panels:
        axes.set_xlim(0, origin or 1)
        _from_zero(axes)
