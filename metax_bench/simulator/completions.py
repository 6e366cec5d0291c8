"""The completions API: a bare prompt in, and bare text out."""

from typing import Any

import msgspec

from metax_bench.simulator.backend import Piece
from metax_bench.simulator.chat import DONE, ChatCompletions
from metax_bench.simulator.replies import ChatRequest
from metax_bench.simulator.wire import event


class _Body(msgspec.Struct):
    model: str
    prompt: str | tuple[str]
    max_tokens: int | None = 16  # the API's own default
    ignore_eos: bool = False
    stream: bool = False
    stream_options: dict[str, Any] | None = None


class Completions(ChatCompletions):
    """The API has one kind of text, so reasoning arrives as part of it."""

    @staticmethod
    def read(body: bytes) -> ChatRequest:
        asked = msgspec.json.decode(body, type=_Body)
        return ChatRequest(
            asked.model,
            [{"role": "user", "content": "".join(asked.prompt)}],
            asked.max_tokens,
            ignore_eos=asked.ignore_eos,
            stream=asked.stream,
            stream_options=asked.stream_options,
        )

    def _text(self, text: str, finish_reason: str | None = None, **fields: object) -> dict[str, object]:
        choice = {"index": 0, "text": text, "logprobs": None, "finish_reason": finish_reason}
        return self._body("text_completion", choices=[choice], **fields)

    def opening(self) -> bytes:
        return b""

    def token(self, piece: Piece) -> bytes:
        return event(self._text(piece.text))

    def closing(self) -> bytes:
        return event(self._text("", self.turn.finish_reason)) + self._usage_chunk("text_completion") + DONE

    def whole(self) -> object:
        usage = None if self.turn.fault == "no_usage" else self._usage()
        return self._text("".join(piece.text for piece in self.turn.pieces), self.turn.finish_reason, usage=usage)
