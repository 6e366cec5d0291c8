"""A streamed chat completion, put together from its events, each with the time at which it arrived."""

import json
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, compress
from typing import Any

import msgspec

from metax_bench.client.dialects.plain_text import plain_text
from metax_bench.client.dialects.sse import Event, EventStream
from metax_bench.client.usage import merged
from metax_bench.client.wire.exchange import Reader, WireError
from metax_bench.text import REASONING_MARKS

CLOSING_EVENTS = 4  # at most: the last token, the reason for finishing, the usage, and [DONE]


class Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class ToolCallDelta(msgspec.Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None


class Part(msgspec.Struct, gc=False):
    """Some servers, such as Mistral's, give the content as a list of these."""

    text: str | None = None
    thinking: "str | list[Part] | None" = None


def _joined(parts: str | list[Part] | None) -> str:
    return parts if isinstance(parts, str) else "".join(part.text or "" for part in parts or ())


class Delta(msgspec.Struct, gc=False):
    content: str | list[Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[ToolCallDelta] | None = None


class Choice(msgspec.Struct, gc=False):
    delta: Delta | None = None
    message: Delta | None = None  # in a reply that is not streamed
    text: str | None = None  # in the completions API
    finish_reason: str | None = None
    logprobs: Any = None
    usage: dict[str, Any] | None = None
    error: Any = None


class Chunk(msgspec.Struct, gc=False):
    choices: list[Choice] | None = None
    id: Any = None
    model: Any = None
    system_fingerprint: Any = None
    usage: dict[str, Any] | None = None
    timings: dict[str, Any] | None = None
    error: Any = None
    message: Any = None  # an error's, where it is not wrapped in `error`


_decode = msgspec.json.Decoder(Chunk).decode


def _decode_leniently(data: bytes) -> Chunk:
    """For what msgspec refuses but servers send: half of a surrogate pair, a stray byte, NaN."""
    return msgspec.convert(json.loads(data.decode(errors="replace"), parse_constant=lambda _: None), Chunk)


def whole_characters(text: str) -> str:
    """Join the halves of characters that were split between chunks, and replace any that stayed alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Reply(Reader):
    """Parsed at once until the first token, and in batches after it, unless `on_text` wants each piece."""

    eager = True

    def __init__(self, on_text: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self.on_text, self._stream = on_text, EventStream()
        self._content: list[str] = []
        self._content_times: list[float] = []
        self._reasoning: list[str] = []
        self._tool_calls: dict[object, dict[str, Any]] = {}
        self._first_tool_call: float | None = None
        self.last_event: float | None = None
        self.done = False
        self.whole = False  # whether it came as one JSON document, and not as a stream
        self.request = b""  # the body that it answers
        self.finish_reason: str | None = None
        self.error: Any = None  # as the server put it
        self.malformed: bytes | None = None
        self.usage: dict[str, Any] | None = None
        self.timings: dict[str, Any] | None = None
        self.id: Any = None
        self.model: Any = None
        self.system_fingerprint: Any = None
        self.content = self.reasoning = ""
        self.tool_calls: list[dict[str, Any]] = []
        self.first_answer: float | None = None
        self.logprobs: list[object] = []  # of each chunk that had any, as the server put them

    def feed(self, times: list[float], pieces: list[bytes]) -> None:
        if self.last_event is None:
            super().feed(times, pieces)  # it may turn out not to be a stream
        events = self._stream.feed(times, pieces)
        for at, kind, data in events[self._add_plain_text(events) :] if len(events) > CLOSING_EVENTS else events:
            if not self.done:
                self.event(at, kind, data)
        self.eager = not self.token_times or self.on_text is not None

    def _add_plain_text(self, events: list[Event]) -> int:
        """Take the first events at once if they are only text, and say how many. The last ones name the model."""
        if self.eager or self.done or type(self).event is not Reply.event:
            return 0
        times, kinds, chunks = zip(*events[: -CLOSING_EVENTS if events[-1][2] == b"[DONE]" else -1], strict=True)
        if any(kinds) or not (text := plain_text(chunks)):
            return 0
        content, reasoning = text
        self._content += filter(None, content)
        self._content_times += compress(times, content)
        self._reasoning += filter(None, reasoning)
        self.token_times += compress(times, map(any, zip(*text, strict=True)) if any(reasoning) else content)
        self.last_event = times[-1]
        return len(times)

    def event(self, at: float, kind: bytes, data: bytes) -> None:
        """Take one event. Another API's reader overrides this."""
        if kind == b"error":
            self.error, self.last_event = data.decode(errors="replace") or "error", at
            return
        try:
            chunk = _decode(data)
        except (ValueError, RecursionError):
            if not (odd := self._odd_event(at, kind, data)):
                return
            chunk = odd
        self.last_event = at
        self.id, self.model = chunk.id or self.id, chunk.model or self.model
        if chunk.system_fingerprint:
            self.system_fingerprint = chunk.system_fingerprint
        if chunk.choices:
            choice = chunk.choices[0]
            if delta := choice.delta or choice.message:
                content, reasoning = delta.content or delta.refusal, delta.reasoning_content or delta.reasoning
                if isinstance(content, list):
                    reasoning = reasoning or "".join([_joined(part.thinking) for part in content])
                    content = _joined(content)
                self.add(at, content, reasoning, delta.tool_calls)
            elif choice.text:
                self.add(at, choice.text, None, None)
            if choice.logprobs:
                self.logprobs.append(choice.logprobs)
            if choice.finish_reason:
                self.finish_reason = choice.finish_reason
            if choice.usage:
                self.usage = merged(self.usage, choice.usage)
            if choice.error:
                self.error = choice.error
        elif chunk.message and not chunk.usage and not kind:
            self.error = chunk.message
        if chunk.usage:
            self.usage = merged(self.usage, chunk.usage)
        if chunk.timings:
            self.timings = chunk.timings
        if chunk.error:
            self.error = chunk.error

    def _odd_event(self, at: float, kind: bytes, data: bytes) -> Chunk | None:
        if data.strip() == b"[DONE]":
            self.done, self.last_event = True, at
        elif data.strip() and kind in (b"", b"message"):  # other kinds, such as pings, need not be JSON
            try:
                return _decode_leniently(data)
            except (ValueError, RecursionError):
                self.malformed = self.malformed or data
        return None

    def add(self, at: float, content: str | None, reasoning: str | None, calls: list[ToolCallDelta] | None) -> None:
        """Take what one chunk carried. Only something that is not empty counts as a token."""
        if content:
            self._content.append(content)
            self._content_times.append(at)
            if self.on_text:
                self._tell(self.on_text, content)
        if reasoning:
            self._reasoning.append(reasoning)
        called = bool(calls) and any([self._add_tool_call(call) for call in calls or ()])  # noqa: C419 (add them all)
        if called and self._first_tool_call is None:
            self._first_tool_call = at
        if content or reasoning or called:
            self.token_times.append(at)

    def _tell(self, on_text: Callable[[str], None], text: str) -> None:
        try:
            on_text(text)
        except Exception as error:
            self.on_text = None
            raise WireError("cancelled", f"on_text raised {type(error).__name__}") from error

    def _add_tool_call(self, delta: ToolCallDelta) -> bool:
        function = delta.function or Function()
        if not (delta.id or function.name or function.arguments):
            return False
        key = delta.index if delta.index is not None else delta.id or next(reversed(self._tool_calls), 0)
        call = self._tool_calls.setdefault(key, {"id": "", "name": "", "arguments": ""})
        call["id"], call["name"] = delta.id or call["id"], function.name or call["name"]
        arguments = function.arguments or ""
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        return True

    def close(self, at: float, complete: bool) -> None:
        """The body has ended, at `at`. Work out the texts and when the answer began."""
        if complete:
            self.feed([at], [b"\n\n"])  # a last event need not have its blank line
            if self.last_event is None and self.body.lstrip().startswith(b"{"):
                self.event(at, b"", bytes(self.body))
                self.done = self.whole = True
        text, reasoning = "".join(self._content), "".join(self._reasoning)
        start = 0
        if not reasoning:
            reasoning, start = _inline_reasoning(text)
        first_letter = len(text) - len(text[start:].lstrip())
        times = [] if self._first_tool_call is None else [self._first_tool_call]
        if first_letter < len(text):
            ends = list(accumulate(map(len, self._content))) if first_letter else []
            times.append(self._content_times[bisect_right(ends, first_letter)])
        self.first_answer = min(times, default=None)
        self.content = whole_characters(text[first_letter:] if start else text)
        self.reasoning = whole_characters(reasoning)
        self.tool_calls = [
            {
                "id": whole_characters(call["id"]),
                "type": "function",
                "function": {part: whole_characters(call[part]) for part in ("name", "arguments")},
            }
            for call in self._tool_calls.values()
        ]


def _inline_reasoning(text: str) -> tuple[str, int]:
    """Reasoning that was left in the content, and where the answer starts. A template may supply the opening tag."""
    for opening, closing in REASONING_MARKS.items():
        before, closed, _ = text.partition(closing)
        if before.lstrip().startswith(opening) or (closed and opening not in before):
            return before.lstrip().removeprefix(opening).strip(), len(before) + len(closed)
    return "", 0
