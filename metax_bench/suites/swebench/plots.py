"""Drawings of a SWE-bench run, each on one Axes."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.report.canvas import INK, colour, short
from metax_bench.suites.swebench.names import OUTCOMES, RESOLVED, UNSCORED
from metax_bench.suites.swebench.wording import OUTCOME_NAMES
from metax_bench.text import number

_SHADES = ("#56B4E9", "#d1d5db", "#6b7280", "#CC79A7", "#F0E442", "#E69F00", "#D55E00", "#8c6d4f", "#444444", "#ece7dc")


def plot_outcomes(axes: Axes, summary: Summary, models: list[str], say: Language = Language.EN) -> None:
    """A row for each model: its scored instances by outcome, above the share resolved and its interval."""
    shades, seen = dict(zip(OUTCOMES, _SHADES, strict=True)), set()
    for row, model in enumerate(models):
        if not ((score := summary.find(RESOLVED, model)) and score.value is not None and score.ci):
            continue
        left = 0.0
        for outcome, shade in shades.items():
            if (count := summary.find(f"swebench.instances.{outcome}", model)) and count.value:
                axes.barh(row - 0.17, count.value / score.n, 0.26, left, color=shade)
                left += count.value / score.n
                seen.add(outcome)
        where = score.value, row + 0.08
        axes.plot(score.ci, [where[1]] * 2, color=INK, lw=1.4)
        axes.plot(*where, "D", color=INK, ms=4.5)
        axes.annotate(number(score.value, "share"), where, (0, -6), textcoords="offset points", ha="center", va="top")
    if keys := [Patch(color=shades[each], label=say(*OUTCOME_NAMES[each])) for each in OUTCOMES if each in seen]:
        axes.figure.legend(handles=keys, loc="outside lower left", ncols=min(len(keys), 5), handlelength=1)
    axes.set(title=say("Outcomes", "结果"), xlim=(-0.05, 1.05), ylim=(len(models) - 0.45, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_yticks(range(len(models)), [short(model) for model in models])
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")


def plot_steps(axes: Axes, instances: pd.DataFrame, models: list[str], say: Language = Language.EN) -> None:
    """The share of instances that were resolved within so many calls."""
    scored = instances[instances.status != UNSCORED]
    end, lines = max([1, *scored.calls]) * 1.05, []
    for place, model in enumerate(models):
        own = scored[scored.model == model]
        calls = sorted(own.calls[own.status == "resolved"])
        shares = [count / max(len(own), 1) for count in range(len(calls) + 1)]
        lines += axes.step([0, *calls, end], [*shares, shares[-1]], where="post", color=colour(place))
    axes.legend(lines, [short(model) for model in models], loc="upper left")
    axes.set(title=say("Resolved within so many calls", "在给定调用次数内的解决率"), xlim=(0, end), ylim=(-0.02, 1.02))
    axes.set_xlabel(say("Calls of an instance", "每个实例的调用次数"))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
