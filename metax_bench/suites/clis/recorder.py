"""The recorder of one trial, and what it notes of each request."""

import functools
from typing import Any

import msgspec
from aiohttp import web

from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.evidence.flags import Flag
from metax_bench.recorder.relay import Relay
from metax_bench.recorder.server import Recorder, RefusedError
from metax_bench.suites.clis.lane import Lane
from metax_bench.suites.clis.trial import Sent, Trial

HIDDEN_BYTES = 128 << 10  # what a CLI may add to the prompt; the largest seen is under 40 KB
PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
NO_SUCH_ROUTE = (404, 405, 501)
MOST_REFUSALS_KEPT = 20


class _Asked(msgspec.Struct):
    """A request in any of the three APIs."""

    tools: list[Any] | None = None
    input: list[dict[str, Any]] | str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    max_output_tokens: int | None = None
    reasoning_effort: str | None = None
    reasoning: dict[str, Any] | None = None
    output_config: dict[str, Any] | None = None


def described(body: bytes, prompt: str) -> Sent:
    """What a request asks for. Raises ValueError if it is no request."""
    whole = msgspec.json.decode(body)
    asked = msgspec.convert(whole, _Asked)
    items = asked.input if isinstance(asked.input, list) else []
    effort = asked.reasoning_effort or (asked.reasoning or asked.output_config or {}).get("effort")
    return Sent(
        bytes=len(body),
        intact=msgspec.json.encode(prompt)[1:-1] in msgspec.json.encode(whole),
        tools=len(asked.tools or ()) + sum(len(item.get("tools") or ()) for item in items),  # Codex puts some there
        effort=effort and str(effort),
        temperature=None if asked.temperature is None else f"{asked.temperature:g}",
        max_tokens=asked.max_tokens or asked.max_completion_tokens or asked.max_output_tokens,
    )


class TrialRecorder(Recorder):
    """It forwards only requests for the planned model and API."""

    def __init__(
        self, *, lane: Lane, trial: Trial, path: str, prompt: str, nonce: str | None, most_requests: int
    ) -> None:
        super().__init__(lane.client, len(msgspec.json.encode(prompt)) + HIDDEN_BYTES, linger_s=None)
        self._lane, self._trial, self._path = lane, trial, path
        self._prompt, self._nonce, self._most_requests = prompt, nonce, most_requests
        self.over_limit = self.cut_short = False

    def note_refusal(self, reason: str) -> None:
        if len(self._trial.refused) < MOST_REFUSALS_KEPT:
            self._trial.refused.append(reason)

    async def answer(self, incoming: web.Request) -> web.StreamResponse:
        if (incoming.method, incoming.path) != ("POST", f"/v1{self._path}"):
            raise RefusedError(404, f"{incoming.method} {incoming.rel_url.raw_path}")
        body = await self.body_of(incoming, self._path)
        try:
            sent = described(body.raw, self._prompt)
        except (ValueError, TypeError, RecursionError):
            raise RefusedError(400, "a body that is not a request") from None
        if (model := body.fields.get("model")) != self._lane.served_model:
            raise RefusedError(400, f"a request for the model {model}")
        if self.forwarded == self._most_requests and not self.halt.is_set():
            self.over_limit = True
            self.halt.set()
            raise RefusedError(400, f"a request after the first {self.forwarded}")
        headers = {name: incoming.headers[name] for name in PASSED_HEADERS if name in incoming.headers}
        request = body.request(self._lane.model, headers)
        request.nonce = self._nonce
        return await self.forward(incoming, self._path, functools.partial(self._call, request, sent))

    async def _call(self, request: Request, sent: Sent, relay: Relay) -> ChatResult | None:
        result = await self._lane.call(request, sent, self._trial, relay)
        if relay.status in NO_SUCH_ROUTE:
            facts = {"provider": self._lane.provider, "path": self._path, "url": self.client.target.base_url}
            self._lane.job.stop(Flag.of("lacks_api", **facts, status=relay.status))
        if not result or not result.record.settled or relay.status in NO_SUCH_ROUTE:
            self.cut_short = True
            self.halt.set()
        return result
