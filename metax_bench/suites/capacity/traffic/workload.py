"""What a load test asks. All of it but the nonce follows from the settings, the user's file and the fit."""

import dataclasses
from typing import Any

from metax_bench.client.request import Message, Request
from metax_bench.load.budget import TEMPLATE_TOKENS, most_tokens
from metax_bench.prompts.lengths import Fit
from metax_bench.prompts.passages import fitted, framed
from metax_bench.prompts.prose import TASK_TOKENS, TASKS, Text, prose
from metax_bench.suites.capacity.traffic.prompts import PromptRow

NONCE_TOKENS = 5
MARKS = 3  # random words that open each block of a trace, so that even short blocks differ
MOST_TOKENS_A_WORD = 3  # a Chinese character is three bytes


@dataclasses.dataclass(kw_only=True)
class Workload:
    """Conversations by number. They go round `rows`; a prompt without messages gets seeded text."""

    rows: list[PromptRow]
    text: Text
    input_tokens: int
    max_tokens: int
    prefix_share: float
    block_tokens: int | None  # of each of a trace's hash_ids
    turns: int
    ignore_eos: bool
    cold: bool
    seed: int
    fit: Fit | None = None  # how the model counts; without it, lengths are rough

    @property
    def shared_prefix(self) -> bool:
        """Whether conversations are meant to begin alike, and so need one nonce between them."""
        return bool(self.prefix_share or self.block_tokens)

    def generated_lengths(self) -> list[int]:
        return sorted({prompt.input_tokens or self.input_tokens for prompt in self.rows if not prompt.messages})

    def _prompt_row(self, phase: str, index: int) -> PromptRow:
        return self.rows[(index if phase == "measure" else -1 - index) % len(self.rows)]

    def parameters(self, phase: str, index: int) -> dict[str, Any]:
        prompt = self._prompt_row(phase, index)
        cap = prompt.max_tokens or self.max_tokens
        return {"max_tokens": cap, "ignore_eos": self.ignore_eos or None, **prompt.parameters}

    def asked_input(self, phase: str, index: int) -> int | None:
        """The length that a conversation's first prompt is meant to have; None for the user's own text."""
        prompt = self._prompt_row(phase, index)
        return None if prompt.messages else prompt.input_tokens or self.input_tokens

    def script(self, phase: str, index: int) -> list[list[Message]]:
        """What the user adds at each turn."""
        prompt = self._prompt_row(phase, index)
        if not prompt.messages:
            return [[{"role": "user", "content": self._made(prompt, phase, index, turn)}] for turn in range(self.turns)]
        if self.turns == 1:
            return [list(prompt.messages)]
        messages = [*prompt.messages, *prompt.later]
        first, *later = (place for place, message in enumerate(messages) if message["role"] == "user")
        script: list[list[Message]] = [list(messages[: first + 1])]
        return script + [[messages[place]] for place in later[: self.turns - 1]]

    def _made(self, prompt: PromptRow, phase: str, index: int, turn: int) -> str:
        asked, fit = prompt.input_tokens or self.input_tokens, self.fit
        shared, own = [] if turn else self._shared(prompt, asked), f"{self.seed}/{phase}/{index}/{turn}"
        if not fit:
            room, parts = asked - TASK_TOKENS - (NONCE_TOKENS if self.cold and not turn else 0), []
            for tokens, seed in (*shared, (room, own)):
                parts.append(prose(min(tokens, room), self.text, seed))
                room -= min(tokens, room)
            return ("".join(parts) + TASKS["en" if self.text == "en" else "zh"]).lstrip()
        frame = fit.turn_frame if turn else fit.frame
        saved = fit.frame - fit.brief_frame if fit.brief_frame and asked < frame else 0
        left, parts = asked - frame + saved, []
        for tokens, seed in (*shared, (asked, own)):
            text, used = fitted(min(tokens, left), fit, self.text, seed, MARKS if prompt.hash_ids else 0)
            parts.append(text)
            left -= used
        return framed("".join(parts), self.text, brief=saved > 0)

    def _shared(self, prompt: PromptRow, asked: int) -> list[tuple[int, str]]:
        """The length and seed of each part at a prompt's start that others may have too."""
        if self.block_tokens:
            return [(self.block_tokens, f"{self.seed}/block/{name}") for name in prompt.hash_ids]
        return [(round(self.prefix_share * asked), f"{self.seed}/prefix")] if self.prefix_share else []

    def tokens_per_call(self) -> tuple[int, int]:
        """The most input and output tokens of any call."""
        output = max(prompt.max_tokens or self.max_tokens for prompt in self.rows)
        asked = max(
            most_tokens(Request(model="", messages=[*prompt.messages, *prompt.later], parameters=prompt.parameters))[0]
            if prompt.messages
            else self.turns * (MOST_TOKENS_A_WORD * (prompt.input_tokens or self.input_tokens) + TEMPLATE_TOKENS)
            for prompt in self.rows
        )
        return asked + (self.turns - 1) * output, output
