"""Whether a call failed, in which way, and what to do about it."""

import json
import re
from typing import Any

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.wire.exchange import Exchange
from metax_bench.evidence.failures import CURES

# Gitee.AI answers HTTP 400 to all of these; only the message tells them apart.
REFUSALS = {
    "not_entitled": ("不支持当前模型或算力",),
    "trial_spent": ("最大当日免费", "free api access limit"),
    "no_access": ("不能访问任何资源", "cannot access any resources"),
    "no_package": ("未购买或未授权", "not purchased or authorized"),
    "unknown_model": ("服务不存在", "service not found"),
}
# Other services say that an account is empty under 400, 403 or 429, by a code or in words.
NO_CREDIT_CODES = frozenset(
    {
        "1113",
        "accountoverdueerror",
        "arrearage",
        "billing_hard_limit_reached",
        "exceeded_current_quota_error",
        "insufficient_quota",
        "insufficient_user_quota",
    }
)
NO_CREDIT_WORDS = re.compile(
    r"(额度|余额)(不足|已用尽|已用完)|欠费|insufficient (account )?(balance|credit|fund)"
    r"|balance is (insufficient|too low|not enough)|quota is not enough",
    re.IGNORECASE,
)
NO_SUCH_MODEL = re.compile(r"model [`'\"]?\S+ (not found|does not exist)|无可用渠道", re.IGNORECASE)
LONGEST_REFUSAL = 400  # characters; a longer message quotes the prompt, which may have any words
STATUSES = {401: "auth", 402: "no_credit", 429: "rate_limit"}
FAILED_FINISHES = {
    "content_filter": "filtered",
    "sensitive": "filtered",
    "model_context_window_exceeded": "request",
    "network_error": "stream_error",
    "insufficient_system_resource": "stream_error",
    "error": "stream_error",
    "abort": "stream_error",
}


def server_message(error: Any) -> str:
    """The words in an error, however the server wrapped them."""
    if isinstance(error, bytes | bytearray):
        error = error.decode(errors="replace")
    if isinstance(error, str) and error.lstrip().startswith("{"):
        try:
            error = json.loads(error)
        except (ValueError, RecursionError):
            return str(error)
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        error = error["message"] if isinstance(error.get("message"), str) and error["message"] else inner
    return error.strip() if isinstance(error, str) else json.dumps(error, ensure_ascii=False)


def _refusal(message: str) -> str | None:
    return next((kind for kind, signs in REFUSALS.items() if any(sign in message.lower() for sign in signs)), None)


def _others_refusal(error: Any, message: str) -> str | None:
    if isinstance(error, bytes | bytearray):
        try:
            error = json.loads(error)
        except (ValueError, RecursionError):
            error = None
    parts = [part for part in (error, isinstance(error, dict) and error.get("error")) if isinstance(part, dict)]
    codes = {str(part.get(name)).lower() for part in parts for name in ("code", "type")}
    words = message if len(message) <= LONGEST_REFUSAL else ""
    if codes & NO_CREDIT_CODES or NO_CREDIT_WORDS.search(words):
        return "no_credit"
    return "unknown_model" if "model_not_found" in codes or NO_SUCH_MODEL.search(words) else None


def http_failure(exchange: Exchange) -> tuple[str, str] | None:
    """The kind and cause of a failure that the status shows, or that left none."""
    status = exchange.status
    if status is None:
        return (exchange.failure.kind, str(exchange.failure)) if exchange.failure else None
    if 200 <= status < 300:
        return None
    message = server_message(exchange.reader.body)
    general = "redirect" if status < 400 else "request" if status < 500 else "server"
    refusal = _refusal(message) if general == "request" and status not in STATUSES else None
    kind = refusal or _others_refusal(exchange.reader.body, message) or STATUSES.get(status, general)
    return kind, f"HTTP {status}: {message}" if message else f"HTTP {status}"


def call_failure(exchange: Exchange, reply: Reply) -> tuple[str, str] | None:
    """The kind and cause of a call's failure, or None if it succeeded."""
    if failure := http_failure(exchange):
        return failure
    if reply.error:
        message = server_message(reply.error)
        kind = _refusal(message) or _others_refusal(reply.error, message) or "stream_error"
        return kind, f"The server reported an error in its reply: {message}"
    if reply.finish_reason in FAILED_FINISHES:
        return FAILED_FINISHES[reply.finish_reason], f"The reply ended with the finish reason {reply.finish_reason}"
    broke = exchange.failure
    if broke and not reply.done and not (reply.finish_reason and broke.kind == "truncated"):
        return broke.kind, str(broke)
    if reply.malformed:
        return "malformed", f"An event is not a chat completion chunk: {server_message(reply.malformed)}"
    if reply.last_event is None and reply.body.strip() and not reply.body.lstrip().startswith(b":"):
        return "malformed", f"The reply is not an event stream: {server_message(reply.body)}"
    if not reply.token_times and not reply.finish_reason:
        return "empty", "The reply was empty"
    if not reply.done and not reply.finish_reason:
        return "truncated", "The reply was truncated: it has neither a finish reason nor [DONE]"
    return None


def explained(kind: str, cause: str) -> str:
    """A cause on one line of bounded length, followed by its cure."""
    cause = " ".join(cause.split())
    cause = cause[:500] + "…" if len(cause) > 500 else cause.rstrip(".。")
    return f"{cause}. {CURES.get(kind, '')}".strip()
