"""Drawings of a race between CLIs, each on one Axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.canvas import colour, short
from metax_bench.report.plots import plot_distribution
from metax_bench.suites.clis.trial import API, lane_name
from metax_bench.text import number


def _lanes(plan: Plan) -> list[tuple[str, str]]:
    """The direct API comes last, so that a CLI has one row and colour whether or not the API is drawn."""
    lanes = [(model, provider) for model in plan.models for provider in plan.settings["providers"]]
    return sorted(lanes, key=lambda lane: lane[1] == API)


def plot_boundary(axes: Axes, table: pd.DataFrame, metric: str, plan: Plan, say: Language = Language.EN) -> None:
    """`total_ms` of a table of requests, or `process_ms` of a table of trials, which the direct API does not have."""
    whole = metric == "process_ms"
    names = [lane_name(plan, *lane) for lane in _lanes(plan) if not (whole and lane[1] == API)]
    rows = [lane_name(plan, *lane) for lane in zip(table.model, table.provider, strict=True)]
    plot_distribution(axes, table.assign(model=rows), metric, names or [say("no CLI", "无 CLI")], say)
    axes.set_ylim(len(_lanes(plan)) - 0.45, -0.5)
    process = say("Fresh process, end to end (ms): not model speed", "全新进程，端到端（ms）：不代表模型速度")
    axes.set_title(process if whole else say("One request (ms)", "单个请求（ms）"))


def plot_tokens(axes: Axes, plan: Plan, summary: Summary, say: Language = Language.EN) -> None:
    """A bar for each provider, of the classes that do not overlap."""
    classes = {
        "plain_input": say("plain input", "普通输入"),
        "cache_read": say("observed cache read", "观测到的缓存读取"),
        "cache_write": say("cache write", "缓存写入"),
        "output": say("output, with reasoning", "输出（含推理）"),
    }
    lanes = _lanes(plan)
    rows, ends = np.arange(len(lanes)), np.zeros(len(lanes))
    for index, (name, label) in enumerate(classes.items()):
        found = [summary.find(f"clis.tokens.{name}", *lane) for lane in lanes]
        if any(m and m.value is not None for m in found):
            widths = np.array([(m and m.value) or 0 for m in found])
            axes.barh(rows, widths, 0.55, ends, color=colour(index), label=label)
            ends = ends + widths
    for row, end in zip(rows, ends, strict=True):
        text = number(round(end)) if end else say("unreported", "未报告")
        axes.annotate(text, (end, row), (5, 0), textcoords="offset points", va="center")
    if ends.any():
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    own = say(" (the CLIs' are self-reported)", "（CLI 的用量为其自报）") if plan.settings["sign_in"] else ""
    axes.set_title(say("Mean tokens a trial", "每次试验的平均 token 数") + own)
    axes.set_yticks(rows, [short(lane_name(plan, *lane)) for lane in lanes])
    axes.set(ylim=(len(lanes) - 0.5, -0.5), xlim=(0, 1.12 * ends.max() or 1))
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")
