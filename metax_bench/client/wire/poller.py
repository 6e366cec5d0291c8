"""Reading sockets, and saying when the bytes arrived."""

import asyncio
import enum
import select
import socket
import struct
import sys
import time
from heapq import heappop, heappush
from time import perf_counter as now
from typing import Protocol

READ_SIZE = 65536
SO_TIMESTAMPNS, NOTES_SIZE = 35, 32  # Linux's socket option, and room for the note that it adds to each read
timespec = struct.Struct("ll").unpack


class Haste(enum.IntEnum):
    """How soon a socket is read, where that can be chosen."""

    FIRST = 0  # it awaits its first token
    EVERY = 1  # each of its chunks needs its own time
    SPARE = 2  # only its end does
    RESTING = 3  # not until its pause is over, or it falls silent


class Receiver(Protocol):
    socket: socket.socket

    def received(self, data: bytes, at: float, waited: float) -> None:
        """Take bytes (none at the stream's end) that arrived at `at` and lay unread for `waited` seconds."""

    def lost(self, error: OSError) -> None: ...


class Poller:
    """Stamps bytes when it reads them. This works everywhere."""

    stamps_arrivals = False

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def watch(self, receiver: Receiver) -> None:
        self._loop.add_reader(receiver.socket, self.read, receiver)

    def forget(self, receiver: Receiver) -> None:
        self._loop.remove_reader(receiver.socket)

    def prefer(self, receiver: Receiver, haste: Haste) -> None: ...

    def rest(self, receiver: Receiver, seconds: float, gap_s: float) -> None:
        """Leave a socket unread for so long, while chunks come at this gap. Only if it `stamps_arrivals`."""

    def acknowledge(self, receiver: Receiver) -> None:
        """After a rest. A server that uses Nagle's algorithm holds its next chunks back until it hears from us."""

    def catch_up(self) -> None:
        """Read what is most pressing if it has waited, from amid work that keeps the loop from turning."""

    def read(self, receiver: Receiver) -> bool:
        """Whether the socket had anything to say."""
        try:
            data = receiver.socket.recv(READ_SIZE)
        except BlockingIOError:
            return False
        except OSError as error:
            receiver.lost(error)
        else:
            receiver.received(data, now(), 0.0)
        return True


if sys.platform == "linux":

    class KernelPoller(Poller):
        """Asks Linux when the bytes arrived, so that a late read is still stamped right.

        Chunks that meet in a socket share the later one's time. Sockets that await their first token are
        therefore read at once, and the others in rounds of a few each.
        """

        stamps_arrivals = True
        EVERY_A_ROUND, SPARE_A_ROUND = 96, 24
        SILENT_GAPS = 1.25
        CROWD, NAP_S = 128, 0.001  # with this many sockets, waking for each chunk would cost more than reading it

        def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
            super().__init__(loop)
            self._receivers: dict[int, Receiver] = {}
            self._queues = self._first, self._every, self._spare, self._resting = [select.epoll() for _ in Haste]
            self._places: dict[int, select.epoll] = {}
            self._due: dict[int, float] = {}  # when each resting socket's pause is over
            self._pauses: list[tuple[float, int]] = []  # the same as a heap, which keeps outdated entries
            self._newly_resting: set[int] = set()
            self._gap_s = self._listened = 0.0
            self._next_round: asyncio.Handle | None = None  # without one, a chunk starts a round
            self._wall_offset, self._drained = time.time() - now(), now()
            loop.add_reader(self._first, self._drain, self._first, -1)
            self._await_chunks()

        def watch(self, receiver: Receiver) -> None:
            receiver.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            fd = receiver.socket.fileno()
            self._receivers[fd], self._places[fd] = receiver, self._first
            self._first.register(fd, select.EPOLLIN)

        def forget(self, receiver: Receiver) -> None:
            fd = receiver.socket.fileno()
            if self._receivers.pop(fd, None):
                self._places.pop(fd).unregister(fd)
                self._due.pop(fd, None)

        def prefer(self, receiver: Receiver, haste: Haste) -> None:
            fd, queue = receiver.socket.fileno(), self._queues[haste]
            if self._places[fd] is not queue:
                self._places[fd].unregister(fd)
                self._places[fd] = queue
                self._due.pop(fd, None)
                queue.register(fd, select.EPOLLIN | select.EPOLLET if queue is self._resting else select.EPOLLIN)

        def rest(self, receiver: Receiver, seconds: float, gap_s: float) -> None:
            self.prefer(receiver, Haste.RESTING)
            self._gap_s += (gap_s - self._gap_s) / 64 if self._due else gap_s - self._gap_s
            self._set_due(fd := receiver.socket.fileno(), now() + seconds)
            self._newly_resting.add(fd)
            if not self._next_round:
                self._nap(self.NAP_S)

        def acknowledge(self, receiver: Receiver) -> None:
            receiver.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

        def catch_up(self) -> None:
            if now() - self._drained > self.NAP_S:
                self._drain(self._first, -1)
                self._drain(self._every, self.EVERY_A_ROUND)

        def _await_chunks(self) -> None:
            self._next_round = None
            self._loop.add_reader(self._every, self._go_round)
            self._loop.add_reader(self._spare, self._go_round)

        def _nap(self, seconds: float) -> None:
            if self._next_round:
                self._next_round.cancel()
            else:
                self._loop.remove_reader(self._every)
                self._loop.remove_reader(self._spare)
            self._next_round = self._loop.call_later(seconds, self._go_round)

        def _go_round(self) -> None:
            every = self._drain(self._every, self.EVERY_A_ROUND)
            spare = max(self._drain(self._spare, self.SPARE_A_ROUND), self._read_rested())
            if self._due or (every + spare and len(self._receivers) >= self.CROWD):
                self._nap(0 if every == self.EVERY_A_ROUND or spare == self.SPARE_A_ROUND else self.NAP_S)
            elif self._next_round:
                self._await_chunks()

        def _set_due(self, fd: int, instant: float) -> None:
            self._due[fd] = instant
            heappush(self._pauses, (instant, fd))

        def _wake_the_silent(self, instant: float) -> None:
            """Which sockets got bytes can be had for a fraction of a read. One that got none may have ended."""
            heard = dict(self._resting.poll(0, len(self._due) + 1))
            for fd in self._due.keys() - heard - self._newly_resting:
                self._set_due(fd, min(instant, self._due[fd]))
            self._newly_resting.clear()
            self._listened = instant

        def _read_rested(self) -> int:
            pauses, instant, count = self._pauses, now(), 0
            if self._due and instant - self._listened > self.SILENT_GAPS * self._gap_s:
                self._wake_the_silent(instant)
            while pauses and pauses[0][0] <= instant and count < self.SPARE_A_ROUND:
                due, fd = heappop(pauses)
                if self._due.get(fd) == due:
                    count += 1
                    if not self.read(receiver := self._receivers[fd]):
                        self.prefer(receiver, Haste.SPARE)  # its next chunk may as well wake us
            return count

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

        def read(self, receiver: Receiver) -> bool:
            try:
                data, notes, _, _ = receiver.socket.recvmsg(READ_SIZE, NOTES_SIZE)
            except BlockingIOError:
                return False
            except OSError as error:
                receiver.lost(error)
                return True
            at = read_at = now()
            if notes:
                seconds, nanoseconds = timespec(notes[0][2])
                at = seconds - self._wall_offset + nanoseconds * 1e-9
            receiver.received(data, at if at < read_at else read_at, read_at - at)
            return True


def new_poller(loop: asyncio.AbstractEventLoop) -> Poller:
    if sys.platform == "linux":
        return KernelPoller(loop)
    return Poller(loop)
