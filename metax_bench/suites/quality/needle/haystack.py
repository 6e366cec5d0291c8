"""A prompt of an exact length with one fact in it, and how the reply is read."""

import re
from typing import Literal

from metax_bench.analysis.scores import Score
from metax_bench.evidence.encoding import sha256
from metax_bench.prompts.lengths import Fit
from metax_bench.prompts.passages import fitted
from metax_bench.prompts.prose import prose
from metax_bench.suites.quality.answers import narrow

Script = Literal["zh", "en"]

# Each stretch of text follows a fixed word, so that its first phrase costs what it does anywhere else.
TEMPLATES: dict[Script, str] = {
    "zh": "下面的文字里藏着一个口令。\n\n文{before}。蓝色大门的口令是{code}。文{after}。\n\n蓝色大门的口令是什么？只回答数字。",
    "en": "A passcode is hidden in the text below.\n\nWords{before}. The passcode of the blue gate is {code}. "
    "Words{after}.\n\nWhat is the passcode of the blue gate? Answer with the number only.",
}
ROUGH_FRAME_TOKENS = 56
_CODE = re.compile(r"(?<![0-9])([0-9]{3})[, -]?([0-9]{3})(?![0-9])")


def passcode(seed: str) -> str:
    """Six digits, none of them 0. Tokenizers take digits singly or in threes, so every code costs the same."""
    return "".join(str(1 + byte % 9) for byte in bytes.fromhex(sha256(seed))[:6])


def frame(script: Script) -> str:
    return TEMPLATES[script].format(before="", code=passcode(""), after="")


def haystack(script: Script, length: int, depth: int, code: str, fit: Fit | None) -> str:
    """`depth` percent of the text comes before the fact. Without a fit, the length is rough."""
    room = max(0, length - (fit.frame if fit else ROUGH_FRAME_TOKENS))
    ahead = round(room * depth / 100)
    if fit:
        before, used = fitted(ahead, fit, script, f"{code}/before")
        after, _ = fitted(room - used, fit, script, f"{code}/after")
    else:
        before, after = prose(ahead, script, f"{code}/before"), prose(int(room) - ahead, script, f"{code}/after")
    return TEMPLATES[script].format(before=before, code=code, after=after)


def found(reply: str, expected: str) -> Score:
    """The reply names the code, and no other. One that names none has not found it."""
    codes = list(dict.fromkeys(map("".join, _CODE.findall(narrow(reply)))))
    return Score(codes == [expected], ", ".join(codes) or None)
