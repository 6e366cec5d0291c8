"""A figure in the house style: colour-blind safe, marked if simulated, and never with a missing glyph."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any, Protocol

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterSciNotation

from metax_bench.evidence.encoding import check_unsealed
from metax_bench.language import Language
from metax_bench.text import one_line, printable, width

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
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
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


def _listed_chinese_font() -> str | None:
    listed = {font.name for font in font_manager.fontManager.ttflist}
    return next((name for name in CHINESE_FONTS if name in listed), None)


@cache
def chinese_font() -> str | None:
    if not _listed_chinese_font():  # matplotlib lists the fonts once, and so misses any that are installed later
        for file in {*font_manager.findSystemFonts()} - {font.fname for font in font_manager.fontManager.ttflist}:
            with contextlib.suppress(OSError, RuntimeError):  # not a font that it can draw with
                font_manager.fontManager.addfont(file)
    return _listed_chinese_font()


def families() -> list[str]:
    return ["DejaVu Sans", *filter(None, [chinese_font()])]


@cache
def _has_glyph(letter: str) -> bool:
    files = (font_manager.findfont(font_manager.FontProperties(family=[name])) for name in families())
    return any(font_manager.get_font(file).get_char_index(ord(letter)) for file in files)


def _drawable(text: str) -> str:
    """Text with the letters that no font has spelt out."""
    return "".join(
        letter if letter == "\n" or _has_glyph(letter) else ascii(letter)[1:-1] for letter in printable(text)
    )


def short(name: str, room: int = 36) -> str:
    """A name that fits beside an axis, or in a legend."""
    name = _drawable(one_line(name))
    if width(name) > room:
        ends = next(n for n in range(room // 2, -1, -1) if width(name[:n] + name[len(name) - n :]) < room)
        name = f"{name[:ends]}…{name[len(name) - ends :]}"
    name = name.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else name  # as it is in a notebook
    return f" {name}" if name.startswith("_") else name  # which a legend would leave out


class _PlainLogFormatter(LogFormatter):
    """The usual one writes formulas, which are off."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:,.10g}"


def _make_legible(figure: Figure) -> None:
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        for ticker in (axis.major, axis.minor):
            if isinstance(ticker.formatter, LogFormatterSciNotation) and not mpl.rcParams["text.parse_math"]:
                ticker.formatter = _PlainLogFormatter(getattr(axis.get_transform(), "base", 10))
                ticker.formatter.set_axis(axis)
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if labels != (safe := [_drawable(label) for label in labels]):
            axis.set_ticks(axis.get_ticklocs(), safe)
    for text in figure.findobj(Text):
        text.set_text(_drawable(text.get_text()))


def figure_language(say: Language) -> Language:
    return say if chinese_font() else Language.EN


def simulated_notice(subject: Subject) -> str:
    """Empty if nothing is simulated."""
    say = figure_language(subject.language)
    if subject.attribution != "simulated":
        return ""
    if some := getattr(subject, "simulated_among_real", None):
        return say("SIMULATED, and not real: ", "模拟数据，并非真实：") + ", ".join(map(short, some))
    return say("SIMULATED: not a real model or GPU", "模拟数据：并非真实的模型或 GPU")


def save(figure: Figure, file: Path | IO[bytes]) -> None:
    _make_legible(figure)
    figure.savefig(file, format="png", dpi=160, metadata={"Software": "metax-bench"})


@contextlib.contextmanager
def canvas(
    path: Path, subject: Subject, columns: int = 1, rows: int = 1, height: float = 4.0, share_y: bool = True
) -> Iterator[Sheet]:
    """Axes to draw on. When the block ends, the figure is saved as a PNG."""
    check_unsealed(path)
    with mpl.rc_context({**STYLE, "font.family": families()}):
        figure = Figure(figsize=(10, height), layout="constrained", facecolor="white")
        grid = figure.subplots(rows, columns, sharey=share_y, squeeze=False)
        yield Sheet(figure, list(grid.flat), figure_language(subject.language))
        if notice := simulated_notice(subject):
            figure.suptitle(notice, x=0.995, ha="right", color=ALARM, fontsize=9)
        path.parent.mkdir(parents=True, exist_ok=True)
        save(figure, path)
