"""Server-sent events, as the HTML standard defines them, from bytes cut anywhere."""

from codecs import BOM_UTF8
from itertools import repeat

from metax_bench.client.wire.exchange import WireError

MAX_EVENT_BYTES = 16 << 20

Event = tuple[float, bytes, bytes]  # when its last byte arrived, its type, its data


def _one_each(pieces: list[bytes]) -> list[bytes] | None:
    """The data of pieces that are one plain event each, as nearly all are."""
    data = [piece[6:-2] for piece in pieces if piece[:6] == b"data: " and piece[-2:] == b"\n\n"]
    text = b"".join(data)
    return data if len(data) == len(pieces) and b"\n" not in text and b"\r" not in text else None


class EventStream:
    def __init__(self) -> None:
        self._line = bytearray()  # the start of a line that has not ended yet
        self._after_cr = self._begun = False
        self._type = b""
        self._data: list[bytes] = []

    def feed(self, times: list[float], pieces: list[bytes]) -> list[Event]:
        """The events that these pieces complete."""
        if (
            self._begun
            and not (self._line or self._after_cr or self._data or self._type)
            and (each := _one_each(pieces))
        ):
            return list(zip(times, repeat(b""), each))
        events: list[Event] = []
        data = self._data
        for at, piece in zip(times, pieces, strict=True):
            plain = self._begun and not self._line and not self._after_cr and piece[-1:] == b"\n"
            for line in piece.splitlines() if plain else self._mend(piece):
                if line[:6] == b"data: ":
                    data.append(line[6:])
                elif line:
                    self._field(line)
                else:
                    if data:
                        events.append((at, self._type, b"\n".join(data)))
                        data.clear()
                    self._type = b""
        if len(self._line) + sum(map(len, data)) > MAX_EVENT_BYTES:
            raise WireError("too_large", f"One event passed the limit of {MAX_EVENT_BYTES >> 20} MiB")
        return events

    def _mend(self, piece: bytes) -> list[bytes]:
        """The whole lines, where a cut fell inside a line, a CRLF or the byte order mark."""
        if not piece:
            return []
        if self._after_cr:
            piece = piece.removeprefix(b"\n")
        self._after_cr = piece.endswith(b"\r")
        end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
        if not end:
            self._line += piece
            return []
        text, self._line = bytes(self._line) + piece[:end], bytearray(piece[end:])
        if not self._begun:
            text, self._begun = text.removeprefix(BOM_UTF8), True
        return text.splitlines()

    def _field(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.append(value)
        elif name == b"event":
            self._type = value
        elif name == b"error":  # not in the standard, but how older llama.cpp reports a failure
            self._type = name
            self._data.append(value)
