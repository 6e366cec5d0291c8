"""What the plug-ins of the group `metax_bench.metrics` give, and what of a reply is scored.

A metric is a pure function of a reply and the expected answer, both text. It gives a score from 0 to 1, None if the
reply cannot be read, or a Score. It raises ValueError if the expected answer is of no use to it.
"""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from metax_bench.text import REASONING_MARKS


class Score(NamedTuple):
    value: float | None
    answer: str | None = None  # what the metric read in the reply


Metric = Callable[[str, str], Score | float | None]


@dataclasses.dataclass(frozen=True)
class Judged:
    """A judge model decides, by a fixed rubric, whether the reply agrees with the expected answer.

    The rubric has places for {question}, {expected} and {reply}. `read` scores what the judge says.
    """

    rubric: str
    read: Callable[[str], Score | float | None]

    def __call__(self, verdict: str, expected: str) -> Score | float | None:
        return self.read(verdict)


Tools = dict[str, Any]  # by the name of each tool that a row offers, the JSON schema of its parameters


@dataclasses.dataclass(frozen=True)
class Called:
    """A metric that also reads a reply's tool calls, which are in OpenAI's form.

    `read` gets the reply's text, its calls, the expected answer and the tools. `check` gets the last two before any
    call is made, and raises ValueError if they are of no use.
    """

    read: Callable[[str, Sequence[dict[str, Any]], str, Tools], Score]
    check: Callable[[str, Tools], None]

    def __call__(self, reply: str, expected: str) -> Score:
        """A reply that calls nothing."""
        return self.read(reply, (), expected, {})


def apply(metric: Metric, reply: str, expected: str) -> Score:
    """Whatever a metric gives, as a Score."""
    result = metric(reply, expected)
    value, answer = result if isinstance(result, Score) else (result, None)
    if value is not None and not 0 <= value <= 1:
        raise ValueError(f"the metric gave {value!r}, and a score runs from 0 to 1")
    return Score(None if value is None else float(value), answer)


_REASONING_MARK = re.compile("|".join(map(re.escape, [*REASONING_MARKS, *REASONING_MARKS.values()])))
# These are ordinary words, which an answer may use. They mark reasoning only where they open the reply.
_OPENING_REASONING = re.compile(
    r"""
      \s* < (thought|reasoning|思考) > .*? (?: </\1> | \Z )  # <thought>…</thought>
    | analysis .*? assistantfinal                           # gpt-oss, with its special tokens dropped
    """,
    re.VERBOSE | re.DOTALL,
)
_WRAPPING = re.compile(r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>")
_END_OF_TURN = re.compile(
    r"<\|(?:im_end|endoftext|eot_id|end_of_text|return|user)\|>|<end_of_turn>|<｜end▁of▁sentence｜>"
)
_NEXT_TURN = re.compile(r"\n(?:Question|Q|User|Human|问题|题目|用户) ?[:：]")


def without_reasoning(text: str) -> str:
    """The model's own turn, without the thinking that a server left in the content."""
    text = _END_OF_TURN.split(text, maxsplit=1)[0]
    if opening := _OPENING_REASONING.match(text):
        text = text[opening.end() :]
    answer, start, thinking = "", 0, False
    for mark in _REASONING_MARK.finditer(text):
        opens = mark[0] in REASONING_MARKS  # a chat template may have supplied the first opening mark
        if opens and not thinking:
            answer = text[start : mark.start()].strip() or answer
            if _NEXT_TURN.search(answer):  # what follows is about another question
                return answer
        start, thinking = mark.end(), opens
    return _WRAPPING.sub("", ("" if thinking else text[start:].strip()) or answer).strip()
