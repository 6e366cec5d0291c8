"""What a run found of how each model counts generated text, in `observations/lengths.json`."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import RunFolder

FIT_PHASE = "fit"


class Fit(msgspec.Struct, kw_only=True, omit_defaults=True):
    """In tokens, by the server's count. With a `fault`, nothing is known, and the text has its rough length."""

    route: Literal["tokenize", "calls"]
    fault: Literal["no_counts", "unsteady"] | None = None
    frame: float = 0  # a prompt without any text: the template, a system prompt, the nonce and the task
    brief_frame: float | None = None  # the same with the brief task, if some prompt is too short for the usual one
    turn_frame: float = 0  # what a later turn adds to a conversation, beyond the reply and its own text
    filler: float = 1
    passages: dict[int, float] = {}  # by their number of phrases
    too_short: bool = False  # some prompts are asked to be shorter than any can be


def read_fits(folder: RunFolder) -> dict[str, Fit]:
    """By qualified model."""
    return folder.observation("lengths", dict[str, Fit]) or {}


def save_fits(folder: RunFolder, fits: dict[str, Fit]) -> None:
    folder.observe("lengths", fits)


def length_flags(folder: RunFolder) -> Iterator[Flag]:
    for model, fit in read_fits(folder).items():
        if fit.fault:
            yield Flag.of("rough_lengths", case=fit.fault, model=model)
        elif fit.too_short:
            yield Flag.of("shortest_prompt", model=model, tokens=round(fit.brief_frame or fit.frame))
