"""The recorder: a server on loopback that holds the real key, and makes each of a CLI's requests as a logged call."""

import asyncio
import contextlib
import dataclasses
import secrets
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from aiohttp import web

from metax_bench.client.request import Request
from metax_bench.evidence.encoding import sha256
from metax_bench.evidence.flags import Flag
from metax_bench.suites.clis.lane import Lane
from metax_bench.suites.clis.relay import RELAYS, Relay
from metax_bench.suites.clis.trial import Sent, Trial

HIDDEN_BYTES = 128 << 10  # what a CLI may add to the prompt; the largest seen is under 40 KB
PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
NO_SUCH_ROUTE = (404, 405, 501)
MOST_REFUSALS_KEPT = 20


@dataclasses.dataclass(kw_only=True, slots=True)
class Forwarded(Request):
    """A CLI's request, byte for byte."""

    raw: bytes

    def body(self) -> bytes:
        return self.raw

    def prompt_sha256(self) -> str:
        return sha256(self.raw.replace(self.nonce.encode(), b"") if self.nonce else self.raw)


class _Asked(msgspec.Struct):
    """A request in any of the three APIs."""

    model: str
    tools: list[Any] | None = None
    input: list[dict[str, Any]] | str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str | None = None
    reasoning: dict[str, Any] | None = None
    output_config: dict[str, Any] | None = None


def described(body: bytes, prompt: str) -> tuple[str, Sent]:
    """The model that a request names, and what else it asks for. Raises ValueError if it is no request."""
    whole = msgspec.json.decode(body)
    asked = msgspec.convert(whole, _Asked)
    items = asked.input if isinstance(asked.input, list) else []
    effort = asked.reasoning_effort or (asked.reasoning or asked.output_config or {}).get("effort")
    return asked.model, Sent(
        bytes=len(body),
        intact=msgspec.json.encode(prompt)[1:-1] in msgspec.json.encode(whole),
        tools=len(asked.tools or ()) + sum(len(item.get("tools") or ()) for item in items),  # Codex puts some there
        effort=effort and str(effort),
        temperature=None if asked.temperature is None else f"{asked.temperature:g}",
        max_tokens=asked.max_tokens or asked.max_completion_tokens or asked.max_output_tokens,
    )


@dataclasses.dataclass(kw_only=True)
class Recorder:
    """Serves one trial. It forwards only to the job's target, and only requests for the planned model and API."""

    lane: Lane
    trial: Trial
    path: str
    prompt: str
    nonce: str | None
    most_requests: int

    def __post_init__(self) -> None:
        self.key = f"metax-{secrets.token_hex(16)}"
        self.halt = asyncio.Event()  # set when no further request will be forwarded
        self.over_limit = self.cut_short = False
        self._calls: list[asyncio.Task[None]] = []

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Yield its address. When the block ends, every request that it forwarded has been logged."""
        app = web.Application(client_max_size=len(msgspec.json.encode(self.prompt)) + HIDDEN_BYTES)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
            self.halt.set()
            if self._calls:  # one that outlives its CLI is paid for all the same, so we wait to see its usage
                await asyncio.wait(self._calls)
        finally:
            self.halt.set()
            for call in self._calls:
                call.cancel()
            outcomes = await asyncio.gather(*self._calls, return_exceptions=True)
            await runner.cleanup()
        if error := next((outcome for outcome in outcomes if isinstance(outcome, Exception)), None):
            raise error

    def _refuse(self, status: int, reason: str) -> web.Response:
        if len(self.trial.refused) < MOST_REFUSALS_KEPT:
            self.trial.refused.append(reason[:200])
        return _error(status, f"The recorder refused {reason}")

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        offered = incoming.headers.get("x-api-key") or incoming.headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(offered.encode(errors="replace"), self.key.encode()):
            return _error(401, "This is not the recorder's key")
        if (incoming.method, incoming.path) != ("POST", f"/v1{self.path}"):
            return self._refuse(404, f"{incoming.method} {incoming.rel_url.raw_path}")
        try:
            body = await incoming.read()
            model, sent = described(body, self.prompt)
        except web.HTTPRequestEntityTooLarge:
            return self._refuse(413, f"a request that adds over {HIDDEN_BYTES >> 10} KiB to the prompt")
        except (ValueError, TypeError, RecursionError):
            return self._refuse(400, "a body that is not a request")
        if model != self.lane.served_model:
            return self._refuse(400, f"a request for the model {model}")
        if self.halt.is_set():
            return _error(400, "The trial is over")
        if len(self._calls) == self.most_requests:
            self.over_limit = True
            self.halt.set()
            return self._refuse(400, f"a request after the first {len(self._calls)}")
        headers = {name: incoming.headers[name] for name in PASSED_HEADERS if name in incoming.headers}
        relay = RELAYS[self.path](self.lane.client.target.secrets)
        self._calls.append(asyncio.create_task(self._call(body, headers, sent, relay)))
        return await _respond(incoming, relay)

    async def _call(self, body: bytes, headers: dict[str, str], sent: Sent, relay: Relay) -> None:
        job, target = self.lane.job, self.lane.client.target
        if target.key and self.path == "/messages":
            headers["x-api-key"] = target.key
        request = Forwarded(
            model=self.lane.model,
            raw=body,
            messages=[{"content": body.decode()}],  # the budget takes its measure from this
            parameters={"max_tokens": sent.max_tokens},
            headers=headers,
            nonce=self.nonce,
            path=self.path,
        )
        try:
            result = await self.lane.call(request, sent, self.trial, relay)
        finally:
            relay.passed.put_nowait(None)
        if relay.status in NO_SUCH_ROUTE:
            job.stop(
                Flag.of(
                    "lacks_api", provider=self.lane.provider, path=self.path, url=target.base_url, status=relay.status
                )
            )
        if not result or not result.record.settled or relay.status in NO_SUCH_ROUTE:
            self.cut_short = True
            self.halt.set()


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"type": "error", "error": {"type": "recorder", "message": message}}, status=status)


async def _respond(incoming: web.Request, relay: Relay) -> web.StreamResponse:
    data = await relay.passed.get()
    if relay.status is None or 300 <= relay.status < 400 or (data is None and relay.withheld):
        return _error(502, "The target gave no reply that the recorder can pass on")
    response = web.StreamResponse(status=relay.status, headers=relay.headers)
    with contextlib.suppress(ConnectionError):  # the call goes on without the CLI, so that its usage is seen
        await response.prepare(incoming)
        while data is not None:
            await response.write(data)
            data = await relay.passed.get()
        if incoming.transport and (relay.withheld or not relay.complete):
            incoming.transport.close()  # a broken reply must not look whole
    return response
