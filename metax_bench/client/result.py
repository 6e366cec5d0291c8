"""A finished exchange, turned into its result and its line of evidence. No secret passes through here."""

import contextlib
import dataclasses
import email.utils
import json
import math
import os
import time
from itertools import pairwise
from typing import Any

import msgspec

from metax_bench.client.dialects.chat import Reply, whole_characters
from metax_bench.client.dialects.logprobs import read_logprobs
from metax_bench.client.failures import call_failure, explained
from metax_bench.client.options import INPUT_ONLY_APIS
from metax_bench.client.request import Request
from metax_bench.client.targets import Target, redact, spellings
from metax_bench.client.usage import tokens
from metax_bench.client.wire.exchange import Exchange, WireError, milliseconds
from metax_bench.errors import MetaXError
from metax_bench.evidence.encoding import reply_sha256, sha256, timestamp
from metax_bench.evidence.failures import RETRYABLE, UNFINISHED
from metax_bench.evidence.record import Logprobs, Record

SIMULATED_HEADER = "x-metax-simulated"
SURELY_SECRET = 12  # characters; a shorter key such as "test" also turns up in honest names and replies


@dataclasses.dataclass(slots=True)
class ChatResult:
    content: str
    reasoning: str
    tool_calls: list[dict[str, Any]]
    record: Record
    retry_after_s: float | None = None
    logprobs: Logprobs | None = None  # if the server gave any


class CallError(MetaXError):
    """A call failed. It is in the log, and `record` is its line."""

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self.record = record

    def __str__(self) -> str:
        return f"The call to {self.record.model} failed. {self.record.error}"


def _retry_after_s(value: str | None) -> float | None:
    if value is None:
        return None
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    return None


class _Streaming(msgspec.Struct):
    stream: Any = None


def _asked_to_stream(body: bytes) -> bool:
    with contextlib.suppress(ValueError):
        return bool(msgspec.json.decode(body, type=_Streaming).stream)
    return False


def result_of(request: Request, exchange: Exchange, reply: Reply, target: Target) -> ChatResult:
    try:
        exchange.hand_over()
        reply.close(exchange.latest, exchange.complete)
    except WireError as error:
        exchange.complete = False
        exchange.fail(error)
    secrets = target.secrets + spellings(list(request.headers.values())) if request.headers else target.secrets

    def label(value: Any) -> str | None:
        return redact(whole_characters(str(value)), secrets, SURELY_SECRET)[:200] if value else None

    def scrubbed(value: Any) -> Any:
        text = json.dumps(value, ensure_ascii=False)
        clean = redact(whole_characters(text), secrets, SURELY_SECRET)
        return value if clean == text else json.loads(clean, strict=False)

    kind, cause = call_failure(exchange, reply) or (None, "")
    input_only = request.path.removeprefix("/") in INPUT_ONLY_APIS
    endpoint = target.url_of(request.path).partition("?")[0]
    if exchange.status in (404, 405):
        cause = f"HTTP {exchange.status} from {endpoint}{cause.removeprefix(f'HTTP {exchange.status}')}"
    content, tool_calls = redact(reply.content, secrets, SURELY_SECRET), reply.tool_calls and scrubbed(reply.tool_calls)
    logprobs = read_logprobs(reply.logprobs) if reply.logprobs else None
    if logprobs and redact(spelt := "".join(token for token, _ in logprobs), secrets, SURELY_SECRET) != spelt:
        logprobs = None  # they would spell out what the text has lost
    logprobs = scrubbed(logprobs) if logprobs else None
    count, times, headers = tokens(reply.usage, input_only), reply.token_times, exchange.headers
    answered, first_answer = bool(times), reply.first_answer
    if unstreamed := reply.whole and not _asked_to_stream(reply.request):
        times, first_answer = [], None  # nothing shows when its tokens were made
    batched = exchange.batched_after is not None
    if first_answer and first_answer > (exchange.batched_after or math.inf):
        first_answer = None  # it has the stamp of a later chunk
    record = Record(
        id=os.urandom(16).hex(),
        timestamp=timestamp(exchange.wall if exchange.sent else None),
        model=request.model,
        endpoint=endpoint,
        prompt_tokens=count.prompt,
        completion_tokens=count.completion,
        total_tokens=count.total,
        ttft_ms=exchange.ms(times[0] if times else None),
        total_ms=exchange.ms(exchange.latest if kind else reply.last_event),
        http_status=exchange.status,
        ok=kind is None,
        error=explained(kind, redact(whole_characters(cause), secrets)) if kind else None,
        attribution="simulated" if SIMULATED_HEADER in headers else target.attribution,
        item=request.item,
        attempt=request.attempt,
        phase=request.phase,
        connect_ms=milliseconds(exchange.connect_s),
        queue_ms=milliseconds(exchange.queue_s),
        target=request.target,
        session=request.session,
        asked_input_tokens=None if input_only else request.input_tokens,
        asked_output_tokens=None if input_only else exchange.cap,
        turn=request.turn,
        group=request.group,
        settled=kind not in UNFINISHED and not (kind in RETRYABLE and request.retries > 0),
        wait_ms=milliseconds(max(0.0, exchange.sent - exchange.due) if exchange.sent and exchange.due else None),
        lag_ms=milliseconds(exchange.lag_s if exchange.sent else None),
        first_answer_ms=exchange.ms(first_answer),
        last_token_ms=exchange.ms(times[-1] if times else None),
        chunks=len(times) if exchange.status == 200 and not unstreamed else None,
        finish_reason=label(reply.finish_reason),
        error_kind=kind,
        cache_read_tokens=count.cache_read,
        cache_write_tokens=count.cache_write,
        reasoning_tokens=count.reasoning,
        reported_model=label(reply.model),
        response_id=label(reply.id),
        trace_id=label(headers.get("x-trace-id") or headers.get("x-request-id") or headers.get("x-generation-id")),
        system_fingerprint=label(reply.system_fingerprint),
        reported_cost=label(headers.get("x-inference-cost")),
        tls_cert_sha256=exchange.tls.certificate_sha256 if exchange.tls else None,
        tls_authority=exchange.tls.authority if exchange.tls else None,
        proxy=target.proxy_url,
        prompt_sha256=request.prompt_sha256(),
        nonce_sha256=sha256(request.nonce) if request.nonce else None,
        reply_sha256=reply_sha256(content, tool_calls, logprobs) if answered or logprobs or not kind else None,
        usage=reply.usage and scrubbed(reply.usage),
        server_timings=reply.timings and scrubbed(reply.timings),
        chunk_gaps_us=[int((b - a) * 1e6 + 0.5) for a, b in pairwise(times)] if times and not batched else None,
        draw=exchange.draw,
        batched=batched or None,
    )
    reasoning = redact(reply.reasoning, secrets, SURELY_SECRET)
    return ChatResult(content, reasoning, tool_calls, record, _retry_after_s(headers.get("retry-after")), logprobs)
