"""What the Responses and Messages streams share: events that are JSON objects with a `type`."""

import json
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from metax_bench.client.dialects.chat import Function, Reply, ToolCallDelta

E = TypeVar("E", bound=msgspec.Struct)


class TypedReply(Reply, Generic[E]):
    shape: ClassVar[Any]

    def take(self, at: float, event: E) -> None:
        raise NotImplementedError

    def event(self, at: float, kind: bytes, data: bytes) -> None:
        if kind == b"error":
            return super().event(at, kind, data)
        if kind == b"ping" or data.strip() in (b"", b"[DONE]"):
            return None
        try:  # json takes the half of a surrogate pair that msgspec would refuse
            event = msgspec.convert(
                json.loads(data.decode(errors="replace"), parse_constant=lambda _: None), self.shape
            )
        except (ValueError, RecursionError):
            self.malformed = self.malformed or data
            return None
        self.last_event = at
        return self.take(at, event)

    def add_call(self, at: float, index: int, id: str | None, name: str | None, arguments: Any) -> None:
        self.add(at, None, None, [ToolCallDelta(index, id, Function(name, arguments))])
