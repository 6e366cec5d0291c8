"""The one reading of a line's token counts, for budget, cost and speed. It takes numbers or columns, NaN for null."""

from typing import Any, NamedTuple


def _either(condition: Any, chosen: Any, other: Any) -> Any:
    return chosen.where(condition, other) if hasattr(chosen, "where") else chosen if condition else other


def _or_zero(count: Any) -> Any:
    return _either(count >= 0, count, 0)


class Counted(NamedTuple):
    prompt_tokens: Any
    completion_tokens: Any
    total_tokens: Any
    reasoning_tokens: Any
    chunks: Any
    cache_read_tokens: Any = 0
    cache_write_tokens: Any = 0

    @property
    def output(self) -> Any:
        """With the reasoning, where the total shows that it was counted apart. A reply with text never has 0."""
        reasoning = _or_zero(self.reasoning_tokens)
        apart = self.total_tokens == self.prompt_tokens + self.completion_tokens + reasoning
        output = _either(apart, self.completion_tokens + reasoning, self.completion_tokens)
        return _either((output > 0) | (_or_zero(self.chunks) == 0), output, float("nan"))

    @property
    def cached(self) -> tuple[Any, Any]:
        return _or_zero(self.cache_read_tokens), _or_zero(self.cache_write_tokens)

    @property
    def impossible(self) -> Any:
        """Whether the counts contradict each other or the reply. One that is only missing does not."""
        return (
            (self.prompt_tokens <= 0)
            | (self.completion_tokens < 0)
            | ((self.completion_tokens + _or_zero(self.reasoning_tokens) == 0) & (self.chunks > 0))
            | (abs(self.total_tokens - self.prompt_tokens - self.output) > 0)
            | (sum(self.cached) > self.prompt_tokens)
            | (self.reasoning_tokens > self.completion_tokens) & (self.reasoning_tokens != self._beyond_completion)
        )

    @property
    def _beyond_completion(self) -> Any:
        return self.total_tokens - self.prompt_tokens - self.completion_tokens

    @property
    def billed(self) -> tuple[Any, Any, Any, Any]:
        """The arguments of `Price.cost`. The output is NaN unless the counts can be believed."""
        only_read = (self.total_tokens == self.prompt_tokens) & (_or_zero(self.chunks) == 0)  # as embeddings are
        output = _either(only_read, _or_zero(self.output), self.output)
        return self.prompt_tokens, _either(self.impossible, output * float("nan"), output), *self.cached

    def dearest(self) -> tuple[float, float]:
        """Of one call, the most input and output that any reading of its counts gives."""
        prompt, completion, total, reasoning = map(_or_zero, self[:4])
        return prompt + sum(self.cached), max(completion + reasoning, total - prompt)


def may_be_billed(total_ms: Any, http_status: Any, error_kind: Any) -> Any:
    """Whether a server may have worked on a call: it was sent, and not plainly refused. A gateway's 5xx is no refusal."""
    status = _or_zero(http_status)
    unrefused = (status < 300) | (status >= 499) | (status == 408)
    return (error_kind == "lost") | ((total_ms >= 0) & unrefused)
