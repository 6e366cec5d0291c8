"""A choice's log-probabilities, in one form for the chat and completions APIs."""

import math

import msgspec

from metax_bench.evidence.record import Logprobs


class _Token(msgspec.Struct):
    token: str | None = None
    logprob: float | None = None
    bytes: list[int] | None = None
    top_logprobs: "list[_Token] | None" = None

    def text(self) -> str:
        return bytearray(self.bytes).decode(errors="backslashreplace") if self.bytes else _encodable(self.token or "")


class _Given(msgspec.Struct):
    content: list[_Token] | None = None
    reasoning_content: list[_Token] | None = None
    tokens: list[str] | None = None  # the completions API has these two lists
    top_logprobs: list[dict[str, float | None] | None] | None = None


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _likeliest(pairs: list[tuple[str, float | None]]) -> list[tuple[str, float]]:
    known = [(token, value) for token, value in pairs if value is not None and math.isfinite(value)]
    return sorted(known, key=lambda pair: -pair[1])


def read_logprobs(chunks: list[object]) -> Logprobs:
    """Empty if they have a form that we do not know: the reply's text is still good."""
    found: Logprobs = []
    try:
        for given in msgspec.convert(chunks, list[_Given]):
            for token in (*(given.reasoning_content or ()), *(given.content or ())):
                found.append((token.text(), _likeliest([(t.text(), t.logprob) for t in token.top_logprobs or ()])))
            for text, top in zip(given.tokens or (), given.top_logprobs or (), strict=False):
                found.append((_encodable(text), _likeliest([(_encodable(t), p) for t, p in (top or {}).items()])))
    except ValueError:
        return []
    return found
