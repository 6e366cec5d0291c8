"""A figure in the house style: colour-blind safe, marked if simulated, and never with a missing glyph."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from metax_bench.language import Language
from metax_bench.text import printable

# Okabe and Ito's palette, without its yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444")
INK, FAINT, ALARM = "#1f2933", "#6b7280", "#B3261E"
CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Hiragino Sans GB",
    "SimHei",
    "Noto Sans CJK JP",
)
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.parse_math": False,  # a model's name may hold dollar signs
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9ca3af",
    "axes.labelcolor": INK,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e7eb",
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "ytick.labelcolor": INK,
    "xtick.labelcolor": INK,
    "legend.frameon": False,
}


class Subject(Protocol):
    """What a figure needs to know of its data. A Summary will do."""

    @property
    def language(self) -> Language: ...
    @property
    def attribution(self) -> str: ...


@dataclasses.dataclass
class Sheet:
    """`say` is the figure's language: English where no Chinese font is installed."""

    figure: Figure
    axes: list[Axes]
    say: Language


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def short(name: str, width: int = 36) -> str:
    """A name that fits beside an axis."""
    name = " ".join(name.split())
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-width // 2 :]}"


@cache
def chinese_font() -> str | None:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return next((name for name in CHINESE_FONTS if name in installed), None)


def _spell_out_missing_glyphs(figure: Figure, families: list[str]) -> None:
    fonts = [font_manager.get_font(font_manager.findfont(font_manager.FontProperties([name]))) for name in families]

    def drawable(text: str) -> str:
        return "".join(
            letter if letter == "\n" or any(font.get_char_index(ord(letter)) for font in fonts) else ascii(letter)[1:-1]
            for letter in printable(text)
        )

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if labels != (safe := [drawable(label) for label in labels]):
            axis.set_ticks(axis.get_ticklocs(), safe)
    for text in figure.findobj(Text):
        text.set_text(drawable(text.get_text()))


@contextlib.contextmanager
def canvas(
    path: Path, subject: Subject, columns: int = 1, rows: int = 1, height: float = 4.0, share_y: bool = True
) -> Iterator[Sheet]:
    """Axes to draw on. When the block ends, the figure is saved as a PNG."""
    font = chinese_font()
    say, families = subject.language if font else Language.EN, ["DejaVu Sans", *filter(None, [font])]
    with mpl.rc_context({**STYLE, "font.family": families}):
        figure = Figure(figsize=(10, height), layout="constrained", facecolor="white")
        grid = figure.subplots(rows, columns, sharey=share_y, squeeze=False)
        yield Sheet(figure, list(grid.flat), say)
        if subject.attribution == "simulated":
            mark = say("SIMULATED: not a real model or GPU", "模拟数据：并非真实的模型或 GPU")
            figure.suptitle(mark, x=0.995, ha="right", color=ALARM, fontsize=9)
        _spell_out_missing_glyphs(figure, families)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=160, metadata={"Software": "metax-bench"})
