"""The openai SDK over a MetaXClient, through the SDK's public `http_client`: every request takes our one path."""

import asyncio
import concurrent.futures
import contextlib
import queue
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any

import httpx2
import msgspec
import openai

from metax_bench.client.dialects import dialect_at
from metax_bench.client.options import merge_patch
from metax_bench.client.request import Request, encode
from metax_bench.client.shaping import cap_of, overrides
from metax_bench.client.wire.exchange import Reader, WireError
from metax_bench.errors import SettingsError

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

CLOSE_S = 10.0  # for a server to end its reply after [DONE]
PLACEHOLDER_KEY = "held-by-metax-bench"
_OF_THE_CONNECTION = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding", "authorization")

Head = tuple[int, dict[str, str]]
Arrival = Head | bytes | Exception | None  # None, or what broke it, ends a reply


class _Passage(Reader):
    """Carries one request on the engine's loop, and `tell`s the SDK's side of each arrival."""

    def __init__(
        self, client: "MetaXClient", sent: httpx2.Request, unsent: set[Any], tell: Callable[[Arrival], None]
    ) -> None:
        super().__init__()
        base, url = client.target.base_url, str(sent.url)
        if not url.startswith(f"{base}/"):
            raise SettingsError(f"This client calls only {base}. Make another MetaXClient for another server.")
        self._client, self._tell, self._path = client, tell, url.removeprefix(base)
        self._reply = dialect_at(self._path).reply()
        headers = {k: v for k, v in sent.headers.items() if k not in _OF_THE_CONNECTION and (k, v) not in unsent}
        self._headers = {name: value for name, value in headers.items() if not name.startswith("x-stainless-")}
        self._request = self._call(sent) if sent.method == "POST" else None
        self._failure: WireError | None = None
        self._task: asyncio.Task[None] | None = None
        self.ended: concurrent.futures.Future[None] = asyncio.run_coroutine_threadsafe(
            self._carry(sent.method), client.engine.loop
        )

    def _call(self, sent: httpx2.Request) -> Request:
        self._client.log.check()
        raw, body, options = sent.content, {}, self._client.target.options
        with contextlib.suppress(ValueError):  # an upload is not JSON
            body = msgspec.json.decode(raw, type=dict[str, Any])
        if body and options.of_body:
            raw = encode(body := merge_patch(body | overrides(options), options.patch))
        return Request(
            model=str(body.get("model") or ""),
            messages=body.get("messages") or [{"content": raw.decode(errors="replace")}],
            parameters={"max_tokens": cap_of(body)},
            headers=self._headers,
            path=self._path,
            raw=raw,
            patient=True,
            timeout_s=sent.extensions.get("timeout", {}).get("read"),
        )

    async def _carry(self, method: str) -> None:
        self._task = asyncio.current_task()
        ending: Exception | None = None
        try:
            if self._request:
                await self._client.call(self._request, reply=self._reply, listener=self)
            else:
                await self._client.get(self._path, headers=self._headers, method=method, listener=self)
            if self._failure and not self._reply.done:
                kind = httpx2.ReadTimeout if self._failure.kind == "timeout" else httpx2.ReadError
                ending = kind(str(self._failure))
        except asyncio.CancelledError:
            ending = httpx2.ReadError("The call was cancelled")
        except Exception as error:
            ending = error
        self._tell(ending)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self._tell((status, headers))

    def feed(self, times: list[float], pieces: list[bytes]) -> None:
        if pieces:
            self._tell(b"".join(pieces))

    def broke(self, failure: WireError) -> None:
        self._failure = failure

    def abandon(self) -> None:
        """The SDK stops reading at [DONE], which is no reason to cancel."""
        self._client.engine.loop.call_soon_threadsafe(lambda: self._reply.done or (self._task and self._task.cancel()))


def _checked(arrival: Arrival) -> Any:
    if isinstance(arrival, Exception):
        raise arrival
    return arrival


class _Call(httpx2.SyncByteStream):
    def __init__(self, client: "MetaXClient", request: httpx2.Request, unsent: set[Any]) -> None:
        self._arrivals: queue.SimpleQueue[Arrival] = queue.SimpleQueue()
        self._passage = _Passage(client, request, unsent, self._arrivals.put)

    def response(self) -> httpx2.Response:
        try:
            status, headers = _checked(self._arrivals.get())
        except BaseException:
            self.close()
            raise
        return httpx2.Response(status, headers=_encoded(headers), stream=self)

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: _checked(self._arrivals.get()), None)

    def close(self) -> None:
        """Returns once the call is in the log."""
        self._passage.abandon()
        concurrent.futures.wait([self._passage.ended], timeout=CLOSE_S)


class _AsyncCall(httpx2.AsyncByteStream):
    def __init__(self, client: "MetaXClient", request: httpx2.Request, unsent: set[Any]) -> None:
        self._arrivals: asyncio.Queue[Arrival] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def tell(arrival: Arrival) -> None:
            with contextlib.suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(self._arrivals.put_nowait, arrival)

        self._passage = _Passage(client, request, unsent, tell)

    async def response(self) -> httpx2.Response:
        try:
            status, headers = _checked(await self._arrivals.get())
        except BaseException:
            await self.aclose()
            raise
        return httpx2.Response(status, headers=_encoded(headers), stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (piece := _checked(await self._arrivals.get())) is not None:
            yield piece

    async def aclose(self) -> None:
        self._passage.abandon()
        await asyncio.wait([asyncio.wrap_future(self._passage.ended)], timeout=CLOSE_S)


def _encoded(headers: dict[str, str]) -> dict[bytes, bytes]:
    return {name.encode("latin-1"): value.encode("latin-1") for name, value in headers.items()}


class _Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def __init__(self, client: "MetaXClient") -> None:
        if unusable := client.target.options.of_body.keys() - {"temperature", "ignore_eos", "extra_body"}:
            raise SettingsError(f"With the SDK, each call chooses its own {unusable.pop()}. Leave that option out.")
        self._client = client
        self.unsent: set[Any] = set()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        request.read()
        return _Call(self._client, request, self.unsent).response()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await request.aread()
        return await _AsyncCall(self._client, request, self.unsent).response()


def sdk_of(client: "MetaXClient", asynchronous: bool) -> Any:
    """It never holds the key, retries nothing, and sends none of the headers that OPENAI_* variables gave it."""
    sdk, http = (openai.AsyncOpenAI, httpx2.AsyncClient) if asynchronous else (openai.OpenAI, httpx2.Client)
    transport = _Transport(client)
    carrier: Any = http(transport=transport, trust_env=False, timeout=None)
    made = sdk(
        base_url=client.target.base_url, api_key=PLACEHOLDER_KEY, max_retries=0, timeout=None, http_client=carrier
    )
    transport.unsent = {(name.lower(), value) for name, value in made.default_headers.items() if isinstance(value, str)}
    return made
