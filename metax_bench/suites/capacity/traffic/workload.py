"""What a load test asks. All of it but the nonce follows from the settings and the user's file."""

import dataclasses
from typing import Any

from metax_bench.client.request import Message, Request
from metax_bench.load.budget import TEMPLATE_TOKENS, most_tokens
from metax_bench.suites.capacity.traffic.prompts import Case
from metax_bench.suites.capacity.traffic.prose import TASK_TOKENS, TASKS, Text, prose

NONCE_TOKENS = 5
MOST_TOKENS_A_WORD = 3  # a Chinese character is three bytes


@dataclasses.dataclass(kw_only=True)
class Workload:
    """Conversations by number. They go round `cases`; a case without messages gets seeded text."""

    cases: list[Case]
    text: Text
    input_tokens: int
    max_tokens: int
    shared_prefix: float
    turns: int
    ignore_eos: bool
    cold: bool
    seed: int

    def _case(self, phase: str, index: int) -> Case:
        return self.cases[(index if phase == "measure" else -1 - index) % len(self.cases)]

    def parameters(self, phase: str, index: int) -> dict[str, Any]:
        cap = self._case(phase, index).max_tokens or self.max_tokens
        return {"max_tokens": cap, "ignore_eos": self.ignore_eos or None}

    def script(self, phase: str, index: int) -> list[list[Message]]:
        """What the user adds at each turn."""
        case = self._case(phase, index)
        if not case.messages:
            return [[{"role": "user", "content": self._made(case, phase, index, turn)}] for turn in range(self.turns)]
        if self.turns == 1:
            return [list(case.messages)]
        first, *later = (place for place, message in enumerate(case.messages) if message["role"] == "user")
        script: list[list[Message]] = [list(case.messages[: first + 1])]
        return script + [[case.messages[place]] for place in later[: self.turns - 1]]

    def _made(self, case: Case, phase: str, index: int, turn: int) -> str:
        asked = case.input_tokens or self.input_tokens
        room = asked - TASK_TOKENS - NONCE_TOKENS * (self.cold and not turn)
        shared = 0 if turn else min(room, round(self.shared_prefix * asked))
        prefix = prose(shared, self.text, f"{self.seed}/prefix") if shared > 0 else ""
        own = prose(room - shared, self.text, f"{self.seed}/{phase}/{index}/{turn}")
        return (prefix + own + TASKS["en" if self.text == "en" else "zh"]).lstrip()

    def tokens_per_call(self) -> tuple[int, int]:
        """The most input and output tokens of any call."""
        output = max(case.max_tokens or self.max_tokens for case in self.cases)
        asked = max(
            most_tokens(Request(model="", messages=case.messages))[0]
            if case.messages
            else self.turns * (MOST_TOKENS_A_WORD * (case.input_tokens or self.input_tokens) + TEMPLATE_TOKENS)
            for case in self.cases
        )
        return asked + (self.turns - 1) * output, output
