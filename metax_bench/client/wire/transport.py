"""The openai SDK, with our timing transport beneath it and nothing of the environment in it."""

from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import h11
import httpx2
import openai
from openai._models import FinalRequestOptions

from metax_bench.client.targets import Target
from metax_bench.client.wire.engine import Engine
from metax_bench.client.wire.exchange import Exchange
from metax_bench.client.wire.pool import Pool

Headers = tuple[tuple[str, str], ...]

_exchange: ContextVar[Exchange] = ContextVar("exchange")


@lru_cache(maxsize=4096)
def _head(method: str, path: bytes, headers: tuple[tuple[bytes, bytes], ...], length: int) -> bytes:
    sized = [*headers, (b"Content-Length", b"%d" % length)] if length else list(headers)
    return h11.Connection(h11.CLIENT).send(h11.Request(method=method, target=path, headers=sized))


@lru_cache(maxsize=256)
def _options(method: str, path: str, headers: Headers) -> FinalRequestOptions:
    return FinalRequestOptions.construct(method=method, url=path, headers=dict(headers))


class TimingTransport(httpx2.AsyncClient):
    """Carries the SDK's request, and leaves the stamped reply on the call's Exchange.

    The SDK is told only that there is no content, so there is nothing to parse, retry, follow or keep as a cookie.
    """

    def __init__(self, engine: Engine, pool: Pool, target: Target) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False, timeout=None)
        self._engine, self._pool, self._target = engine, pool, target

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        exchange, url = _exchange.get(), request.url
        path = str(url).encode() if self._target.forwarded else url.raw_path
        head = _head(request.method, path, tuple(request.headers.raw), len(exchange.body))
        await self._pool.carry(head, exchange)
        await self._engine.turn()
        return httpx2.Response(204, request=request, stream=httpx2.ByteStream(b""))


class Sdk(openai.AsyncOpenAI):
    """Sends the target's headers and no others, whatever the OPENAI_* variables say."""

    def __init__(self, engine: Engine, pool: Pool, target: Target) -> None:
        self._engine, self._target = engine, target
        self._built: dict[object, httpx2.Request] = {}
        super().__init__(
            base_url=target.base_url,
            default_query=dict(target.url.params),
            api_key="unused",
            max_retries=0,
            timeout=None,  # the pool limits the whole call, not each read
            http_client=TimingTransport(engine, pool, target),
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return dict(self._target.request_headers)

    def _auth_headers(self, security: object) -> dict[str, str]:
        return {}

    def _validate_headers(self, headers: object, custom_headers: object) -> None:
        """A self-hosted server may need no key."""

    def _build_request(self, options: FinalRequestOptions, *, retries_taken: int = 0) -> httpx2.Request:
        """Building a URL and headers takes longer than all else in a call, and only the body differs between calls."""
        route = options.method, options.url, tuple((options.headers or {}).items())
        if route not in self._built:
            if len(self._built) > 256:
                self._built.clear()
            self._built[route] = request = super()._build_request(options)
            request.headers.pop("content-length", None)
        return self._built[route]

    async def exchange(self, path: str, exchange: Exchange, headers: dict[str, str]) -> None:
        """POST the exchange's body, or GET if it has none."""
        token = _exchange.set(exchange)
        try:
            await self.request(httpx2.Response, _options("post" if exchange.body else "get", path, (*headers.items(),)))
        finally:
            _exchange.reset(token)
