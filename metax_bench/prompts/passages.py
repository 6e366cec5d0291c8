"""Seeded text whose length in a server's tokens is known, whatever the seed.

Each phrase begins with a space or a comma, where tokenizers cut, so phrases cost the same in any order. A passage is
a fixed set of phrases, shuffled. Counting a few passages once therefore gives the length of any text made of them.
"""

import random
from functools import cache

from metax_bench.prompts.lengths import Fit
from metax_bench.prompts.prose import CHINESE, ENGLISH, TASKS, Text

# They make up the last few tokens. All have three letters, for servers that count characters.
FILLERS = [f" {word}" for word in ENGLISH.split() if len(word) == 3]
SHUFFLES = 256
SMALL_PASSAGES = (2, 10)  # in phrases; the largest has them all

_PHRASES = {
    "en": [f" {word}" for word in ENGLISH.split()],
    "zh": [f"，{CHINESE[at : at + 3]}" for at in range(0, len(CHINESE) - 2, 3)],
}
_PHRASES["mixed"] = [phrase for pair in zip(_PHRASES["en"], _PHRASES["zh"], strict=False) for phrase in pair]


def passage_sizes(text: Text) -> tuple[int, ...]:
    return *SMALL_PASSAGES, len(_PHRASES[text])


def framed(body: str, text: Text, brief: bool = False) -> str:
    """A fixed opening keeps the first phrase from joining the template, and so costing something else."""
    if text == "en":
        return f"Words{body}{' Write a long story' if brief else TASKS['en']}"
    return f"文{body}。{'写长文' if brief else TASKS['zh']}"


def fillers(count: int, chance: random.Random) -> str:
    return "".join(chance.choices(FILLERS, k=count))


def _shuffled(text: Text, size: int, chance: random.Random) -> str:
    return "".join(chance.sample(_PHRASES[text][:size], size))


@cache
def _shuffles(text: Text, size: int) -> list[str]:
    chance = random.Random(f"{text}/{size}")
    return [_shuffled(text, size, chance) for _ in range(SHUFFLES)]


def passages(count: int, size: int, text: Text, chance: random.Random) -> str:
    """The first is shuffled afresh, so that no two texts begin alike. Drawing the others keeps long texts quick."""
    return _shuffled(text, size, chance) + "".join(chance.choices(_shuffles(text, size), k=count - 1)) if count else ""


def fitted(tokens: float, fit: Fit, text: Text, seed: str, marks: int = 0) -> tuple[str, float]:
    """Text of so many tokens, and how many it has. It opens with `marks` fillers, which set short texts apart."""
    chance, marks = random.Random(seed), min(marks, int(max(tokens, 0) // fit.filler))
    parts, left = [fillers(marks, chance)], max(tokens, 0) - marks * fit.filler
    for size, cost in sorted(fit.passages.items(), reverse=True):
        count, left = divmod(left, cost)
        parts.append(passages(int(count), size, text, chance))
    count = round(left / fit.filler)
    return "".join([*parts, fillers(count, chance)]), max(tokens, 0) - left + count * fit.filler
