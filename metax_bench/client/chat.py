"""MetaXClient: logged, pinned calls to one target."""

import asyncio
import contextlib
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Self, cast

import msgspec

from metax_bench.client.adapting import refused_field
from metax_bench.client.catalogue import (
    CATALOGUE_HEADERS,
    CATALOGUE_PATH,
    chat_vendors,
    cheapest_on_metax,
    is_offered,
    metax_first,
)
from metax_bench.client.dialects import dialect_at
from metax_bench.client.dialects.chat import Reply
from metax_bench.client.failures import explained, http_failure
from metax_bench.client.options import RequestOptions
from metax_bench.client.request import Message, Request
from metax_bench.client.result import SIMULATED_HEADER, SURELY_SECRET, CallError, ChatResult, result_of
from metax_bench.client.shaping import cap_of, shaped
from metax_bench.client.targets import PLATFORM_DEFAULT_MODEL, Target, open_target, redact
from metax_bench.client.wire.engine import engine
from metax_bench.client.wire.exchange import Exchange, Pacer, Reader, WireError
from metax_bench.client.wire.heads import head
from metax_bench.client.wire.pool import Pool
from metax_bench.config import settings
from metax_bench.errors import SettingsError
from metax_bench.evidence.failures import RUN_ENDING
from metax_bench.evidence.log import DailyLog, Writer
from metax_bench.evidence.record import REFUSED_PHASE, SavedReply

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI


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
        request: RequestOptions | None = None,
        timeout_s: float | None = None,
        log_dir: str | Path | None = None,
    ) -> None:
        self.timeout_s = timeout_s or settings.timeout_s()
        self.log = DailyLog(Path(log_dir) if log_dir else settings.log_dir())
        self.engine = engine()
        resources = contextlib.ExitStack()
        self._close = weakref.finalize(self, resources.close)
        if not isinstance(target, Target):
            name = str(target) if target else None
            target = resources.enter_context(open_target(name, api_key_env, proxy, headers, request))
        elif api_key_env or proxy or headers or request:
            raise SettingsError("A Target has its own key, proxy, headers and request options. Give them to it.")
        self.target = target
        self.pool = Pool(self.engine, target, self.timeout_s)
        resources.callback(self.engine.loop.call_soon_threadsafe, self.pool.close)
        self._offered: list[str] | None = None if target.started else []
        self._refused: dict[str, set[str]] = {}  # by model, the fields that the server does not take

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up, and stop the simulator if this client started it."""
        self._close()

    @cached_property
    def openai(self) -> "OpenAI":
        """A real `openai.OpenAI`, whose calls are logged and pinned."""
        from metax_bench.client.sdk import sdk_of

        return cast("OpenAI", sdk_of(self, asynchronous=False))

    @cached_property
    def async_openai(self) -> "AsyncOpenAI":
        from metax_bench.client.sdk import sdk_of

        return cast("AsyncOpenAI", sdk_of(self, asynchronous=True))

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

    def prepared(self, request: Request) -> Request:
        """A request as this target gets it, with its options applied."""
        return shaped(request, self.target.options, self._refused.get(request.model, ()))

    async def get(
        self,
        path: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        method: str | None = None,
        listener: Reader | None = None,
    ) -> Exchange:
        """Fetch, on the engine's loop, something that is not a call; with a `body`, by POST. See `reader.body`."""
        exchange = Exchange(Reader(), body)
        exchange.listener = listener
        if not self.target.started:
            return exchange
        await self._carry(method or ("POST" if body else "GET"), path, exchange, headers or {})
        with contextlib.suppress(WireError):
            exchange.hand_over()
        return exchange

    async def _carry(self, method: str, path: str, exchange: Exchange, headers: Mapping[str, str]) -> None:
        target = self.target
        sent = tuple(target.headers_for(path, headers).items())
        start = head(method, target.url_of(path), target.url.query, sent, len(exchange.body), target.forwarded)
        await self.pool.carry(start, exchange)
        await self.engine.turn()

    async def call(
        self,
        request: Request,
        writer: Writer | None = None,
        pacer: Pacer | None = None,
        reply: Reply | None = None,
        listener: Reader | None = None,
    ) -> ChatResult:
        """The one path of every call, on the engine's loop. Once its pacer lets it go, a call is logged whatever happens."""
        await self.engine.turn()
        request = self.prepared(request)
        if not isinstance(reply, reader := dialect_at(request.path).reply) and type(reply) in (Reply, NoneType):
            reply = reader(reply.on_text if reply else None)
        assert reply
        reply.request = request.body()
        exchange = Exchange(reply, reply.request, pacer)
        exchange.listener, exchange.patient, exchange.timeout_s = listener, request.patient, request.timeout_s
        exchange.draw, exchange.cap = request.draw, cap_of(request.parameters)
        try:
            await self._carry("POST", request.path, exchange, request.headers)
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

    def _refused_field(self, request: Request, exchange: Exchange) -> str | None:
        """What a program sent through us, or the user put in `--extra-body`, is never adapted."""
        if request.raw is not None and not request.shaped:
            return None
        sent = msgspec.json.decode(exchange.body, type=dict[str, msgspec.Raw]).keys() - self.target.options.patch.keys()
        return refused_field(exchange.status, bytes(exchange.reader.body), sent)

    def _log(self, request: Request, exchange: Exchange, reply: Reply, writer: Writer | None) -> ChatResult:
        result = result_of(request, exchange, reply, self.target)
        self.pool.batching.learn(exchange)
        saved = None
        if exchange.status in (400, 422) and (field := self._refused_field(request, exchange)):
            self._refused.setdefault(request.model, set()).add(field)
            record = result.record
            record.phase, record.group, record.settled, record.refused_field = REFUSED_PHASE, None, False, field
        elif request.case is not None:
            saved = SavedReply(
                id=result.record.id,
                content=result.content,
                reasoning=result.reasoning,
                tool_calls=result.tool_calls,
                case=request.case,
                logprobs=result.logprobs or msgspec.UNSET,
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
        while (result := await self.call(request, reply=Reply(on_text))).record.refused_field:
            pass  # it is now sent as the server wants it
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
        return chat_vendors(bytes((await self.catalogue()).reader.body))

    async def catalogue(self) -> Exchange:
        return await self.get(str(self.target.url.join(CATALOGUE_PATH)), headers=CATALOGUE_HEADERS)

    async def _choose(self, model: str | None, offered: list[str]) -> str:
        named, model = model, model or self.target.default_model or (offered[0] if len(offered) == 1 else None)
        if model and (is_offered(model, offered) or not offered):
            return model
        if not offered:
            raise SettingsError(
                f"{self.target.base_url} lists no models. Name one with --model, and check the URL: most end in /v1."
            )
        catalogue = await self.catalogue() if self.target.kind == "gitee" else Exchange(Reader())
        page = bytes(catalogue.reader.body)
        if not named and model == PLATFORM_DEFAULT_MODEL and (cheapest := cheapest_on_metax(page, offered)):
            print(
                f"{model} is not on offer, so the cheapest chat model on MetaX alone is used: {cheapest}.",
                file=sys.stderr,
            )
            self.target.default_model = cheapest
            return cheapest
        vendors, status = chat_vendors(page), catalogue.status
        refused = f" The catalogue that names their GPUs answered HTTP {status}." if status not in (None, 200) else ""
        names = (
            f"{name} (MetaX only)" if vendors.get(name) == ["metax"] else name for name in metax_first(offered, vendors)
        )
        problem = f"does not offer the model {model!r}" if model else "offers several models"
        raise SettingsError(f"{self.target.base_url} {problem}. Choose with --model from: {', '.join(names)}.{refused}")
