"""A reply that comes in one piece and holds no text, such as embeddings."""

from typing import Any

import msgspec

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.request import text_of

_OF_WRITING = ("messages", "stream", "stream_options", "max_tokens")


def inputs(chat: dict[str, Any], api: str) -> tuple[list[str], dict[str, Any]]:
    """Each message as one input, and the fields that still mean something where no text is written."""
    texts = [text_of(message, api) for message in chat["messages"]]
    return texts, {name: value for name, value in chat.items() if name not in _OF_WRITING}


class Envelope(msgspec.Struct):
    id: Any = None
    model: Any = None
    usage: dict[str, Any] | None = None
    error: Any = None


class WholeReply(Reply):
    def feed(self, times: list[float], pieces: list[bytes]) -> None:
        self.body += b"".join(pieces)

    def close(self, at: float, complete: bool) -> None:
        self.whole = True
        if not (complete and self.body.strip()):
            return
        self.last_event, self.done = at, True
        try:
            if self.answers():
                self.token_times.append(at)
        except (ValueError, TypeError, RecursionError):
            self.malformed = bytes(self.body[:1000])

    def answers(self) -> bool:
        """Whether the body holds what was asked for. Raises ValueError if it has another form."""
        return True

    def take(self, envelope: Envelope) -> None:
        self.id, self.model, self.usage, self.error = envelope.id, envelope.model, envelope.usage, envelope.error

    def asked(self, field: str) -> Any:
        return msgspec.json.decode(self.request, type=dict[str, Any]).get(field)
