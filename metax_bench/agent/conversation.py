"""What has been asked, thought and done. The model's messages, the task state and the transcript derive from it."""

import dataclasses
from typing import Literal

from metax_bench.evidence.record import Record
from metax_bench.language import Language
from metax_bench.text import one_line
from metax_bench.tools.base import Result

Outcome = Literal["working", "answered", "stopped", "cancelled", "failed"]


@dataclasses.dataclass
class Action:
    """A tool call as the model wrote it, and what came of it."""

    id: str
    name: str
    arguments: str
    result: Result | None = None
    error: str = "It was cancelled."  # if there is no result
    calls: list[Record] = dataclasses.field(default_factory=list)

    @property
    def observation(self) -> str:
        return self.result.markdown if self.result else f"Error: {self.error}"

    @property
    def label(self) -> str:
        return clipped(one_line(f"{self.name} {self.arguments}"), 200)

    @property
    def line(self) -> str:
        return f"{self.label} → {self.result.gist if self.result else clipped(one_line(self.observation), 200)}"


@dataclasses.dataclass
class Step:
    """One reply of the model. Without actions, its text is the answer."""

    text: str
    reasoning: str
    actions: list[Action]
    call_id: str


@dataclasses.dataclass
class Turn:
    question: str
    say: Language
    steps: list[Step] = dataclasses.field(default_factory=list)
    calls: list[Record] = dataclasses.field(default_factory=list)  # the agent's own, and its tools'
    outcome: Outcome = "working"
    notice: str = ""  # why it ended without a whole answer

    @property
    def actions(self) -> list[Action]:
        return [action for step in self.steps for action in step.actions]

    @property
    def status(self) -> str:
        chinese = {
            "working": "进行中",
            "answered": "已回答",
            "stopped": "已停止",
            "cancelled": "已取消",
            "failed": "失败",
        }
        return self.say(self.outcome, chinese[self.outcome])


def clipped(text: str, length: int) -> str:
    """Text without its middle, if it is too long. A result's folder comes at its end."""
    return text if len(text) <= length else f"{text[: length * 2 // 3]} … {text[len(text) - length // 3 :]}"


def task_state(turns: list[Turn]) -> list[str]:
    """Each question with its outcome, and below it what was done for it."""
    lines = []
    for number, turn in enumerate(turns, start=1):
        lines.append(f"{number}. [{turn.status}] {clipped(one_line(turn.question), 200)}")
        lines += (f"   - {action.line}" for action in turn.actions)
    return lines
