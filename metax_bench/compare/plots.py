"""A drawing of a comparison's differences."""

from matplotlib.axes import Axes

from metax_bench.compare.report import change_text
from metax_bench.compare.verdicts import Difference
from metax_bench.language import Language
from metax_bench.report.canvas import FAINT, INK, colour, short


def plot_differences(axes: Axes, differences: list[Difference], say: Language = Language.EN) -> None:
    """A row for each difference, as a dot on its interval; grey where none was detected. Give it those of one scale."""
    shown = [(difference, difference.change) for difference in differences if difference.change is not None]
    several_models = len({difference.models for difference, _ in shown}) > 1
    labels = []
    for row, (difference, change) in enumerate(shown):
        shade, (low, high) = colour(0) if difference.detected else FAINT, difference.ci or (change, change)
        axes.plot([low, high], [row, row], color=shade, lw=2)
        axes.plot(change, row, "o", color=shade, mfc=shade if difference.detected else "white", ms=7)
        text = change_text(difference, change, say)
        axes.annotate(text, (high, row), (8, 0), textcoords="offset points", va="center", color=shade)
        models = " → ".join(dict.fromkeys(short(model, 24) for model in difference.models)) if several_models else ""
        names = (difference.run, models, short(difference.group or ""), difference.label)
        labels.append(" · ".join(filter(None, names)))
    axes.axvline(0, color=INK, lw=1)
    axes.set_yticks(range(len(shown)), labels)
    axes.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    axes.margins(x=0.12)
    if shown:
        axes.xaxis.set_major_formatter(lambda change, _: change_text(shown[0][0], round(change, 9), say))
    axes.set_title(say("Change from A, with 95% intervals", "相对于 A 的变化及 95% 区间"))
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")
