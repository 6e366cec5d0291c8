"""What a sweep's combinations are called. A name is read on the page, and is part of a folder's."""

import os
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from metax_bench.study.plan import unused
from metax_bench.text import one_line, width

LONGEST_NAME, LONGEST_WORD = 48, 20
_ABSOLUTE_PATH = re.compile(r"""(?<![^\s=,'"])(?:~[^/\s]*|[A-Za-z]:)?[/\\][^=,'"]*""")
_TELLS_NOTHING = re.compile(r"\d.*|.{,3}|true|false|none|null|auto", re.IGNORECASE | re.ASCII)


def _tail(value: str, depth: int) -> str:
    return _ABSOLUTE_PATH.sub(lambda path: "/".join([*filter(None, re.split(r"[/\\]", path[0]))][-depth:]), value)


def _published(values: Sequence[str]) -> list[str]:
    """A folder holds no absolute path, so of each only as many last names are kept as tell the values apart."""
    tails = ([one_line(_tail(value, depth)) for value in values] for depth in range(1, 9))
    return next((each for each in tails if len(set(each)) == len(values)), [one_line(_tail(v, 1)) for v in values])


def _plain(text: str) -> str:
    text = re.sub(r"^-(?=\d)", "minus", unicodedata.normalize("NFC", text))
    return re.sub(r"[^\w.]+", "-", text).strip(".-_")


def _words(flag: str, values: Sequence[str]) -> list[str]:
    """For each value of one flag, its part of a name: np4, or q4_0 of the files model-q4_0.gguf and model-q8_0.gguf."""
    flag, words = _plain(flag), [_plain(value) for value in values]
    if not all(re.fullmatch(r"[\d.]*", word) for word in words):
        parts = [re.split(r"(?<=[-.])(?!\d+\b)|(?=[-.])(?!\.\d)", word) for word in words]
        start, end = (len(os.path.commonprefix(each)) for each in (parts, [own[::-1] for own in parts]))  # noqa: RUF071
        trimmed = ["".join(own[start : len(own) - end]).strip(".-") for own in parts]
        words = trimmed if all(trimmed) else [word or "none" for word in words]
    if len({word.casefold() for word in words}) < len(words) or max(map(width, words)) > LONGEST_WORD:
        return [f"{flag}.no{place}" for place in range(1, len(words) + 1)]
    if not any(map(_TELLS_NOTHING.fullmatch, words)) or not "".join(words).isascii():
        return words
    return [flag + ("" if word[:1].isdigit() and not flag[-1:].isdigit() else "_") + word for word in words]


def named(
    sweep: str, combinations: Sequence[Mapping[str, str]], taken: Collection[str] = ()
) -> dict[str, dict[str, str]]:
    """Each combination's values as they may be published, by its name. Names that would be long are numbers."""
    shown, words = dict[tuple[str, str], str](), dict[tuple[str, str], str]()
    for flag in combinations[0]:
        values = list(dict.fromkeys(each[flag] for each in combinations))
        keys, published = [(flag, value) for value in values], _published(values)
        shown |= zip(keys, published, strict=True)
        words |= zip(keys, _words(flag, published), strict=True) if len(values) > 1 else ()
    names = ["-".join([sweep, *(words[key] for key in each.items() if key in words)]) for each in combinations]
    if max(map(width, names)) > LONGEST_NAME:
        names = [f"{sweep}-{place:0{len(str(len(names)))}}" for place in range(1, len(names) + 1)]
    found: dict[str, dict[str, str]] = {}
    for name, each in zip(names, combinations, strict=True):
        found[unused(name, [*taken, *found])] = {flag: shown[flag, value] for flag, value in each.items()}
    return found
