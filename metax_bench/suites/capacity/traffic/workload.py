"""What a load test asks. All of it but the nonce follows from the settings and the user's file."""

import dataclasses
from typing import Any

from metax_bench.client.request import Message, Request
from metax_bench.load.budget import TEMPLATE_TOKENS, most_tokens
from metax_bench.suites.capacity.traffic.prompts import PromptRow
from metax_bench.suites.capacity.traffic.prose import TASK_TOKENS, TASKS, Text, prose

NONCE_TOKENS = 5
MOST_TOKENS_A_WORD = 3  # a Chinese character is three bytes


@dataclasses.dataclass(kw_only=True)
class Workload:
    """Conversations by number. They go round `rows`; a prompt without messages gets seeded text."""

    rows: list[PromptRow]
    text: Text
    input_tokens: int
    max_tokens: int
    shared_prefix: float
    turns: int
    ignore_eos: bool
    cold: bool
    seed: int

    def _prompt_row(self, phase: str, index: int) -> PromptRow:
        return self.rows[(index if phase == "measure" else -1 - index) % len(self.rows)]

    def parameters(self, phase: str, index: int) -> dict[str, Any]:
        cap = self._prompt_row(phase, index).max_tokens or self.max_tokens
        return {"max_tokens": cap, "ignore_eos": self.ignore_eos or None}

    def script(self, phase: str, index: int) -> list[list[Message]]:
        """What the user adds at each turn."""
        prompt = self._prompt_row(phase, index)
        if not prompt.messages:
            return [[{"role": "user", "content": self._made(prompt, phase, index, turn)}] for turn in range(self.turns)]
        if self.turns == 1:
            return [list(prompt.messages)]
        first, *later = (place for place, message in enumerate(prompt.messages) if message["role"] == "user")
        script: list[list[Message]] = [list(prompt.messages[: first + 1])]
        return script + [[prompt.messages[place]] for place in later[: self.turns - 1]]

    def _made(self, prompt: PromptRow, phase: str, index: int, turn: int) -> str:
        asked = prompt.input_tokens or self.input_tokens
        room = asked - TASK_TOKENS - (NONCE_TOKENS if self.cold and not turn else 0)
        shared = 0 if turn else min(room, round(self.shared_prefix * asked))
        prefix = prose(shared, self.text, f"{self.seed}/prefix") if shared > 0 else ""
        own = prose(room - shared, self.text, f"{self.seed}/{phase}/{index}/{turn}")
        return (prefix + own + TASKS["en" if self.text == "en" else "zh"]).lstrip()

    def tokens_per_call(self) -> tuple[int, int]:
        """The most input and output tokens of any call."""
        output = max(prompt.max_tokens or self.max_tokens for prompt in self.rows)
        asked = max(
            most_tokens(Request(model="", messages=prompt.messages))[0]
            if prompt.messages
            else self.turns * (MOST_TOKENS_A_WORD * (prompt.input_tokens or self.input_tokens) + TEMPLATE_TOKENS)
            for prompt in self.rows
        )
        return asked + (self.turns - 1) * output, output
