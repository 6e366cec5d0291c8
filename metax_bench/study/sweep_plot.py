"""A sweep's figure: every combination, from the best down."""

from pathlib import Path

from matplotlib.axes import Axes

from metax_bench.report.canvas import ALARM, FAINT, INK, canvas, colour, short
from metax_bench.study.page import StudyPage
from metax_bench.study.sweep_page import SweepPage
from metax_bench.text import number

MOST_BARS = 32
GREY = "#c3c8d0"


def plot_sweep(ax: Axes, sweep: SweepPage, case: str) -> None:
    """The throughput of each combination at the highest load within the limits, under one shape."""
    say, models = sweep.page.say, sweep.models[:MOST_BARS]
    overloaded = {flag.params["model"] for flag in sweep.page.overloads}
    for place, model in enumerate(models):
        tokens, ranked = sweep.value(sweep.throughput, model, case), sweep.value("rank", model, case)
        first = model == sweep.best if sweep.best else ranked == 1
        ink = colour(0) if first else colour(4) if sweep.value("within_noise", model) else GREY
        ax.barh(place, tokens or 0, 0.7, color=ink if ranked or first else "white", edgecolor=ink)
        load = number(sweep.value("max_load", model, case))
        words = [say(f"{number(tokens)} at a load of {load}", f"{number(tokens)}，负载 {load}")] if tokens else []
        if words and (cards := sweep.value("cards_needed", model, case)):  # which outranks the bar's length
            words[0] += say(f", cards needed: {number(cards)}", f"，需 {number(cards)} 张卡")
        words += [sweep.result(model)] if ink != GREY or not ranked or model in overloaded else []
        tone = ALARM if sweep.failure(model) else INK if ranked or first else FAINT
        text = say("; ", "；").join(words)
        ax.annotate(
            text, (tokens or 0, place), (5, 0), textcoords="offset points", va="center", color=tone, fontsize=8.5
        )
    labels = [short(sweep.spelt(model), 44) for model in models]
    labels = labels if len(set(labels)) == len(labels) else [short(sweep.page.names[model], 48) for model in models]
    ax.set_yticks(range(len(models)), labels)
    by_card = sweep.throughput != "tokens_per_s"
    ax.set(
        xlabel=say(
            "Tokens a second" + (" a card" if by_card else "") + ", within the limits",
            "达标时的" + ("单卡" if by_card else "") + "每秒 token 数",
        ),
        ylim=(len(models) - 0.4, -0.6),
        xlim=(0, (max(sweep.value(sweep.throughput, model, case) or 0 for model in models) or 1) * 2),
    )
    ax.grid(False, axis="y")
    shown = say(f", the first {MOST_BARS}", f"，前 {MOST_BARS} 个") if len(sweep.models) > MOST_BARS else ""
    ax.set_title(f"{short(sweep.name or '')}, {short(case)}{shown}")


def panels(page: StudyPage) -> list[tuple[SweepPage, str]]:
    return [(sweep, case) for sweep in page.sweeps if sweep.name for case in sweep.cases]


def height_of(page: StudyPage) -> float:
    """In inches, of one panel above another."""
    return sum(1.1 + 0.28 * min(len(sweep.models), MOST_BARS) for sweep, _ in panels(page))


def draw_sweeps(page: StudyPage, figures: Path) -> None:
    if every := panels(page):
        with canvas(figures / "sweep.png", page.summary, 1, len(every), height_of(page), share_y=False) as sheet:
            for ax, (sweep, case) in zip(sheet.axes, panels(page.in_language(sheet.say)), strict=True):
                plot_sweep(ax, sweep, case)
