"""What the plug-ins of the group `metax_bench.metrics` give, and what of a reply is scored.

A metric is a pure function of a reply and the expected answer, both text. It gives a score from 0 to 1, None if the
reply cannot be read, or a Score. It raises ValueError if the expected answer is of no use to it.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple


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


def apply(metric: Metric, reply: str, expected: str) -> Score:
    """Whatever a metric gives, as a Score."""
    result = metric(reply, expected)
    value, answer = result if isinstance(result, Score) else (result, None)
    if value is not None and not 0 <= value <= 1:
        raise ValueError(f"the metric gave {value!r}, and a score runs from 0 to 1")
    return Score(None if value is None else float(value), answer)


def without_reasoning(text: str) -> str:
    """What follows the thinking that a server left in the content."""
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()
