"""One line of evidence: a call, or an operation that is not a call. Not observed is None, never 0."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from metax_bench.evidence.encoding import SCHEMA

Attribution = Literal["pinned", "declared", "simulated", "unknown"]
Logprobs = list[tuple[str, list[tuple[str, float]]]]  # each token, with the likeliest ones in its place
AT = " @ "
JUDGE_PHASE = "judge"
REFUSED_PHASE = "refused"  # of a request that the server refused for its form, and that was sent again in another
ANY_MODEL = "*"  # in a plan's block: whichever model a recorded program or a conversation asks for


def weakest(grades: Iterable[Attribution]) -> Attribution:
    return min(grades, key=("simulated", "unknown", "declared", "pinned").index)


def qualified(model: str, target: str | None) -> str:
    """What plans, suites and reports call a model. With several targets, its own name would not tell them apart."""
    return f"{model}{AT}{target}" if target else model


class Record(msgspec.Struct, kw_only=True, gc=False):
    """One call. The order of the fields is part of the format."""

    id: str
    timestamp: str
    model: str
    endpoint: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    ttft_ms: float | None = None
    total_ms: float | None = None
    http_status: int | None = None
    ok: bool
    error: str | None = None

    schema: int = SCHEMA
    run_id: str | None = None
    seq: int | None = None
    prev: str | None = None
    attribution: Attribution = "unknown"
    item: str | None = None
    attempt: int = 1
    phase: str = "measure"
    connect_ms: float | None = None
    queue_ms: float | None = None

    target: str | None = None  # its name in the plan; None in a run with one
    session: str | None = None  # the conversation, of which this is `turn`, from 0
    turn: int | None = None
    group: str | None = None
    settled: bool = True  # false while the item is owed another attempt
    benchmark: str | None = None
    worker: int | None = None
    wait_ms: float | None = None  # from being due to being written: `queue_ms`, and connecting if it had to
    lag_ms: float | None = None
    first_answer_ms: float | None = None
    last_token_ms: float | None = None
    chunks: int | None = None
    finish_reason: str | None = None
    error_kind: str | None = None
    refused_field: str | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    reported_model: str | None = None
    response_id: str | None = None
    trace_id: str | None = None
    system_fingerprint: str | None = None
    reported_cost: str | None = None
    tls_cert_sha256: str | None = None
    tls_authority: Literal["public", "private"] | None = None  # whether Mozilla lists the root that vouched for it
    proxy: str | None = None
    prompt_sha256: str | None = None
    nonce_sha256: str | None = None
    reply_sha256: str | None = None
    usage: dict[str, Any] | None = None
    server_timings: dict[str, Any] | None = None
    chunk_gaps_us: list[int] | None = None
    asked_input_tokens: int | None = None  # the length that a generated prompt was meant to have
    asked_output_tokens: int | None = None  # the request's cap on the reply
    most_cost: float | None = None  # as bounded before it was sent, in its price's currency
    timeout_s: float | None = None  # if it was raised above the plan's
    scored: bool | None = None  # if so, a failure of the service leaves its item owed
    draw: float | None = None  # its lot, from 0 to 1: in a crowd, the lowest have every chunk read on arrival
    batched: bool | None = None  # if so, the times between its first token and its end were not observed

    @property
    def qualified_model(self) -> str:
        return qualified(self.model, self.target)

    def to_json(self) -> str:
        """The line as it stands in the log."""
        return msgspec.json.encode(self).decode()


class Operation(msgspec.Struct, kw_only=True):
    """Work that is not an LLM call, such as an SQL query. `model` names the system that did it."""

    id: str
    timestamp: str
    model: str
    total_ms: float | None = None
    ok: bool
    error: str | None = None
    error_kind: str | None = None

    schema: int = SCHEMA
    run_id: str | None = None
    seq: int | None = None
    prev: str | None = None
    item: str | None = None
    attempt: int = 1
    phase: str = "measure"
    target: str | None = None
    group: str | None = None
    settled: bool = True
    detail: dict[str, Any] = {}

    @property
    def qualified_model(self) -> str:
        return qualified(self.model, self.target)


class SavedReply(msgspec.Struct, kw_only=True):
    """A line of `replies.jsonl`. `id` is its call's; `case` holds what scoring needs, such as the expected answer."""

    id: str
    content: str
    reasoning: str = ""
    tool_calls: list[dict[str, Any]] = []
    case: dict[str, Any] = {}
    logprobs: Logprobs | msgspec.UnsetType = msgspec.UNSET
