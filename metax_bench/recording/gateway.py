"""The recorder of any program: which of its requests pass, and how."""

import functools
import itertools
import re
from collections import Counter
from typing import Any

from aiohttp import web

from metax_bench.client.dialects import DIALECTS
from metax_bench.client.request import Request
from metax_bench.client.result import SURELY_SECRET, ChatResult
from metax_bench.client.shaping import CAP_FIELDS
from metax_bench.client.targets import COMPUTE_HEADERS, RESERVED_HEADERS, redact
from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.language import Language
from metax_bench.load.budget import most_cost_of
from metax_bench.load.job import Job
from metax_bench.recorder.relay import Relay
from metax_bench.recorder.requests import Body
from metax_bench.recorder.server import Recorder, RefusedError, error_response
from metax_bench.recording.names import CAP_UNDER_BUDGET
from metax_bench.recording.planning import call_again_after_refusal
from metax_bench.report.sentences import Sentences

PATHS = [dialect.path for dialect in DIALECTS.values()]
MOST_BYTES = 64 << 20
LINGER_S = 1.0  # a program may stop reading just before the usage comes
MOST_REASONS_KEPT = 20
# Headers of the hop to the recorder, and those in which an SDK describes itself or carries a key.
_UNSENT = re.compile(
    r"accept.*|connection|content-.*|cookie|expect|keep-alive|proxy-.*|te|trailer|upgrade|user-agent|(x-)?api-key"
    r"|x-stainless-.*|sec-fetch-.*"
)
_PROGRAMS_TOOL = re.compile("function|custom")
_STORED_INPUT = ("previous_response_id", "conversation", "web_search_options", "mcp_servers")


def _has_hidden_input(fields: dict[str, Any]) -> bool:
    """Whether the server adds to the prompt: what it has stored, or what a tool of its own finds."""
    tools = fields["tools"] if isinstance(fields.get("tools"), list) else []
    kinds = [str(tool.get("type", "function")) for tool in tools if isinstance(tool, dict)]
    return not all(map(_PROGRAMS_TOOL.fullmatch, kinds)) or any(map(fields.get, _STORED_INPUT))


class ProgramRecorder(Recorder):
    def __init__(self, job: Job, max_calls: int, max_tokens: int | None) -> None:
        super().__init__(job.client, MOST_BYTES, LINGER_S)
        self._job, self._max_calls, self._max_tokens = job, max_calls, max_tokens
        self._items = itertools.count()
        self.refused, self.capped, self.over_limit = Counter[str](), 0, False

    def note_refusal(self, reason: str) -> None:
        known = reason in self.refused or len(self.refused) < MOST_REASONS_KEPT
        self.refused[redact(reason, self.client.target.secrets, SURELY_SECRET) if known else "another request"] += 1

    async def answer(self, incoming: web.Request) -> web.StreamResponse:
        path = incoming.rel_url.raw_path.removeprefix("/v1").rstrip("/")
        if (
            incoming.method == "GET"
            and re.fullmatch(r"/models(/[\w:@%-][\w.:@%-]*)*", path)
            and "%2e" not in path.lower()
        ):
            return await self._models(path)
        if incoming.method != "POST" or path not in PATHS:
            # Only the start of a path is published, as the rest may name something of the user's.
            route = f"{incoming.method} {'/'.join(path.split('/')[:2])}"
            raise RefusedError(404, route, f"It forwards GET /models, and POST to {', '.join(PATHS)}.")
        body = await self.body_of(incoming, path)
        model = self._model_of(body)
        capped = self._bound(body, model)
        if self.forwarded >= self._max_calls:
            self.over_limit = True
            raise RefusedError(402, f"a request after the first {self._max_calls:,}", "Raise --max-calls.")
        request = body.request(model, self._headers(incoming, path))
        request.patient, request.item = True, str(next(self._items))
        return await self.forward(incoming, path, functools.partial(self._call, request, capped))

    async def _models(self, path: str) -> web.Response:
        exchange = await self.client.get(path)
        if exchange.status is None or 300 <= exchange.status < 400 or not exchange.complete:
            return error_response(502, "The target did not list its models.")
        shortest = SURELY_SECRET if exchange.status == 200 else 4
        text = redact(exchange.reader.body.decode(errors="replace"), self.client.target.secrets, shortest)
        return web.Response(status=exchange.status, text=text, content_type="application/json")

    def _model_of(self, body: Body) -> str:
        allowed, model = self._job.plan.models, body.fields.get("model")
        if not model and (model := allowed[0] if len(allowed) == 1 else self.client.target.default_model):
            body.change({"model": model})
        if not (model and isinstance(model, str) and len(model) <= 200):
            raise RefusedError(400, "a request that names no model", "Name one, in the request or with --model.")
        if allowed and model not in allowed:
            raise RefusedError(403, f"a request for the model {model}", f"--model allows only {', '.join(allowed)}.")
        return model

    def _bound(self, body: Body, model: str) -> bool:
        """See that a budget can know the most that a request may cost. True if its reply had to be capped."""
        price, cap = self._job.plan.prices.get(model), self._max_tokens
        if self._job.budget and not price:
            reason = f"a request for {model}, which has no price"
            raise RefusedError(402, reason, "--budget needs one: add it to data/prices.yaml, or use --prices.")
        if self._job.budget and price and price.per_call is None:
            cap = cap or CAP_UNDER_BUDGET
            if _has_hidden_input(body.fields) or most_cost_of(body.request(model, {}), price) is None:
                reason = "a request with media, stored input or a server's own tool, whose tokens have no bound"
                raise RefusedError(402, reason, "Leave out --budget, or use --max-calls instead.")
        if not cap or body.most_output():
            return False
        uncapped = dict.fromkeys(CAP_FIELDS)  # such as -1
        body.change(uncapped | {"max_output_tokens" if body.path == "/responses" else "max_tokens": cap})
        return True

    def _headers(self, incoming: web.Request, path: str) -> dict[str, str]:
        """The program's own, except where the target has one of that name. None can undo the pinning."""
        target = self.client.target
        fixed = {*RESERVED_HEADERS, *target.headers, *(COMPUTE_HEADERS if target.on_platform else ())}
        given = {name.lower(): value for name, value in incoming.headers.items() if self.key not in value}
        headers = {k: v for k, v in given.items() if k.replace("_", "-") not in fixed and not _UNSENT.fullmatch(k)}
        try:
            target.headers_for(path, headers)
        except SettingsError as error:
            raise RefusedError(400, "a header that cannot be sent", str(error)) from None
        return headers

    async def _call(self, request: Request, capped: bool, relay: Relay) -> ChatResult:
        job = self._job
        if not (result := await job.call(request, reply=lambda: relay)):
            why = Sentences(Language.EN).flag(job.stopped or Flag("interrupted")).message
            raise RefusedError(402, "a request after the recording had stopped", why)
        if capped:
            self.capped += 1
        call_again_after_refusal(job, result.record)
        return result
