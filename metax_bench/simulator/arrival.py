"""When a request really arrived. A busy simulator reads it late, and that must not look like the client's error."""

import socket
import sys
import time
from typing import Any

from aiohttp import web

from metax_bench.client.wire.poller import NOTES_SIZE, SO_TIMESTAMPNS, timespec

_arrivals: dict[int, float] = {}  # by descriptor: when its latest bytes came, on the clock of time.perf_counter


class _Stamped(socket.socket):
    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        return stamped(connection), address

    def recv(self, size: int, flags: int = 0) -> bytes:
        data, notes, _, _ = self.recvmsg(size, NOTES_SIZE, flags)
        seconds, nanoseconds = timespec(notes[0][2]) if notes else (time.time(), 0)
        _arrivals[self.fileno()] = time.perf_counter() - (time.time() - seconds - nanoseconds * 1e-9)
        return data


def stamped(listener: socket.socket) -> socket.socket:
    """The socket, made to note the kernel's time of arrival where there is one."""
    if sys.platform == "linux":
        listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        listener = _Stamped(listener.family, listener.type, socket.IPPROTO_TCP, listener.detach())
    return listener


def arrival(request: web.Request) -> float:
    """When the last byte of a request that has been read came in."""
    connection = request.get_extra_info("socket")
    return _arrivals.get(connection.fileno() if connection else -1) or time.perf_counter()
