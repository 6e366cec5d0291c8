"""Recognising an option's text in a reply by its digest, so that a run's folder need not publish the options."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from metax_bench.evidence.encoding import sha256
from metax_bench.suites.quality.answers.prose import verbose

MOST_WORDS = 24  # a longer option is known by its opening
_MOST_CHARACTERS = 400
_STOPS = tuple(".。,;!")
# Stored digests depend on this pattern, on MOST_WORDS and on _words.
_WORD = verbose(r"""
      \d+ (?:[.,]\d+)*     # 1,250.5
    | [a-z]+               # goose
    | [^\s*_`"'“”‘’$\\{}]  # 鹅, or a sign that is not markup
""")


class Quote(NamedTuple):
    letter: str
    words: int
    whole: bool  # its clause ends with it, and no other option follows


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).replace("−", "-").casefold())


def _digest(words: list[str]) -> str:
    return f"{len(words)}:{sha256(' '.join(words))[:8]}"


def option_digests(texts: Iterable[str]) -> list[str]:
    """For each option, from A on, its number of words and a digest of them. Case, spacing and markup do not count."""
    options = (_words(text) for text in texts)
    return [_digest((words[:-1] if words and words[-1] in _STOPS else words)[:MOST_WORDS]) for words in options]


def _openings(words: list[str], options: Sequence[str]) -> Iterator[tuple[str, int]]:
    for letter, digest in zip(ascii_uppercase, options, strict=False):
        if (count := int(digest.partition(":")[0])) and _digest(words[:count]) == digest:
            yield letter, count


def quotes(text: str, place: int, options: Sequence[str]) -> list[Quote]:
    """The options whose text stands at this place."""
    words = _words(text[place : place + _MOST_CHARACTERS].lstrip().partition("\n")[0]) if options else []
    found = []
    for letter, count in _openings(words, options):
        stop, *rest = words[count:] or ["."]
        whole = count == MOST_WORDS or (stop in _STOPS and not any(_openings(rest, options)))
        found.append(Quote(letter, count, whole))
    return found
