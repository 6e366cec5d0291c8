"""OpenAI's embeddings API. A call succeeds if each input got a vector."""

from typing import Any

import msgspec

from metax_bench.client.dialects.whole import Envelope, WholeReply, inputs


def body(chat: dict[str, Any]) -> dict[str, Any]:
    texts, others = inputs(chat, "embeddings")
    return {**others, "input": texts}


class Vector(msgspec.Struct):
    embedding: msgspec.Raw  # left unparsed, which is most of the reply


class Embeddings(Envelope):
    data: tuple[Vector, ...] = ()


class EmbeddingsReply(WholeReply):
    def answers(self) -> bool:
        self.take(reply := msgspec.json.decode(self.body, type=Embeddings))
        given = self.asked("input")
        wanted = len(given) if isinstance(given, list) and not all(isinstance(each, int) for each in given) else 1
        vectors = sum(bytes(vector.embedding)[:8].strip(b'[]", \n')[:4] not in (b"", b"null") for vector in reply.data)
        if 0 < vectors != wanted:
            self.error = f"There are {vectors} vectors for {wanted} inputs"
        return bool(vectors)
