"""MetaXClient: logged, pinned calls to one target."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from metax_bench.client.catalogue import CATALOGUE_PATH, chat_vendors, metax_first
from metax_bench.client.dialects.chat import Reply
from metax_bench.client.failures import explained, http_failure
from metax_bench.client.request import Message, Request
from metax_bench.client.result import SIMULATED_HEADER, SURELY_SECRET, CallError, ChatResult, result_of
from metax_bench.client.targets import Target, checked_headers, open_target, redact
from metax_bench.client.wire.engine import engine
from metax_bench.client.wire.exchange import Exchange, Pacer, Reader, WireError
from metax_bench.client.wire.pool import Pool
from metax_bench.client.wire.transport import Sdk
from metax_bench.config import settings
from metax_bench.errors import SettingsError
from metax_bench.evidence.failures import RUN_ENDING
from metax_bench.evidence.log import DailyLog, Writer
from metax_bench.evidence.record import SavedReply


class UnreachableError(SettingsError):
    """The target did not answer, or refused the key."""


class _Listed(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Listed]


class MetaXClient:
    """Calls one target: "gitee", "sim", a base URL or a YAML file. The default is METAX_TARGET, else "gitee"."""

    def __init__(
        self,
        target: str | Path | Target | None = None,
        *,
        api_key_env: str | None = None,
        proxy: str | None = None,
        headers: Mapping[str, str] | None = None,
        timeout_s: float | None = None,
        log_dir: str | Path | None = None,
    ) -> None:
        self.timeout_s = timeout_s or settings.timeout_s()
        self.log = DailyLog(Path(log_dir) if log_dir else settings.log_dir())
        self.engine = engine()
        resources = contextlib.ExitStack()
        self._close = weakref.finalize(self, resources.close)
        if not isinstance(target, Target):
            name = str(target or settings.variable("METAX_TARGET", "gitee"))
            target = resources.enter_context(open_target(name, api_key_env, proxy, headers))
        self.target = target
        self.pool = Pool(self.engine, target, self.timeout_s)
        resources.callback(self.engine.loop.call_soon_threadsafe, self.pool.close)
        self._sdk = Sdk(self.engine, self.pool, target)
        self._offered: list[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up, and stop the simulator if this client started it."""
        self._close()

    def chat(self, messages: Sequence[Message], model: str | None = None, **parameters: Any) -> ChatResult:
        """Make one streamed call and log it. A failed call is logged, then raised as CallError.

        `on_text` receives the content as it arrives, and `extra_headers` adds headers. Every other keyword
        (`max_tokens`, `tools`, …), and all of `extra_body`, goes to the server.
        """
        return self.engine.run(self._chat(messages, model, **parameters))

    async def achat(self, messages: Sequence[Message], model: str | None = None, **parameters: Any) -> ChatResult:
        """`chat`, for any asyncio loop."""
        return await self.engine.run_async(self._chat(messages, model, **parameters))

    def models(self) -> list[str]:
        """The models on offer; none if the server does not list them."""
        return self.engine.run(self._models())

    def vendors(self) -> dict[str, list[str]]:
        """Each chat model's GPU vendors, where the target has a catalogue that names them."""
        return self.engine.run(self._vendors())

    def choose_models(self, wanted: Sequence[str] = ()) -> list[str]:
        """The wanted models, or else the default one, checked against what the target offers."""
        offered = self.models()
        return list(dict.fromkeys(self.engine.run(self._choose(model, offered)) for model in wanted or [""]))

    async def get(self, path: str, body: bytes = b"") -> Exchange:
        """Fetch, on the engine's loop, something that is not a call; with a `body`, by POST. See `reader.body`."""
        exchange = Exchange(Reader(), body)
        await self._sdk.exchange(path, exchange, {})
        with contextlib.suppress(WireError):
            exchange.hand_over()
        return exchange

    async def call(
        self, request: Request, writer: Writer | None = None, pacer: Pacer | None = None, reply: Reply | None = None
    ) -> ChatResult:
        """The one path of every call, on the engine's loop. Once its pacer lets it go, a call is logged whatever happens."""
        await self.engine.turn()
        reply = reply or Reply()
        exchange = Exchange(reply, request.body(), pacer)
        try:
            await self._sdk.exchange(request.path, exchange, checked_headers(request.headers))
        except asyncio.CancelledError:
            if exchange.due is not None:
                exchange.fail(WireError("cancelled", "The call was cancelled"))
                self._log(request, exchange, reply, writer)
            raise
        else:
            return self._log(request, exchange, reply, writer)
        finally:
            if exchange.due is not None:
                exchange.pacer.leave()

    def _log(self, request: Request, exchange: Exchange, reply: Reply, writer: Writer | None) -> ChatResult:
        result = result_of(request, exchange, reply, self.target)
        saved = None
        if request.case is not None:
            saved = SavedReply(
                id=result.record.id,
                content=result.content,
                reasoning=result.reasoning,
                tool_calls=result.tool_calls,
                case=request.case,
            )
        (writer or self.log).write(result.record, saved)
        return result

    async def _chat(
        self,
        messages: Sequence[Message],
        model: str | None,
        on_text: Callable[[str], None] | None = None,
        extra_headers: Mapping[str, str] | None = None,
        extra_body: Mapping[str, Any] | None = None,
        **parameters: Any,
    ) -> ChatResult:
        self.log.check()
        try:
            offered = await self._models()
        except UnreachableError:
            if not (model or self.target.default_model):
                raise
            offered = []  # the call will fail in the same way, and be logged
        request = Request(
            model=await self._choose(model, offered),
            messages=messages,
            parameters={**parameters, **(extra_body or {})},
            headers=extra_headers or {},
        )
        result = await self.call(request, reply=Reply(on_text))
        if not result.record.ok:
            raise CallError(result.record)
        return result

    async def _models(self) -> list[str]:
        if self._offered is None:
            exchange = await self.get("/models")
            kind, cause = http_failure(exchange) or ("", "")
            if exchange.status is None or kind in RUN_ENDING:
                reason = explained(kind, redact(cause, self.target.secrets))
                raise UnreachableError(f"Listing the models of {self.target.base_url} failed. {reason}")
            if SIMULATED_HEADER in exchange.headers:
                self.target.attribution = "simulated"
            try:
                listed = [] if kind else msgspec.json.decode(exchange.reader.body, type=_Listing).data
            except (ValueError, RecursionError):
                listed = []
            self._offered = [redact(model.id, self.target.secrets, SURELY_SECRET) for model in listed]
        return self._offered

    async def _vendors(self) -> dict[str, list[str]]:
        if self.target.kind != "gitee":
            return {}
        exchange = await self.get(str(self.target.url.join(CATALOGUE_PATH)))
        return chat_vendors(bytes(exchange.reader.body))

    async def _choose(self, model: str | None, offered: list[str]) -> str:
        model = model or self.target.default_model or (offered[0] if len(offered) == 1 else None)
        if model and (model in offered or not offered):
            return model
        if not offered:
            raise SettingsError(
                f"{self.target.base_url} lists no models. Name one with --model, and check the URL: most end in /v1."
            )
        vendors = await self._vendors()
        names = (
            f"{name} (MetaX only)" if vendors.get(name) == ["metax"] else name for name in metax_first(offered, vendors)
        )
        problem = f"does not offer the model {model!r}" if model else "offers several models"
        raise SettingsError(f"{self.target.base_url} {problem}. Choose with --model from: {', '.join(names)}.")
