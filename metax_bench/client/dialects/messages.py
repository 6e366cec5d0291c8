"""A reply of Anthropic's Messages API. Its finish reason is given in the words of chat completions."""

from typing import Any

import msgspec

from metax_bench.client.dialects.typed_events import TypedReply
from metax_bench.client.usage import merged

FINISH_REASONS = {"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "tool_use": "tool_calls"}


class Block(msgspec.Struct):
    """A content block, or a delta."""

    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: dict[str, Any] | None = None
    partial_json: str | None = None
    stop_reason: str | None = None


class Message(msgspec.Struct):
    id: Any = None
    model: Any = None
    content: list[Block] | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


class Event(Message):
    """A reply that is not streamed is the message itself."""

    type: str = ""
    message: Message | None = None
    index: int = 0
    content_block: Block | None = None
    delta: Block | None = None
    error: Any = None


class MessagesReply(TypedReply[Event]):
    shape = Event

    def take(self, at: float, event: Event) -> None:
        message, part = event.message or event, event.content_block or event.delta
        self.id, self.model = message.id or self.id, message.model or self.model
        for index, block in [(event.index, part)] if part else enumerate(message.content or []):
            self.add(at, block.text, block.thinking, None)
            self.add_call(at, index, block.id, block.name, block.partial_json or block.input)
        if reason := part.stop_reason if part else message.stop_reason:
            self.finish_reason = FINISH_REASONS.get(reason, reason)
        if usage := message.usage:
            # The opening's output count is a placeholder, which must not stand if the stream breaks.
            opening = event.type == "message_start"
            self.usage = merged(self.usage, {k: v for k, v in usage.items() if not (opening and "output" in k)})
        self.error = event.error or self.error
        self.done = event.type in ("message_stop", "message")
