"""Embeddings and reranking, which read their inputs and generate nothing. Texts that share tokens come out alike."""

import base64
import math
import struct
import zlib
from typing import Annotated, Literal

import msgspec

from metax_bench.simulator.replies import ChatRequest, tokenise
from metax_bench.simulator.wire import Endpoint

DIMENSIONS = 64


class EmbeddingsRequest(ChatRequest):
    dimensions: int = DIMENSIONS
    packed: bool = False


class RerankRequest(ChatRequest):
    query: str = ""
    documents: tuple[str, ...] = ()
    top_n: int | None = None


class _EmbeddingsBody(msgspec.Struct):
    model: str
    input: str | list[str]
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=8192)] = DIMENSIONS
    encoding_format: Literal["float", "base64"] = "float"


class _RerankBody(msgspec.Struct):
    model: str
    query: str
    documents: tuple[str, ...]
    top_n: Annotated[int, msgspec.Meta(ge=1)] | None = None


def embed(text: str, dimensions: int = DIMENSIONS) -> list[float]:
    counts = [0] * dimensions
    for token in tokenise(text):
        counts[zlib.crc32(token.strip().encode()) % dimensions] += 1
    length = math.hypot(*counts) or 1
    return [round(count / length, 6) for count in counts]


class _Pooling(Endpoint):
    def _reply(self, **fields: object) -> dict[str, object]:
        tokens = self.turn.usage["prompt"]
        usage = None if self.turn.fault == "no_usage" else {"prompt_tokens": tokens, "total_tokens": tokens}
        return {"id": self.turn.id, "model": self.turn.model, **fields, "usage": usage}


class Embeddings(_Pooling):
    ask: EmbeddingsRequest

    @staticmethod
    def read(body: bytes) -> ChatRequest:
        asked = msgspec.json.decode(body, type=_EmbeddingsBody)
        inputs = [{"content": text} for text in ([asked.input] if isinstance(asked.input, str) else asked.input)]
        packed = asked.encoding_format == "base64"
        return EmbeddingsRequest(asked.model, inputs, generates=False, dimensions=asked.dimensions, packed=packed)

    def _vector(self, text: str) -> list[float] | str:
        vector = embed(text, self.ask.dimensions)
        return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode() if self.ask.packed else vector

    def whole(self) -> object:
        data = [
            {"object": "embedding", "index": place, "embedding": self._vector(message["content"])}
            for place, message in enumerate(self.ask.messages)
        ]
        return self._reply(object="list", data=data)


class Rerank(_Pooling):
    ask: RerankRequest

    @staticmethod
    def read(body: bytes) -> ChatRequest:
        asked = msgspec.json.decode(body, type=_RerankBody)
        pairs = [{"content": f"{asked.query}\n{text}"} for text in asked.documents]  # as a cross-encoder reads them
        return RerankRequest(
            asked.model, pairs, generates=False, query=asked.query, documents=asked.documents, top_n=asked.top_n
        )

    def whole(self) -> object:
        query = embed(self.ask.query)
        scores = [sum(a * b for a, b in zip(query, embed(text), strict=True)) for text in self.ask.documents]
        ranked = sorted(enumerate(scores), key=lambda scored: -scored[1])[: self.ask.top_n]
        return self._reply(results=[{"index": place, "relevance_score": round(score, 6)} for place, score in ranked])
