"""A notebook's figures: they are marked if simulated, and they remember which evidence they show."""

import contextlib
import io
import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib as mpl
from matplotlib.figure import Figure

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.report.canvas import ALARM, STYLE, Subject, families, save, simulated_notice

_MARK = "metax-bench-mark"
_drawn_from: WeakKeyDictionary[Figure, object] = WeakKeyDictionary()
_latest: list[Subject] = []


def use_house_style() -> None:
    """Formulas stay on, as in any notebook."""
    style = {name: value for name, value in STYLE.items() if name != "text.parse_math"}
    layout: dict[Any, Any] = {
        "figure.figsize": (10, 4),
        "figure.constrained_layout.use": True,
        "font.family": families(),
    }
    hooks = list(dict.fromkeys([*mpl.rcParams["figure.hooks"], f"{__name__}:_mark_new"]))
    mpl.rcParams.update(style | layout)
    mpl.rcParams["figure.hooks"] = hooks


def follow(subject: Subject) -> None:
    """Take each figure that pyplot makes from now on to show this subject."""
    _latest[:] = [subject]


def _mark_new(figure: Figure) -> None:
    for subject in _latest:
        with contextlib.suppress(MetaXError):  # nothing has been measured yet
            mark(figure, subject)


def _identity(subject: Subject) -> object:
    """A run and a calibration know their own. A comparison is known by its runs."""
    runs = getattr(subject, "runs", ())
    return getattr(subject, "identity", None) or [(run.run_id, run.status, run.models) for run in runs]


def mark(figure: Figure, subject: Subject) -> None:
    """Say which run or comparison a figure shows. It is then published only with that, and marked if it is simulated.

    A figure from `plt.subplots` is marked as the latest held run's by itself.
    """
    _drawn_from[figure] = _identity(subject)
    for earlier in [legend for legend in figure.legends if legend.get_gid() == _MARK]:
        earlier.remove()
    if notice := simulated_notice(subject):
        # A legend gets room of its own, and leaves the title to the author.
        legend = figure.legend(
            [], [], title=notice, title_fontsize=9, loc="outside upper right", borderpad=0, frameon=False
        )
        legend.set_gid(_MARK)
        legend.get_title().set_color(ALARM)


def pictures(figures: Mapping[str, Figure | None] | None, subject: Subject) -> dict[str, bytes]:
    """The PNGs to publish, by name. A figure of other evidence is refused."""
    drawn = {}
    for name, figure in (figures or {}).items():
        if figure is None:
            continue
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w .-]{0,60}", name) and isinstance(figure, Figure)):
            raise SettingsError(
                f"figures[{name!r}] needs a name of letters, digits and spaces, and a matplotlib Figure."
            )
        if _drawn_from.get(figure, _identity(subject)) != _identity(subject):
            raise SettingsError(
                f"The figure {name!r} was drawn from other evidence than is being published. Run its cell again. "
                "If it does show this evidence, say so with mb.mark(figure, run)."
            )
        mark(figure, subject)
        save(figure, file := io.BytesIO())
        drawn[name] = file.getvalue()
    return drawn
