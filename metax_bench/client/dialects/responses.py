"""OpenAI's Responses API. A reply's finish reason is given in the words of chat completions."""

from collections.abc import Iterator
from typing import Any

import msgspec

from metax_bench.client.dialects.typed_events import TypedReply
from metax_bench.client.request import Message, text_of

ENDINGS = ("completed", "incomplete", "failed", "cancelled")


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") == "image_url":
        image = part["image_url"] if isinstance(part["image_url"], dict) else {"url": part["image_url"]}
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
    return {**part, "type": "input_text"} if part.get("type") == "text" else part


def _items(message: Message) -> Iterator[dict[str, Any]]:
    role, content = message.get("role"), message.get("content")
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": content}
    elif content and role == "assistant":
        said = text_of({"content": content}, "responses")
        yield {"type": "message", "role": role, "content": [{"type": "output_text", "text": said}]}
    elif content:
        yield {"role": role, "content": content if isinstance(content, str) else list(map(_part, content))}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call.get("id"), **call["function"]}


def _flat(described: Any) -> Any:
    """Chat completions nest a tool's or a format's fields under its type; this API does not."""
    nested = isinstance(described, dict) and described.get(described.get("type", ""))
    return {"type": described["type"], **nested} if isinstance(nested, dict) else described


def body(chat: dict[str, Any]) -> dict[str, Any]:
    asked = {"max_output_tokens" if name == "max_tokens" else name: _flat(value) for name, value in chat.items()}
    asked.pop("stream_options", None)
    asked["input"] = [item for message in asked.pop("messages") for item in _items(message)]
    if "tools" in asked:
        asked["tools"] = list(map(_flat, asked["tools"]))
    if "response_format" in asked:
        asked["text"] = {"format": asked.pop("response_format")}
    return asked


class Part(msgspec.Struct):
    text: str | None = None
    refusal: str | None = None


class OutputItem(msgspec.Struct):
    type: str | None = None
    content: list[Part] | str | None = None
    summary: list[Part] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None


class Response(msgspec.Struct):
    id: Any = None
    model: Any = None
    status: str | None = None
    output: list[OutputItem] | None = None
    incomplete_details: dict[str, Any] | None = None
    usage: dict[str, Any] | None = None
    error: Any = None


class Event(Response):
    """A reply that is not streamed has no `type`, and is the response itself."""

    type: str = ""
    response: Response | None = None
    item: OutputItem | None = None
    output_index: int = 0
    delta: Any = None
    message: Any = None
    timings: dict[str, Any] | None = None


class ResponsesReply(TypedReply[Event]):
    shape = Event

    def take(self, at: float, event: Event) -> None:
        kind, delta = event.type.removeprefix("response."), event.delta if isinstance(event.delta, str) else None
        if kind in ("output_text.delta", "refusal.delta"):
            self.add(at, delta, None, None)
        elif kind in ("reasoning_text.delta", "reasoning_summary_text.delta"):
            self.add(at, None, delta, None)
        elif kind in ("function_call_arguments.delta", "custom_tool_call_input.delta"):
            self.add_call(at, event.output_index, None, None, delta)
        elif kind == "output_item.added" and event.item:
            self.add_call(at, event.output_index, event.item.call_id, event.item.name, None)
        elif kind == "error":
            self.error = event.error or event.message or kind
        elif response := event.response if kind else event:
            self.id, self.model = response.id or self.id, response.model or self.model
            self.error = response.error or self.error
            if (ending := kind or response.status) in ENDINGS:
                self._end(at, str(ending), response)
        self.timings = event.timings or self.timings

    def _end(self, at: float, ending: str, response: Response) -> None:
        output = response.output or []
        if not self.token_times:  # nothing came in deltas
            for place, item in enumerate(output):
                parts = item.content or item.summary or []
                text = parts if isinstance(parts, str) else "".join(p.text or p.refusal or "" for p in parts)
                self.add(at, (text if item.type == "message" else ""), (text if item.type == "reasoning" else ""), None)
                self.add_call(at, place, item.call_id, item.name, item.arguments)
        self.usage, self.done = response.usage, True
        if "incomplete" in (ending, response.status):
            filtered = (response.incomplete_details or {}).get("reason") == "content_filter"
            self.finish_reason = "content_filter" if filtered else "length"
        elif ending == "completed":
            self.finish_reason = "tool_calls" if self._tool_calls else "stop"
        else:
            self.finish_reason = "error"
