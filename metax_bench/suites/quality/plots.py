"""Drawings of scores, each on one Axes. Models have the rows that `plot_distribution` gives them."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.canvas import ALARM, FAINT, INK, colour, short
from metax_bench.suites.quality.report import group_scores, headline, status_names
from metax_bench.text import number

SHADES = {"correct": "#56B4E9", "wrong": "#d1d5db", "unparsed": "#F0E442", "truncated": "#E69F00", "failed": ALARM}
MOST_GROUPS = 80


def _rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [short(name) for name in names])
    axes.set_ylim(len(names) - 0.45, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")


def _shares(axes: Axes) -> None:
    axes.set_xlim(-0.02, 1.02)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _estimate(axes: Axes, score: Measurement, height: float, shade: str) -> None:
    axes.plot(score.ci or [], [height] * len(score.ci or []), color=shade, lw=1.4)
    axes.plot([score.value or 0], [height], "D", color=shade, ms=4.5)


def plot_outcomes(axes: Axes, summary: Summary, models: list[str], say: Language = Language.EN) -> None:
    """A row for each model: its replies by outcome, above its score and that score's interval."""
    suite, names, seen = summary.provenance.suite, status_names(say), set()
    for row, model in enumerate(models):
        left = 0.0
        for status, shade in SHADES.items():
            if (count := summary.find(f"{suite}.{status}", model)) and count.value:
                axes.barh(row - 0.17, count.value / count.n, 0.26, left, color=shade)
                left += count.value / count.n
                seen.add(status)
        if score := summary.find(headline(suite), model):
            _estimate(axes, score, row + 0.08, INK)
            where = score.value or 0, row + 0.08
            side = "left" if where[0] < 0.08 else "right" if where[0] > 0.92 else "center"
            axes.annotate(number(score.value, "share"), where, (0, -6), textcoords="offset points", ha=side, va="top")
    if keys := [Patch(color=shade, label=names[status]) for status, shade in SHADES.items() if status in seen]:
        axes.figure.legend(handles=keys, loc="outside lower left", ncols=len(keys), handlelength=1)
    title = headline(suite).removeprefix(f"{suite}.")
    axes.set_title(say("Accuracy", "准确率") if title == "accuracy" else title)
    _shares(axes)
    _rows(axes, models)


def plot_cost(axes: Axes, summary: Summary, models: list[str], say: Language = Language.EN) -> None:
    """The list price of a thousand calls. Bars are drawn only where all prices are in one currency."""
    costs = [summary.find("cost.per_call", model) for model in models]
    comparable = len({cost.unit for cost in costs if cost}) == 1
    for row, cost in enumerate(costs):
        if cost and cost.value is not None:
            amount = 1000 * cost.value
            axes.barh(row - 0.17, (amount if comparable else 0), 0.26, color=colour(row))
            text, shade = f"{number(amount)} {cost.unit}", INK
        else:
            text, shade = say("unknown", "未知"), FAINT
        axes.text(0.02, row + 0.16, text, transform=axes.get_yaxis_transform(), va="center", color=shade)
    axes.set_title(say("Cost of 1,000 calls", "每千次调用的费用"))
    axes.set_xlim(0, None)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if not comparable:
        axes.set_xticks([])
    _rows(axes, models)


def plot_groups(axes: Axes, summary: Summary, models: list[str], say: Language = Language.EN) -> None:
    """Each model's score and interval in each group, from the best group to the worst."""
    scores = group_scores(summary)
    ranked = sorted(scores, key=lambda group: -sum(m.value or 0 for m in scores[group].values()) / len(scores[group]))
    shown, keys = ranked[-MOST_GROUPS:], []
    for place, model in enumerate(models):
        offset = 0.7 * ((place + 0.5) / len(models) - 0.5)
        for row, group in enumerate(shown):
            if score := scores[group].get(model):
                _estimate(axes, score, row + offset, colour(place))
        keys.append(Patch(color=colour(place)))
    axes.legend(keys, [short(model) for model in models], loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    part = say(f" (the lowest {len(shown)})", f"（最低的 {len(shown)} 个）") if len(shown) < len(ranked) else ""
    axes.set_title(say("Accuracy by subject", "各科目的准确率") + part)
    _shares(axes)
    _rows(axes, shown)


def groups_height(summary: Summary, models: list[str]) -> float:
    """The inches that `plot_groups` needs; 0 if the run has no groups."""
    groups = min(len(group_scores(summary)), MOST_GROUPS)
    return groups and 1.4 + groups * (0.14 + 0.06 * len(models))
