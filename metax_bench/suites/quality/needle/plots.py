"""The heat map of a needle run."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.canvas import short
from metax_bench.suites.quality.needle.report import cell_text, script_name

SHADES = LinearSegmentedColormap.from_list("found", ["#E69F00", "#f6f1dc", "#56B4E9"]).with_extremes(under="#d1d5db")
REFUSED = -1
MOST_UPRIGHT = 8  # lengths whose labels fit side by side


def plot_needles(axes: Axes, plan: Plan, summary: Summary, model: str, script: str, say: Language) -> None:
    """One model in one language: a column for each length, and a row for each depth."""
    lengths, depths = plan.settings["lengths"], plan.settings["depths"]
    shares, tilt = np.full((len(depths), len(lengths)), np.nan), 90 if len(lengths) > MOST_UPRIGHT else 0
    for (row, depth), (column, length) in product(enumerate(depths), enumerate(lengths)):
        group = f"{script}/{length}/{depth}"
        if found := summary.find("needle.found", model, group):
            shares[row, column] = REFUSED if summary.find("needle.refused", model, group) else found.value
        if len(lengths) <= 2 * MOST_UPRIGHT:
            axes.text(
                column, row, cell_text(summary, model, group, say), ha="center", va="center", size=6 if tilt else 8
            )
    columns, rows = np.arange(len(lengths) + 1) - 0.5, np.arange(len(depths) + 1) - 0.5
    axes.pcolormesh(columns, rows, shares, cmap=SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    axes.set_xticks(range(len(lengths)), [f"{length:,}" for length in lengths], rotation=tilt)
    axes.set_yticks(range(len(depths)), [f"{depth}%" for depth in depths])
    axes.set_ylim(len(depths) - 0.5, -0.5)
    axes.set_xlabel(say("Prompt (tokens)", "提示词长度（token）"))
    axes.set_ylabel(say("Depth", "深度"))
    axes.set_title(f"{short(model)}{say(', ', '，')}{script_name(script, say)}")
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
