"""What to ask, and how the call is labelled in the evidence."""

import dataclasses
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256

Message = Mapping[str, Any]


def encode(body: Mapping[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(body)
    except (TypeError, UnicodeError) as error:
        raise SettingsError(f"The request cannot be written as JSON: {error}.") from None


def text_of(message: Message, api: str) -> str:
    """For an API that takes nothing but text."""
    content = message.get("content") or ""
    if message.get("tool_calls") or not (isinstance(content, str) or all("text" in part for part in content)):
        raise SettingsError(f"--api {api} takes only text, and a prompt has an image or a tool call. Use --api chat.")
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def new_nonce() -> str:
    """Random digits: tokenizers cut these into a steady number of tokens, which they do not for hex."""
    return f"{secrets.randbelow(10**12):012d}"


@dataclasses.dataclass(kw_only=True, slots=True)
class Request:
    model: str
    messages: Sequence[Message]
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # max_tokens, tools, temperature, …
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict)
    nonce: str | None = None  # goes in front of the first message, so that no cache has seen the prompt
    item: str | None = None
    phase: str = "measure"
    group: str | None = None
    target: str | None = None  # a job sets it, from the model's qualified name
    session: str | None = None
    turn: int | None = None
    attempt: int = 1
    retries: int = 0  # how many more attempts a 429, a 5xx or a lost connection may get
    input_tokens: int | None = None  # the length that a generated prompt is meant to have
    patient: bool = False  # the time-out then limits each silence, and not the whole call
    every_chunk: bool = False  # whether its chunks need their own times even in a crowd, as for a limit on the gaps
    draw: float | None = None  # a job sets it, for the sample of a crowd
    case: dict[str, Any] | None = None  # if given, the reply's text is saved with it in replies.jsonl
    timeout_s: float | None = None  # instead of the client's
    path: str = "/chat/completions"
    raw: bytes | None = None  # a body to send as it is; `messages` and `parameters` then only describe it
    shaped: bool = False  # whether we wrote `raw` ourselves, from the target's options

    def body(self) -> bytes:
        """As a chat completion, unless it is `raw`."""
        return encode(self.chat_body()) if self.raw is None else self.raw

    def chat_body(self) -> dict[str, Any]:
        if not self.messages or not all(isinstance(message, Mapping) for message in self.messages):
            raise SettingsError('messages must be a list such as [{"role": "user", "content": "你好"}].')
        parameters = {name: value for name, value in self.parameters.items() if value is not None}
        if parameters.get("n", 1) != 1 or parameters.get("model"):
            raise SettingsError("Every call has one reply from its own model: leave out n and model.")
        streaming = (
            {"stream": True, "stream_options": {"include_usage": True}} if parameters.get("stream", True) else {}
        )
        return {"model": self.model, "messages": self._sent(), **streaming, **parameters}

    def _sent(self) -> Sequence[Message]:
        if not self.nonce:
            return self.messages
        first, *rest = self.messages
        content = first.get("content") or ""
        prefix = f"{self.nonce}\n"
        marked = prefix + content if isinstance(content, str) else [{"type": "text", "text": prefix}, *content]
        return [{**first, "content": marked}, *rest]

    def prompt_sha256(self) -> str:
        return json_sha256(self.messages)
