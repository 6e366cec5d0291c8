"""Text from users, models and servers, made harmless to show, and numbers made readable."""

import math
import re
import shlex
import sys
import unicodedata

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff](?<!\r(?=\n))"
)


def printable(text: str) -> str:
    """Text with its control characters, such as terminal escapes, spelt out. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def quoted(argument: object) -> str:
    """An argument of a command that the user may paste into this system's shell."""
    word = str(argument)
    if sys.platform == "win32":  # cmd knows only double quotes
        return word if re.fullmatch(r"[\w+=:./\\-]+", word) else f'"{word}"'
    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else shlex.quote(word)


def width(text: str) -> int:
    """The room that text takes, in Latin letters. A Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def number(value: float | None, unit: str = "") -> str:
    """Three significant digits or more; a share as a percentage; a dash for what was not observed."""
    if value is None or math.isnan(value):
        return "–"
    if value and not 1e-6 <= abs(value) < 1e15 and not (unit == "share" and abs(value) < 1):
        return f"{value:.3g}"
    if unit == "share":
        rounded = f"{value * 100:.1f}".removesuffix(".0")
        return {"100": "" if value >= 1 else ">99.9%", "0": "" if value <= 0 else "<0.1%"}.get(rounded) or f"{rounded}%"
    if value % 1 == 0 or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


# How chat templates mark reasoning that a server leaves in the content.
REASONING_MARKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<mm:think>": "</mm:think>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    "<|channel>thought": "<channel|>",
}
