"""The simulated model server behind every wire format: its delays, prefix cache, faults and true timings."""

import asyncio
import contextlib
import random
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple

import msgspec

from metax_bench.clocks import wall_time
from metax_bench.simulator.replies import ChatRequest, Script, compose, tokenise
from metax_bench.simulator.settings import MODELS, SimSettings

CACHE_BLOCK_TOKENS = 16
CACHE_BLOCKS = 200_000
TRUTHS_KEPT = 200_000


class Piece(NamedTuple):
    """One token of a reply. For a tool call's arguments, `call` is its place in the script's list."""

    kind: Literal["reasoning", "content", "arguments"]
    text: str
    call: int = 0


class Truth(msgspec.Struct):
    """What really happened to a call. `arrived` is Unix time, and the durations run from it to just before a write."""

    id: str
    model: str
    arrived: float
    streams: int
    fault: str | None
    usage: dict[str, int]
    ttft_ms: float | None = None
    total_ms: float | None = None
    chunks_ms: list[float] = []  # only with `record_chunks`


class PrefixCache:
    def __init__(self) -> None:
        self._blocks: dict[int, None] = {}

    def read_and_fill(self, model: str, tokens: list[str]) -> int:
        """How many leading tokens had been seen before, in whole blocks."""
        key, cached = hash(model), 0
        for end in range(CACHE_BLOCK_TOKENS, len(tokens) + 1, CACHE_BLOCK_TOKENS):
            key = hash((key, *tokens[end - CACHE_BLOCK_TOKENS : end]))
            if key in self._blocks and cached == end - CACHE_BLOCK_TOKENS:
                cached = end
            self._blocks[key] = None
        if len(self._blocks) > CACHE_BLOCKS:
            self._blocks = dict.fromkeys(list(self._blocks)[-CACHE_BLOCKS // 2 :])
        return cached


class Turn:
    """One call being answered."""

    def __init__(self, backend: "Backend", ask: ChatRequest, arrived: float) -> None:
        self._backend, self._model, self._arrived = backend, MODELS[ask.model], arrived
        self.settings = backend.settings
        self._random = random.Random(f"{backend.settings.seed}/{backend.served}")
        self.script = script = backend.scripts.popleft() if backend.scripts else compose(ask)
        pieces = [Piece("reasoning", token) for token in tokenise(script.reasoning)]
        pieces += [Piece("content", token) for token in tokenise(script.content)]
        for place, call in enumerate(script.tool_calls):
            pieces += [Piece("arguments", token, place) for token in tokenise(call.get("arguments") or "{}")]
        self.pieces = pieces[: ask.cap]
        self.finish_reason = "tool_calls" if script.tool_calls else "stop"
        if len(self.pieces) < len(pieces) or ask.ignore_eos:
            self.finish_reason = "length"
        prompt = tokenise(ask.text())
        self.usage = {
            "prompt": len(prompt),
            "completion": len(self.pieces),
            "cache_read": backend.cache.read_and_fill(ask.model, prompt) if ask.generates else 0,
            "reasoning": sum(piece.kind == "reasoning" for piece in self.pieces),
            **script.usage,
        }
        drawn = [kind for kind, share in backend.faults.items() if self._random.random() < share]
        self.fault = script.fault or next(iter(drawn), None)
        self.id = f"sim-{backend.served}"
        self.model = "sim-other" if self.fault == "other_model" else ask.model
        wall = wall_time() - (time.perf_counter() - arrived)
        self.truth = Truth(self.id, ask.model, wall, backend.streams + 1, self.fault, self.usage)

    def elapsed_ms(self) -> float:
        return (time.perf_counter() - self._arrived) * 1e3

    async def finish(self) -> None:
        """Wait until the last token is due, or without any, until the prompt is read."""
        async for _ in self.timed_pieces(self.pieces or [Piece("content", "")]):
            pass

    async def timed_pieces(self, pieces: list[Piece]) -> AsyncIterator[Piece]:
        """Each token when it is due."""
        settings, model = self.settings, self._model
        prefill_ms = model.prefill_ms_per_token * max(0, self.usage["prompt"] - self.usage["cache_read"])
        delay_ms = (model.ttft_ms + prefill_ms) * self._random.lognormvariate(0, settings.jitter)
        tpot_ms, due_ms = model.tpot_ms * self._random.lognormvariate(0, settings.jitter / 2), 0.0
        for piece in pieces:
            due_ms += delay_ms * settings.time_scale * (1 + settings.slowdown * (self._backend.streams - 1))
            if settings.time_scale:  # even an overdue token lets the other streams have their turn
                await asyncio.sleep(max(0, due_ms - self.elapsed_ms()) / 1e3)
            delay_ms = tpot_ms
            yield piece


class Backend:
    def __init__(self, settings: SimSettings) -> None:
        self.settings, self.faults = settings, settings.fault_shares()
        self.cache = PrefixCache()
        self.scripts: deque[Script] = deque()
        self.truths: deque[Truth] = deque(maxlen=TRUTHS_KEPT)
        self.served = self.streams = 0

    @contextlib.contextmanager
    def turn(self, ask: ChatRequest, arrived: float) -> Iterator[Turn]:
        turn = Turn(self, ask, arrived)
        self.truths.append(turn.truth)
        self.served += 1
        self.streams += 1
        try:
            yield turn
        finally:
            self.streams -= 1
