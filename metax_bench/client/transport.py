"""The openai SDK, with our timing transport beneath it and nothing of the environment in it."""

from contextvars import ContextVar
from functools import lru_cache

import h11
import httpx2
import openai

from metax_bench.client.engine import Engine
from metax_bench.client.exchange import Exchange
from metax_bench.client.pool import Pool
from metax_bench.client.targets import Target

_exchange: ContextVar[Exchange] = ContextVar("exchange")


@lru_cache(maxsize=1024)
def _head(method: str, path: bytes, headers: tuple[tuple[bytes, bytes], ...]) -> bytes:
    return h11.Connection(h11.CLIENT).send(h11.Request(method=method, target=path, headers=list(headers)))


class TimingTransport(httpx2.AsyncBaseTransport):
    """Carries the SDK's request, and leaves the stamped reply on the call's Exchange.

    The SDK is told only that there is no content, so it has nothing to parse, retry or follow.
    """

    def __init__(self, engine: Engine, pool: Pool, target: Target) -> None:
        self._engine, self._pool, self._target = engine, pool, target

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        path = str(request.url).encode() if self._target.forwarded else request.url.raw_path
        head = _head(request.method, path, tuple(request.headers.raw))
        await self._pool.carry(head + request.content, _exchange.get())
        await self._engine.turn()
        return httpx2.Response(204)


class Sdk(openai.AsyncOpenAI):
    """Sends the target's headers and no others, whatever the OPENAI_* variables say."""

    def __init__(self, engine: Engine, pool: Pool, target: Target) -> None:
        self._engine, self._target = engine, target
        http = httpx2.AsyncClient(transport=TimingTransport(engine, pool, target), trust_env=False, timeout=None)
        super().__init__(
            base_url=target.base_url,
            default_query=dict(target.url.params),
            api_key="unused",
            max_retries=0,
            timeout=None,  # the pool limits the whole call, not each read
            http_client=http,
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"x-stainless-retry-count": openai.omit, **self._target.request_headers}

    def _auth_headers(self, security: object) -> dict[str, str]:
        return {}

    def _validate_headers(self, headers: object, custom_headers: object) -> None:
        """A self-hosted server may need no key."""

    async def exchange(self, path: str, body: bytes | None, exchange: Exchange, headers: dict[str, str]) -> None:
        """POST a body, or GET without one."""
        await self._engine.turn()
        token = _exchange.set(exchange)
        try:
            if body is None:
                await self.get(path, cast_to=httpx2.Response, options={"headers": headers})
            else:
                await self.post(path, cast_to=httpx2.Response, content=body, options={"headers": headers})
        finally:
            _exchange.reset(token)
