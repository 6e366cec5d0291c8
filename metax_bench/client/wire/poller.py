"""Reading sockets, and saying when the bytes arrived."""

import asyncio
import select
import socket
import struct
import sys
import time
from time import perf_counter as now
from typing import Protocol

READ_SIZE = 65536
SO_TIMESTAMPNS, NOTES_SIZE = 35, 32  # Linux's socket option, and room for the note that it adds to each read
timespec = struct.Struct("ll").unpack


class Receiver(Protocol):
    socket: socket.socket

    def received(self, data: bytes, at: float, waited: float) -> None:
        """Take bytes (none at the stream's end) that arrived at `at` and lay unread for `waited` seconds."""

    def lost(self, error: OSError) -> None: ...


class Poller:
    """Stamps bytes when it reads them. This works everywhere."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def watch(self, receiver: Receiver) -> None:
        self._loop.add_reader(receiver.socket, self.read, receiver)

    def forget(self, receiver: Receiver) -> None:
        self._loop.remove_reader(receiver.socket)

    def prefer(self, receiver: Receiver, urgent: bool) -> None:
        """Say whether a socket should be read ahead of the others, where that is possible."""

    def catch_up(self) -> None:
        """Read the urgent sockets if they have waited, from amid work that keeps the loop from turning."""

    def read(self, receiver: Receiver) -> None:
        try:
            data = receiver.socket.recv(READ_SIZE)
        except BlockingIOError:
            return
        except OSError as error:
            receiver.lost(error)
        else:
            receiver.received(data, now(), 0.0)


if sys.platform == "linux":

    class KernelPoller(Poller):
        """Asks Linux when the bytes arrived, so that a late read is still stamped right.

        Chunks that meet in a socket share the later one's time. Sockets that await their first token are
        therefore read first, and the others a batch at a time.
        """

        BATCH = 64
        CROWD, NAP_S = 128, 0.001  # with this many sockets, waking for each chunk would cost more than reading it

        def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
            super().__init__(loop)
            self._receivers: dict[int, Receiver] = {}
            self._urgent, self._ordinary = select.epoll(), select.epoll()
            self._queues: dict[int, select.epoll] = {}
            self._wall_offset, self._drained = time.time() - now(), now()
            loop.add_reader(self._urgent, self._drain, self._urgent, -1)
            loop.add_reader(self._ordinary, self._drain_ordinary)

        def watch(self, receiver: Receiver) -> None:
            receiver.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            fd = receiver.socket.fileno()
            self._receivers[fd], self._queues[fd] = receiver, self._urgent
            self._urgent.register(fd, select.EPOLLIN)

        def forget(self, receiver: Receiver) -> None:
            fd = receiver.socket.fileno()
            if self._receivers.pop(fd, None):
                self._queues.pop(fd).unregister(fd)

        def prefer(self, receiver: Receiver, urgent: bool) -> None:
            fd, queue = receiver.socket.fileno(), self._urgent if urgent else self._ordinary
            if self._queues[fd] is not queue:
                self._queues[fd].unregister(fd)
                self._queues[fd] = queue
                queue.register(fd, select.EPOLLIN)

        def catch_up(self) -> None:
            if now() - self._drained > self.NAP_S:
                self._drain(self._urgent, -1)

        def _drain_ordinary(self) -> None:
            if self._drain(self._ordinary, self.BATCH) < self.BATCH and len(self._receivers) >= self.CROWD:
                self._loop.remove_reader(self._ordinary)
                self._loop.call_later(self.NAP_S, self._loop.add_reader, self._ordinary, self._drain_ordinary)

        def _drain(self, queue: select.epoll, most: int) -> int:
            # The kernel stamps by the wall clock, which can be set. Follow it, unless we were interrupted just now.
            before, wall, after = now(), time.time(), now()
            if after - before < 20e-6:
                self._wall_offset = wall - before
            ready = queue.poll(0, most)
            for fd, _ in ready:
                self.read(self._receivers[fd])
            self._drained = now()
            return len(ready)

        def read(self, receiver: Receiver) -> None:
            try:
                data, notes, _, _ = receiver.socket.recvmsg(READ_SIZE, NOTES_SIZE)
            except BlockingIOError:
                return
            except OSError as error:
                receiver.lost(error)
                return
            at = read_at = now()
            if notes:
                seconds, nanoseconds = timespec(notes[0][2])
                at = seconds - self._wall_offset + nanoseconds * 1e-9
            receiver.received(data, at if at < read_at else read_at, read_at - at)


def new_poller(loop: asyncio.AbstractEventLoop) -> Poller:
    if sys.platform == "linux":
        return KernelPoller(loop)
    return Poller(loop)
