"""The one event loop on which every call runs.

It has a thread of its own, so blocking calls work inside Jupyter's loop, and a caller's slow coroutine
cannot delay a time stamp.
"""

import asyncio
import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from metax_bench.client.wire.poller import new_poller
from metax_bench.clocks import punctual

T = TypeVar("T")


class Engine:
    def __init__(self) -> None:
        self.loop = punctual(asyncio.SelectorEventLoop())
        self.poller = new_poller(self.loop)
        self._turns: deque[asyncio.Future[None]] = deque()
        threading.Thread(target=self.loop.run_forever, name="metax-bench", daemon=True).start()

    def turn(self) -> asyncio.Future[None]:
        """Await this before slow work. Few waiters go on at a time, and the sockets are read in between."""
        self._turns.append(future := self.loop.create_future())
        if len(self._turns) == 1:
            self.loop.call_soon(self._next_turn)
        return future

    def _next_turn(self) -> None:
        for _ in range(1 + min(len(self._turns) // 64, 3)):  # a backlog thins the load, so it gets a larger share
            if not (future := self._turns.popleft()).cancelled():
                future.set_result(None)
        if self._turns:
            self.loop.call_soon(self._next_turn)

    async def run_async(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` here on behalf of another event loop."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop))

    def run(self, work: Coroutine[Any, Any, T], tick: Callable[[], None] = lambda: None) -> T:
        """Block until `work` is done, calling `tick` now and then. An interrupt cancels it and lets it log first."""
        begun: list[asyncio.Task[T]] = []
        ended = threading.Event()

        def begin() -> None:
            begun.append(self.loop.create_task(work))
            begun[0].add_done_callback(lambda _: ended.set())

        try:
            self.loop.call_soon_threadsafe(begin)  # the work may be well under way before this returns
            while not ended.wait(0.25):
                tick()
        except BaseException:
            self.loop.call_soon_threadsafe(lambda: begun[0].cancel() if begun else ended.set())
            with contextlib.suppress(KeyboardInterrupt):
                ended.wait(10)
            raise
        return begun[0].result()


_engines: dict[int, Engine] = {}  # by process, because a forked child does not inherit the thread
_starting = threading.Lock()


def engine() -> Engine:
    with _starting:
        if os.getpid() not in _engines:
            _engines[os.getpid()] = Engine()
        return _engines[os.getpid()]
