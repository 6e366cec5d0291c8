"""The recorder's server. Whoever uses it says, in `answer`, which requests may pass."""

import asyncio
import contextlib
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from aiohttp import web

from metax_bench.client.chat import MetaXClient
from metax_bench.client.result import ChatResult
from metax_bench.recorder.relay import Relay, relay_at
from metax_bench.recorder.requests import Body

Call = Callable[[Relay], Coroutine[Any, Any, ChatResult | None]]


class RefusedError(Exception):
    """A request is not forwarded. `reason` is published, and `cure` is only for the program."""

    def __init__(self, status: int, reason: str, cure: str = "") -> None:
        self.status, self.reason, self.cure = status, reason, cure


class Recorder(ABC):
    """A call whose program has hung up is cancelled after `linger_s`. With None, it runs to its end."""

    def __init__(self, client: MetaXClient, most_bytes: int, linger_s: float | None) -> None:
        self.client, self._most_bytes, self._linger_s = client, most_bytes, linger_s
        self.key = f"metax-{secrets.token_hex(16)}"
        self.halt = asyncio.Event()  # set when no further request will be forwarded
        self.forwarded = 0
        self._calls: set[asyncio.Task[ChatResult | None]] = set()
        self._error: BaseException | None = None

    @abstractmethod
    async def answer(self, incoming: web.Request) -> web.StreamResponse:
        """`forward` a request that has the recorder's key, or raise RefusedError."""

    @abstractmethod
    def note_refusal(self, reason: str) -> None: ...

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Yield its address. When the block ends, every request that it forwarded has been logged."""
        app = web.Application(client_max_size=self._most_bytes)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
            self.halt.set()
            if self._calls:  # one that outlives its program is paid for all the same, so we wait to see its usage
                await asyncio.wait(self._calls)
        finally:
            self.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
            await runner.cleanup()
        if self._error:
            raise self._error

    def cancel(self) -> None:
        """Forward nothing more, and give up the calls in flight."""
        self.halt.set()
        for call in self._calls:
            call.cancel()

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        offered = (incoming.headers.get(name, "").removeprefix("Bearer ") for name in ("authorization", "x-api-key"))
        if not any(secrets.compare_digest(key.encode(errors="replace"), self.key.encode()) for key in offered):
            return error_response(401, "This is not the recorder's key. Take it from OPENAI_API_KEY.")
        try:
            return await self.answer(incoming)
        except RefusedError as refusal:
            self.note_refusal(refusal.reason[:200])
            return error_response(refusal.status, f"The recorder refused {refusal.reason}. {refusal.cure}".strip())

    async def body_of(self, incoming: web.Request, path: str) -> Body:
        try:
            return Body(path, await incoming.read(), self.client.target.options)
        except web.HTTPRequestEntityTooLarge:
            raise RefusedError(413, f"a request of over {self._most_bytes >> 10:,} KiB") from None
        except (ValueError, RecursionError):
            raise RefusedError(400, "a body that is not a request") from None

    async def forward(self, incoming: web.Request, path: str, call: Call) -> web.StreamResponse:
        """Make the call, and pass its reply on. It may still raise RefusedError, before it sends."""
        if self.halt.is_set():
            return error_response(400, "The recording is over.")
        relay = relay_at(path, self.client.target.secrets)
        task = self._start(call(relay))
        task.add_done_callback(lambda _: relay.passed.put_nowait(None))
        try:
            data = await relay.passed.get()
            if relay.status is None or 300 <= relay.status < 400 or (data is None and relay.withheld):
                await asyncio.wait([task])
                return _failure(task)
            return await _pass_on(incoming, relay.status, relay, data)
        finally:
            if self._linger_s is not None and not task.done():
                asyncio.get_running_loop().call_later(self._linger_s, task.cancel)

    async def outlasting(self, call: Coroutine[Any, Any, ChatResult | None]) -> ChatResult | None:
        """Make a call to its end, even if its program hangs up. If it raises an error, so does `serving`."""
        await asyncio.wait([task := self._start(call)])
        return None if task.cancelled() or task.exception() else task.result()

    def _start(self, call: Coroutine[Any, Any, ChatResult | None]) -> "asyncio.Task[ChatResult | None]":
        self.forwarded += 1
        self._calls.add(task := asyncio.create_task(call))
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: "asyncio.Task[ChatResult | None]") -> None:
        self._calls.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, RefusedError):
            self._error = self._error or error
            self.halt.set()


def error_response(status: int, message: str) -> web.Response:
    """In a form that the SDKs of both OpenAI and Anthropic read."""
    return web.json_response({"type": "error", "error": {"type": "recorder", "message": message}}, status=status)


def _failure(task: "asyncio.Task[ChatResult | None]") -> web.Response:
    if not task.cancelled() and isinstance(error := task.exception(), RefusedError):
        raise error
    result = None if task.cancelled() or task.exception() else task.result()
    status = 504 if result and result.record.error_kind == "timeout" else 502
    cause = (result and result.record.error) or ""
    return error_response(status, f"The target gave no reply that the recorder can pass on. {cause}".strip())


async def _pass_on(incoming: web.Request, status: int, relay: Relay, data: bytes | None) -> web.StreamResponse:
    response = web.StreamResponse(status=status, headers=relay.headers)
    with contextlib.suppress(ConnectionError):
        await response.prepare(incoming)
        while data is not None:
            await response.write(data)
            data = await relay.passed.get()
        if incoming.transport and (relay.withheld or not relay.complete):
            incoming.transport.close()  # a broken reply must not look whole
    return response
