"""The fidelity suite's figures."""

from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from metax_bench.errors import SettingsError
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.language import Language
from metax_bench.report.canvas import COLOURS, FAINT, short
from metax_bench.suites.fidelity.ladder import LADDER, figure
from metax_bench.suites.fidelity.prompts import group_name

MOST_GROUPS = 8


class _Mark(NamedTuple):
    label: str
    value: float
    ci: tuple[float, float] | None = None
    colour: str = FAINT


def _marks(*labelled: tuple[str, Measurement | None], colour: str = COLOURS[0]) -> list[_Mark]:
    return [_Mark(short(label), m.value, m.ci, colour) for label, m in labelled if m and m.value is not None]


def _tolerance(summary: Summary, model: str) -> tuple[float, bool]:
    """And whether it is for the text alone."""
    found = summary.find("fidelity.tolerance", model)
    if not found or found.value is None:
        raise SettingsError(f"{model} was not compared with a reference in this run.")
    return found.value, found.unit == "share"


def _plot(axes: Axes, marks: list[_Mark], tolerance: float, from_text: bool, say: Language) -> None:
    """On a logarithmic axis, whose left end stands for everything down to 0."""
    least, written = (1e-4, lambda x: f"{figure(x * 100)}%") if from_text else (1e-7, figure)
    most = 4 * max(tolerance, 10 * least, *(mark.ci[1] if mark.ci else mark.value for mark in marks))
    axes.axvspan(least / 2, max(tolerance, least), color=COLOURS[2], alpha=0.12, linewidth=0)
    axes.axvline(max(tolerance, least), color=COLOURS[2], linewidth=1)
    for place, (_, value, ci, colour) in enumerate(marks):
        ends = [max(end, least) for end in ci or (value, value)]
        axes.plot(ends, [place, place], color=colour, linewidth=2)
        axes.plot(max(value, least), place, "o" if colour == FAINT else "D", color=colour)
        axes.annotate(
            written(value), (max(value, least), place), (0, 5), textcoords="offset points", ha="center", size=9
        )
    axes.set(xscale="log", xlim=(least / 2, most), ylim=(len(marks) - 0.5, -0.8))
    axes.set_yticks(range(len(marks)), [mark.label for mark in marks])
    axes.xaxis.set_minor_locator(NullLocator())

    def tick(x: float, _: int) -> str:
        return ("≤" if x < 2 * least else "") + written(x)

    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    name = (
        say("Replies part, per token", "每 token 分歧率")
        if from_text
        else say("KL divergence (nats)", "KL 散度（nat）")
    )
    axes.set_xlabel(name + say("; the tolerance is ", "；容差为 ") + written(tolerance))


def plot_ladder(axes: Axes, summary: Summary, model: str, say: Language) -> None:
    """A model's distance from the reference, among the known changes and the reference's own noise."""
    tolerance, from_text = _tolerance(summary, model)
    noise = say("the reference, asked again", "基准（再问一次）"), summary.find("fidelity.noise", model)
    marks = [
        *_marks(noise, colour=COLOURS[4]),
        *_marks((model, summary.find("fidelity.parting_rate" if from_text else "fidelity.kl", model))),
        *(_Mark(say(*rung.name), rung.distance(from_text)) for rung in LADDER),
    ]
    _plot(axes, sorted(marks, key=lambda mark: mark.value), tolerance, from_text, say)


def plot_groups(axes: Axes, summary: Summary, model: str, say: Language) -> None:
    """A model's distance from the reference for each kind of prompt, the furthest first."""
    groups = (m for m in summary.measurements if (m.name, m.qualified_model) == ("fidelity.distance_by_group", model))
    marks = sorted(_marks(*((group_name(m.group or "", say), m) for m in groups)), key=lambda mark: -mark.value)
    _plot(axes, marks[:MOST_GROUPS], *_tolerance(summary, model), say)
    axes.set_title(short(model, 80))
