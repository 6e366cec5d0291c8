"""Finding, from a few prompts that a server counts, what each part of a generated prompt costs there."""

import random
from collections.abc import Callable, Sequence
from typing import Literal

from metax_bench.client.request import Message
from metax_bench.prompts.lengths import Fit
from metax_bench.prompts.passages import fillers, fitted, framed, passage_sizes, passages
from metax_bench.prompts.prose import Text

Count = Callable[[str, Sequence[Message]], float | None]  # of a probe's name and messages

PROBES = ("frame", "filler", "small", "medium", "large", "check", "brief")
TURN_PROBE = "turn"
# A part is repeated up to these lengths, so that a count that is rounded still gives its cost closely.
PROBE_TOKENS = {"filler": 32, "small": 64, "medium": 128, "large": 1024, "check": 384}
FEWEST_FILLERS = 8
MOST_FILLERS_A_PHRASE = 10  # a Chinese phrase has four characters, of up to three tokens each
CHECK_SHARE, CHECK_TOKENS = 0.02, 3


class _UnfitError(Exception):
    def __init__(self, fault: Literal["no_counts", "unsteady"]) -> None:
        self.fault = fault


def _user(content: str) -> Message:
    return {"role": "user", "content": content}


def find_fit(
    count: Count, route: Literal["tokenize", "calls"], text: Text, lengths: Sequence[int], conversations: bool
) -> Fit:
    """For prompts of these lengths. No probe is much longer than the longest, which may be all that a model takes."""

    def counted(name: str, *messages: Message) -> float:
        if (tokens := count(name, messages)) is None:
            raise _UnfitError("no_counts")
        return tokens

    def cost(name: str, body: str, parts: int = 1) -> float:
        if (added := counted(name, _user(framed(body, text))) - fit.frame) <= 0:
            raise _UnfitError("unsteady")
        return added / parts

    try:
        bare = _user(framed("", text))
        fit, chance = Fit(route=route, frame=counted("frame", bare)), random.Random(0)
        room = max(max(lengths) - fit.frame, FEWEST_FILLERS)
        repeats = int(min(room, PROBE_TOKENS["filler"]))
        fit.filler = cost("filler", fillers(repeats, chance), repeats)
        a_phrase = fit.filler if text == "en" else MOST_FILLERS_A_PHRASE
        for name, size in zip(("small", "medium", "large"), passage_sizes(text), strict=True):
            if fit.passages and size * a_phrase > room:
                break
            repeats = max(1, int(min(room, PROBE_TOKENS[name]) / (size * a_phrase)))
            fit.passages[size] = cost(name, passages(repeats, size, text, chance), repeats)
            a_phrase = fit.passages[size] / size
        body, expected = fitted(min(room, PROBE_TOKENS["check"]), fit, text, "check")
        if body and abs(cost("check", body) - expected) > CHECK_SHARE * expected + CHECK_TOKENS:
            raise _UnfitError("unsteady")
        if min(lengths) < fit.frame:
            fit.brief_frame = counted("brief", _user(framed("", text, brief=True)))
            fit.too_short = min(lengths) < fit.brief_frame - 2
        if conversations:
            reply = {"role": "assistant", "content": "Yes"}
            fit.turn_frame = counted(TURN_PROBE, bare, reply, bare) - fit.frame - fit.filler
    except _UnfitError as error:
        return Fit(route=route, fault=error.fault)
    return fit
