"""Anthropic's Messages API."""

import contextlib
from typing import Any

import msgspec

from metax_bench.simulator.blocks import BlockDialect, typed
from metax_bench.simulator.replies import ChatRequest

DELTAS = {
    "reasoning": ("thinking_delta", "thinking"),
    "content": ("text_delta", "text"),
    "arguments": ("input_json_delta", "partial_json"),
}
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}


class _Body(msgspec.Struct):
    model: str
    messages: list[dict[str, Any]]
    max_tokens: int
    system: str | list[dict[str, Any]] | None = None
    ignore_eos: bool = False
    stream: bool = False


class Messages(BlockDialect):
    @staticmethod
    def read(body: bytes) -> ChatRequest:
        asked = msgspec.json.decode(body, type=_Body)
        system = [{"role": "system", "content": asked.system}] if asked.system else []
        messages = [*system, *asked.messages]
        return ChatRequest(asked.model, messages, asked.max_tokens, ignore_eos=asked.ignore_eos, stream=asked.stream)

    def _block(self, place: int, done: bool = True) -> dict[str, Any]:
        kind, text, _ = self.blocks[place]
        if kind == "content":
            return {"type": "text", "text": (text if done else "")}
        if kind == "reasoning":
            return {"type": "thinking", "thinking": (text if done else ""), "signature": ""}
        arguments = {}
        with contextlib.suppress(ValueError):  # they may be unsent yet, or cut short
            arguments = msgspec.json.decode(text if done else "")
        return {"type": "tool_use", **self.tool(place), "input": arguments}

    def _usage(self, done: bool = True) -> dict[str, object]:
        """This API leaves both cache classes out of its input count."""
        count = self.turn.usage
        if self.turn.fault == "no_usage":
            return {"input_tokens": 0, "output_tokens": 0}  # its clients cannot do without the field
        written = {"cache_creation_input_tokens": count["cache_write"]} if "cache_write" in count else {}
        return {
            "input_tokens": max(0, count["prompt"] - count["cache_read"] - count.get("cache_write", 0)),
            "cache_read_input_tokens": count["cache_read"],
            **written,
            "output_tokens": (count["completion"] if done else 0),
            "output_tokens_details": {"thinking_tokens": (count["reasoning"] if done else 0)},
        }

    def opening(self) -> bytes:
        unsaid: dict[str, object] = {"content": [], "stop_reason": None, "usage": self._usage(done=False)}
        return typed("message_start", message=self.whole() | unsaid)

    def start(self, place: int) -> bytes:
        return typed("content_block_start", index=place, content_block=self._block(place, done=False))

    def delta(self, place: int, text: str) -> bytes:
        kind, field = DELTAS[self.blocks[place].kind]
        return typed("content_block_delta", index=place, delta={"type": kind, field: text})

    def stop(self, place: int) -> bytes:
        return typed("content_block_stop", index=place)

    def end(self) -> bytes:
        delta = {"stop_reason": STOP_REASONS[self.turn.finish_reason], "stop_sequence": None}
        usage = {name: value for name, value in self._usage().items() if name.startswith("output")}
        return typed("message_delta", delta=delta, usage=usage) + typed("message_stop")

    def failure(self, message: str) -> bytes:
        return typed("error", error={"type": "api_error", "message": message})

    def whole(self) -> dict[str, object]:
        return {
            "id": self.turn.id,
            "type": "message",
            "role": "assistant",
            "model": self.turn.model,
            "content": [self._block(place) for place in range(len(self.blocks))],
            "stop_reason": STOP_REASONS[self.turn.finish_reason],
            "stop_sequence": None,
            "usage": self._usage(),
        }
