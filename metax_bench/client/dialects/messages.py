"""Anthropic's Messages API. A reply's finish reason is given in the words of chat completions."""

from collections.abc import Mapping
from typing import Any

import msgspec

from metax_bench.client.dialects.typed_events import TypedReply
from metax_bench.client.request import text_of
from metax_bench.client.usage import merged
from metax_bench.errors import SettingsError

FINISH_REASONS = {"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "tool_use": "tool_calls"}
VERSION = "2023-06-01"
MOST_TOKENS = 4096  # the API has no default cap
_TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") != "image_url":
        return part
    url = part["image_url"]["url"] if isinstance(part["image_url"], dict) else part["image_url"]
    kind, inline, data = url.removeprefix("data:").partition(";base64,")
    source = {"type": "base64", "media_type": kind, "data": data} if inline else {"type": "url", "url": url}
    return {"type": "image", "source": source}


def _tool_use(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call["function"].get("arguments") or {}
    try:
        given = msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        raise SettingsError(
            "A prompt has a tool call whose arguments are not JSON, which --api messages needs."
        ) from None
    return {"type": "tool_use", "id": call.get("id"), "name": call["function"]["name"], "input": given}


def _turn(message: Mapping[str, Any]) -> dict[str, Any]:
    role, content = message.get("role"), message.get("content") or []
    if role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": content}
        return {"role": "user", "content": [result]}
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else list(map(_part, content))
    return {"role": role, "content": [*parts, *map(_tool_use, message.get("tool_calls") or ())]}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = dict(tool.get("function") or {})
    return {"input_schema": function.pop("parameters", {"type": "object"}), **function} if function else tool


def body(chat: dict[str, Any]) -> dict[str, Any]:
    asked = {"max_tokens": MOST_TOKENS, **chat}
    asked.pop("stream_options", None)
    rules = [message for message in chat["messages"] if message.get("role") in ("system", "developer")]
    asked["messages"] = [_turn(message) for message in chat["messages"] if message not in rules]
    if rules:
        asked["system"] = "\n\n".join(text_of(message, "messages") for message in rules)
    if stop := asked.pop("stop", None):
        asked["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "tools" in asked:
        asked["tools"] = list(map(_tool, asked["tools"]))
    if isinstance(choice := asked.get("tool_choice"), str):
        asked["tool_choice"] = {"type": _TOOL_CHOICES.get(choice, choice)}
    elif choice and "function" in choice:
        asked["tool_choice"] = {"type": "tool", "name": choice["function"]["name"]}
    return asked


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
