"""The rerank API of Jina and Cohere, as Gitee.AI, vLLM and llama.cpp serve it. Each document must get a score."""

from typing import Any

import msgspec

from metax_bench.client.dialects.whole import Envelope, WholeReply, inputs

QUERY = "这段文字讲的是什么？"


def body(chat: dict[str, Any]) -> dict[str, Any]:
    texts, others = inputs(chat, "rerank")
    return {"query": QUERY, "top_n": len(texts), **others, "documents": texts}  # some servers return only the best few


class Ranked(msgspec.Struct):
    index: int


class Ranking(Envelope):
    results: tuple[Ranked, ...] = ()


class RerankReply(WholeReply):
    def answers(self) -> bool:
        reply = msgspec.json.decode(self.body, type=Ranking | list[Ranked])
        self.take(ranking := reply if isinstance(reply, Ranking) else Ranking(results=tuple(reply)))
        wanted, ranked = len(self.asked("documents") or ()), len({result.index for result in ranking.results})
        if 0 < ranked < min(wanted, self.asked("top_n") or 0):
            self.error = f"There are {ranked} scores for {wanted} documents"
        return bool(ranked)
