"""Two fields that some servers refuse, and the request that they take instead."""

import re
from collections.abc import Collection
from typing import Any

# What names the field as the cause. An error that only echoes the request, or finds a cap too large, does not.
_REFUSALS = {
    "max_tokens": re.compile(
        r"\A(?=.*max_completion_tokens)(?=.*(unsupported|not supported|instead|不支持))", re.I | re.S
    ),
    "stream_options": re.compile(r"""stream_options(?![\\"']*\s*[:=]\s*{)"""),
}
_LONGEST_ERROR = 4096


def refused_field(status: int | None, error: bytes, sent: Collection[str]) -> str | None:
    """The field, among those that were `sent`, for which a server has refused a request."""
    words = error[:_LONGEST_ERROR].decode(errors="replace") if status in (400, 422) else ""
    return next((field for field, refusal in _REFUSALS.items() if field in sent and refusal.search(words)), None)


def adapted(body: dict[str, Any], refused: Collection[str]) -> dict[str, Any]:
    kept = {name: value for name, value in body.items() if name not in refused}
    return kept | ({"max_completion_tokens": body["max_tokens"]} if "max_tokens" in body.keys() & refused else {})
