"""The server's token counts, from whichever dialect it speaks. An absent class is unreported, not 0."""

from typing import Any, NamedTuple

CACHE_READ = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "prompt_cache_hit_tokens",
    "cached_tokens",
    "cache_read_input_tokens",
)
CACHE_WRITE = (
    "prompt_tokens_details.cache_write_tokens",
    "prompt_tokens_details.created_cache_tokens",
    "prompt_tokens_details.cache_creation_input_tokens",
    "input_tokens_details.cache_write_tokens",
    "cache_creation_input_tokens",
)
REASONING = (
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "reasoning_tokens",
)


class Tokens(NamedTuple):
    """`prompt` always includes both cache classes."""

    prompt: int | None
    completion: int | None
    total: int | None
    cache_read: int | None
    cache_write: int | None
    reasoning: int | None


def merged(earlier: dict[str, Any] | None, later: dict[str, Any]) -> dict[str, Any]:
    """Repeated reports are running totals: a later value stands, and a field that it omits is kept."""
    usage = dict(earlier or {})
    for name, value in later.items():
        if isinstance(value, dict) and isinstance(usage.get(name), dict):
            usage[name] = merged(usage[name], value)
        elif value is not None or name not in usage:
            usage[name] = value
    return usage


def _count(usage: dict[str, Any], *paths: str) -> int | None:
    """The largest count under these names: a gateway may pad one name with 0 and pass the real one in another."""
    counts = []
    for path in paths:
        section, _, name = path.rpartition(".")
        holder = usage.get(section) if section else usage
        value = holder.get(name) if isinstance(holder, dict) else None
        if value is not None and type(value) in (int, float) and 0 <= value < 2**53 and value % 1 == 0:
            counts.append(int(value))
    return max(counts, default=None)


def tokens(usage: dict[str, Any] | None, input_only: bool = False) -> Tokens:
    """An API that is `input_only` writes nothing, so its prompt and its total are one count."""
    usage = usage or {}
    cache_read, cache_write = _count(usage, *CACHE_READ), _count(usage, *CACHE_WRITE)
    prompt = _count(usage, "prompt_tokens")
    if prompt is None and (prompt := _count(usage, "input_tokens")) is not None:
        # Only Anthropic's Messages API has these names, and it leaves them out of its input count.
        prompt += sum(_count(usage, name) or 0 for name in ("cache_read_input_tokens", "cache_creation_input_tokens"))
    completion, total = _count(usage, "completion_tokens", "output_tokens"), _count(usage, "total_tokens")
    if not (prompt or completion or total):  # no call uses no tokens: these zeros are placeholders
        return Tokens(None, None, None, None, None, None)
    if input_only:
        prompt, total = prompt or total, total or prompt
    if total is None and prompt is not None and completion is not None:
        total = prompt + completion
    return Tokens(prompt, completion, total, cache_read, cache_write, _count(usage, *REASONING))
