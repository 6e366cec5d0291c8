"""Chunks that carry text and nothing else, as nearly all do. They are read many at a time, at a third of the cost."""

from collections.abc import Sequence

import msgspec


class _Delta(msgspec.Struct, gc=False):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: None = None
    tool_calls: None = None


class _Choice(msgspec.Struct, gc=False):
    delta: _Delta
    finish_reason: None = None
    logprobs: None = None
    usage: None = None
    error: None = None


class _Chunk(msgspec.Struct, gc=False):
    choices: tuple[_Choice]
    usage: None = None
    timings: None = None
    error: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def plain_text(chunks: Sequence[bytes]) -> tuple[list[str | None], list[str | None]] | None:
    """The content and the reasoning of each chunk. None if any carries more."""
    try:
        deltas = [chunk.choices[0].delta for chunk in map(_decode, chunks)]
    except (ValueError, RecursionError):
        return None
    return [delta.content for delta in deltas], [delta.reasoning_content or delta.reasoning for delta in deltas]
