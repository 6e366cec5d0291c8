"""What the Responses and Messages APIs share: a reply made of blocks, each opened, filled and closed."""

from abc import abstractmethod
from typing import Any

from metax_bench.simulator.backend import Piece, Turn
from metax_bench.simulator.replies import ChatRequest
from metax_bench.simulator.wire import Dialect, event


def typed(kind: str, **fields: object) -> bytes:
    return event({"type": kind, **fields}, kind)


class BlockDialect(Dialect):
    """A block is a Piece that holds all of its text."""

    def __init__(self, ask: ChatRequest, turn: Turn) -> None:
        super().__init__(ask, turn)
        texts: dict[Piece, list[str]] = {}
        for piece in turn.pieces:
            texts.setdefault(piece._replace(text=""), []).append(piece.text)
        self.blocks = [block._replace(text="".join(parts)) for block, parts in texts.items()]
        self._places = {block: place for place, block in enumerate(texts)}
        self._open: int | None = None

    @abstractmethod
    def start(self, place: int) -> bytes: ...

    @abstractmethod
    def delta(self, place: int, text: str) -> bytes: ...

    @abstractmethod
    def stop(self, place: int) -> bytes: ...

    @abstractmethod
    def end(self) -> bytes: ...

    def tool(self, place: int) -> dict[str, Any]:
        call = self.blocks[place].call
        return {"id": f"{self.turn.id}-{call}", "name": self.turn.script.tool_calls[call].get("name")}

    def _stop_open(self) -> bytes:
        return b"" if self._open is None else self.stop(self._open)

    def token(self, piece: Piece) -> bytes:
        place = self._places[piece._replace(text="")]
        between = b"" if place == self._open else self._stop_open() + self.start(place)
        self._open = place
        return between + self.delta(place, piece.text)

    def closing(self) -> bytes:
        return self._stop_open() + self.end()
