"""OpenAI's Responses API."""

from typing import Any

import msgspec

from metax_bench.simulator.blocks import BlockDialect, typed
from metax_bench.simulator.replies import ChatRequest

DELTAS = {"reasoning": "reasoning_text", "content": "output_text", "arguments": "function_call_arguments"}


class _Body(msgspec.Struct):
    model: str
    input: str | list[dict[str, Any]]
    instructions: str | None = None
    max_output_tokens: int | None = None
    ignore_eos: bool = False
    stream: bool = False


class Responses(BlockDialect):
    @staticmethod
    def read(body: bytes) -> ChatRequest:
        asked = msgspec.json.decode(body, type=_Body)
        system = [{"role": "system", "content": asked.instructions}] if asked.instructions else []
        turns = [{"role": "user", "content": asked.input}] if isinstance(asked.input, str) else asked.input
        return ChatRequest(
            asked.model, [*system, *turns], asked.max_output_tokens, ignore_eos=asked.ignore_eos, stream=asked.stream
        )

    def _item(self, place: int, done: bool = True) -> dict[str, Any]:
        kind, text, _ = self.blocks[place]
        item = {"id": f"{self.turn.id}-item-{place}", "status": "completed" if done else "in_progress"}
        if kind == "arguments":
            tool = self.tool(place)
            return item | {
                "type": "function_call",
                "call_id": tool["id"],
                "name": tool["name"],
                "arguments": text if done else "",
            }
        content = [{"type": DELTAS[kind], "text": text, "annotations": []}] if done else []
        rest = {"type": "message", "role": "assistant"} if kind == "content" else {"type": "reasoning", "summary": []}
        return {**item, **rest, "content": content}

    def _response(self, status: str, **fields: object) -> dict[str, object]:
        turn = self.turn
        head = {"id": turn.id, "object": "response", "created_at": int(turn.truth.arrived), "model": turn.model}
        return {**head, "status": status, "output": [], **fields}

    def _at(self, place: int) -> dict[str, object]:
        return {"item_id": f"{self.turn.id}-item-{place}", "output_index": place, "content_index": 0}

    def opening(self) -> bytes:
        return typed("response.created", response=self._response("in_progress"))

    def start(self, place: int) -> bytes:
        added = typed("response.output_item.added", output_index=place, item=self._item(place, done=False))
        if self.blocks[place].kind == "arguments":
            return added
        part = self._item(place)["content"][0] | {"text": ""}
        return added + typed("response.content_part.added", **self._at(place), part=part)

    def delta(self, place: int, text: str) -> bytes:
        return typed(f"response.{DELTAS[self.blocks[place].kind]}.delta", **self._at(place), delta=text)

    def stop(self, place: int) -> bytes:
        return typed("response.output_item.done", output_index=place, item=self._item(place))

    def end(self) -> bytes:
        response = self.whole()
        return typed(f"response.{response['status']}", response=response)

    def failure(self, message: str) -> bytes:
        error = {"code": "server_error", "message": message}
        return typed("response.failed", response=self._response("failed", error=error))

    def whole(self) -> dict[str, object]:
        count, cut = self.turn.usage, self.turn.finish_reason == "length"
        written = {"cache_write_tokens": count["cache_write"]} if "cache_write" in count else {}
        usage = {
            "input_tokens": count["prompt"],
            "output_tokens": count["completion"],
            "total_tokens": count["prompt"] + count["completion"],
            "input_tokens_details": {"cached_tokens": count["cache_read"], **written},
            "output_tokens_details": {"reasoning_tokens": count["reasoning"]},
        }
        return self._response(
            "incomplete" if cut else "completed",
            incomplete_details={"reason": "max_output_tokens"} if cut else None,
            output=[self._item(place) for place in range(len(self.blocks))],
            usage=None if self.turn.fault == "no_usage" else usage,
        )
