"""The chat completions API, spelt as vLLM spells it."""

from typing import Any

import msgspec

from metax_bench.simulator.backend import Piece
from metax_bench.simulator.logprobs import made_up
from metax_bench.simulator.replies import ChatRequest
from metax_bench.simulator.wire import Dialect, error_body, event

DONE = b"data: [DONE]\n\n"


class ChatCompletions(Dialect):
    _calls_begun = _scored = 0

    @staticmethod
    def read(body: bytes) -> ChatRequest:
        return msgspec.json.decode(body, type=ChatRequest)

    def _body(self, kind: str, **fields: object) -> dict[str, object]:
        turn = self.turn
        return {"id": turn.id, "object": kind, "created": int(turn.truth.arrived), "model": turn.model, **fields}

    def _chunk(self, delta: object, finish_reason: str | None = None, **fields: object) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, **fields}
        return event(self._body("chat.completion.chunk", choices=[choice]))

    def _logprobs(self, pieces: list[Piece]) -> dict[str, Any]:
        """The field for the next pieces of the reply, if it was asked for."""
        if not (ask := self.ask).logprobs:
            return {}
        places, self._scored = enumerate(pieces, self._scored), self._scored + len(pieces)
        entries = [made_up(ask.model, ask.text(), place, piece.text, ask.top_logprobs or 0) for place, piece in places]
        return {"logprobs": {"content": entries}}

    def _call(self, place: int, arguments: str) -> dict[str, Any]:
        function = {"name": self.turn.script.tool_calls[place].get("name"), "arguments": arguments}
        return {"index": place, "id": f"{self.turn.id}-{place}", "type": "function", "function": function}

    def _usage(self) -> dict[str, object]:
        count = self.turn.usage
        written = {"cache_write_tokens": count["cache_write"]} if "cache_write" in count else {}
        return {
            "prompt_tokens": count["prompt"],
            "completion_tokens": count["completion"],
            "total_tokens": count["prompt"] + count["completion"],
            "prompt_tokens_details": {"cached_tokens": count["cache_read"], **written},
            "completion_tokens_details": {"reasoning_tokens": count["reasoning"]},
        }

    def opening(self) -> bytes:
        return b"" if self.turn.settings.no_role_chunk else self._chunk({"role": "assistant", "content": ""})

    def token(self, piece: Piece) -> bytes:
        if piece.kind != "arguments":
            field = "content" if piece.kind == "content" else "reasoning_content"
            return self._chunk({field: piece.text}, **self._logprobs([piece]))
        if piece.call < self._calls_begun:
            return self._chunk({"tool_calls": [{"index": piece.call, "function": {"arguments": piece.text}}]})
        self._calls_begun += 1
        return self._chunk({"tool_calls": [self._call(piece.call, piece.text)]})

    def _usage_chunk(self, kind: str) -> bytes:
        wanted = (self.ask.stream_options or {}).get("include_usage") and self.turn.fault != "no_usage"
        return event(self._body(kind, choices=[], usage=self._usage())) if wanted else b""

    def closing(self) -> bytes:
        return self._chunk({}, self.turn.finish_reason) + self._usage_chunk("chat.completion.chunk") + DONE

    def failure(self, message: str) -> bytes:
        return event(error_body(message)) + DONE

    def whole(self) -> object:
        def said(kind: str, call: int = 0) -> str:
            return "".join(piece.text for piece in self.turn.pieces if (piece.kind, piece.call) == (kind, call))

        calls = [self._call(place, said("arguments", place)) for place in range(len(self.turn.script.tool_calls))]
        extras = {"reasoning_content": said("reasoning"), "tool_calls": calls}
        message = {"role": "assistant", "content": said("content"), **{k: v for k, v in extras.items() if v}}
        choice = {"index": 0, "message": message, "finish_reason": self.turn.finish_reason}
        choice |= self._logprobs(self.turn.pieces)
        usage = None if self.turn.fault == "no_usage" else self._usage()
        return self._body("chat.completion", choices=[choice], usage=usage)
