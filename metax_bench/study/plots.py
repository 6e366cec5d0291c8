"""A study's figures. Each `plot_` function draws on the axes that it is given."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import PercentFormatter

from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.canvas import ALARM, INK, canvas, colour, short
from metax_bench.study.evaluate import sizings_of
from metax_bench.study.members import finished_runs
from metax_bench.study.sizing import Sizing
from metax_bench.text import number

MOST_COLUMNS = 3
Names = Mapping[str, str]


def _per_card(sizing: Sizing) -> list[float]:
    return [(point.tokens_per_s or math.nan) / (sizing.hardware.cards or 1) for point in sizing.points]


def _throughput_label(sizings: Sequence[Sizing], say: Language) -> str:
    if all(sizing.hardware.cards for sizing in sizings):
        return say("Tokens a second a card", "单卡每秒 token 数")
    return say("Tokens a second (a card, if declared)", "每秒 token 数（已声明卡数的按单卡计）")


def plot_frontier(ax: Axes, sizings: Sequence[Sizing], names: Names, say: Language = Language.EN) -> None:
    """Tokens a second a card against tokens a second a user, a curve for each target, of one shape."""
    for sizing in sizings:
        ink, speeds = colour(list(names).index(sizing.model)), [p.user_tokens_per_s or math.nan for p in sizing.points]
        ax.plot(speeds, _per_card(sizing), color=ink, linewidth=2, label=short(names[sizing.model]))
        for point, x, y in zip(sizing.points, speeds, _per_card(sizing), strict=True):
            ax.plot(x, y, "o", color=ink, markersize=7, markerfacecolor="white" if point.met is False else ink)
            ax.annotate(number(point.load), (x, y), (5, 5), textcoords="offset points", color=ink, fontsize=8)
    ax.set(xlabel=say("Tokens a second a user", "单用户每秒 token 数"), ylabel=_throughput_label(sizings, say))
    ax.update_datalim([(0, 0)])
    ax.margins(0.12)
    ax.set(xlim=(0, None), ylim=(0, None))


def plot_matrix(ax: Axes, sizings: Sequence[Sizing], scale: LogNorm | None = None, say: Language = Language.EN) -> None:
    """One target's shapes against its loads, with the edge of the limits."""
    loads = sorted({point.load for sizing in sizings for point in sizing.points})
    grid = np.full((len(sizings), len(loads)), np.nan)
    for row, sizing in enumerate(sizings):
        grid[row, [loads.index(point.load) for point in sizing.points]] = _per_card(sizing)
    image = ax.imshow(grid, cmap="Blues", norm=scale or LogNorm(), aspect="auto")
    for (row, column), value in np.ndenumerate(grid):
        if not math.isnan(value):
            ink = "white" if np.asarray(image.norm(value)) > 0.6 else INK
            ax.text(column, row, number(value), ha="center", va="center", color=ink, fontsize=min(9, 60 / len(loads)))
    if any(sizing.points[0].limits for sizing in sizings):
        edges = [loads.index(sizing.missed.load) - 0.5 if sizing.missed else math.nan for sizing in sizings]
        heights = [row + side for row in range(len(sizings)) for side in (-0.5, 0.5)]
        ax.plot(np.repeat(edges, 2), heights, color=ALARM, linewidth=3, clip_on=False, solid_capstyle="butt")
    ax.set_xticks(range(len(loads)), map(number, loads))
    ax.set_yticks(range(len(sizings)), [short(sizing.points[0].shape, 20) for sizing in sizings])
    kinds = {"users": say("Users", "用户数"), "rate": say("Calls a second", "每秒调用数")}
    ax.set(
        xlabel=kinds.get(sizings[0].points[0].kind, say("Load", "负载")), ylabel=say("Tokens in/out", "输入/输出 token")
    )
    ax.grid(False)


def _costs(summary: Summary, benchmark: str, models: Sequence[str], say: Language) -> tuple[str, dict[str, float]]:
    """The first kind of cost that all the models have in one currency, and its label."""
    cases = (each.group for each in summary.measurements if each.name == "study.max_load")
    kinds = [
        *(
            ("study.cost_per_million_tokens", case, say(f"A million tokens, {case}", f"每百万 token，{case}"))
            for case in cases
        ),
        ("cost.per_call", benchmark, say("A call, at list price", "每次调用的标价")),
    ]
    for name, group, label in kinds:
        found = [each for model in models if (each := summary.find(name, model, group)) and each.value is not None]
        if len(found) == len(models) and len({each.unit for each in found}) == 1:
            return f"{label} ({found[0].unit})", {each.qualified_model or "": each.value or 0 for each in found}
    return "", {}


def plot_accuracy(ax: Axes, summary: Summary, benchmark: str, names: Names, say: Language = Language.EN) -> None:
    """Each target's score against its cost, or side by side where some cost is unknown."""
    scores = [each for each in summary.measurements if (each.name, each.group) == ("study.score", benchmark)]
    scores = [score for score in scores if score.qualified_model in names]
    label, costs = _costs(summary, benchmark, [score.qualified_model or "" for score in scores], say)
    for place, score in enumerate(scores):
        model = score.qualified_model or ""
        x, ink = costs.get(model, place), colour(list(names).index(model))
        ax.plot([x, x], score.ci or (math.nan, math.nan), color=ink, linewidth=2)
        ax.plot(
            x, math.nan if score.value is None else score.value, "o", color=ink, markersize=9, label=short(names[model])
        )
    ax.set(
        xlabel=label or say("No common cost is known", "没有可比的成本"),
        ylabel=say("Score", "得分"),
        ylim=(-0.03, 1.03),
    )
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.margins(x=0.15)
    if costs:
        ax.update_datalim([(0, 0)])
        ax.autoscale(axis="x")
        ax.set_xlim(left=0)
    else:
        ax.set_xticks([])


def draw_study(folder: RunFolder, summary: Summary, names: Names, figures: Path) -> None:
    sizings = sizings_of(folder.plan, finished_runs(folder))
    sizings = [
        sizing for sizing in sizings if sizing.model in names and any(point.tokens_per_s for point in sizing.points)
    ]
    cases, models = (list(dict.fromkeys(getattr(sizing, key) for sizing in sizings)) for key in ("case", "model"))
    benchmarks = list(dict.fromkeys(each.group or "" for each in summary.measurements if each.name == "study.score"))
    values = [value for sizing in sizings for value in _per_card(sizing) if value > 0]
    panels = {"frontier": cases, "matrix": models, "accuracy": benchmarks}
    for name, titles in ((name, titles) for name, titles in panels.items() if titles):
        columns = 2 if len(titles) == 4 else min(len(titles), 2 if name == "matrix" else MOST_COLUMNS)
        rows = math.ceil(len(titles) / columns)
        height = max(4.4, 3.2 * rows) if name != "matrix" else rows * (1.4 + 0.5 * len(cases))
        with canvas(figures / f"{name}.png", summary, columns, rows, height, share_y=False) as sheet:
            for ax, title in zip(sheet.axes, titles, strict=False):
                if name == "frontier":
                    plot_frontier(ax, [sizing for sizing in sizings if sizing.case == title], names, sheet.say)
                elif name == "matrix":
                    own = [sizing for sizing in sizings if sizing.model == title]
                    plot_matrix(ax, own, LogNorm(min(values) / 1.3, max(values)), sheet.say)
                else:
                    plot_accuracy(ax, summary, title, names, sheet.say)
                own_name = short(names.get(title, title))
                about = {
                    "frontier": f"{sheet.say('Tokens in/out', '输入/输出 token')} {own_name}",
                    "matrix": f"{own_name}: {_throughput_label(sizings, sheet.say).lower()}",
                }
                ax.set_title(about.get(name, own_name))
            for spare in sheet.axes[len(titles) :]:
                spare.set_visible(False)
            entries = {
                label: line for ax in sheet.axes for line, label in zip(*ax.get_legend_handles_labels(), strict=True)
            }
            if entries:
                sheet.figure.legend(entries.values(), entries, loc="outside lower center", ncols=4)
