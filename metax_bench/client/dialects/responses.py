"""A reply of OpenAI's Responses API. Its finish reason is given in the words of chat completions."""

from typing import Any

import msgspec

from metax_bench.client.dialects.typed_events import TypedReply

ENDINGS = ("completed", "incomplete", "failed", "cancelled")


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
