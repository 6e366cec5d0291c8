"""One file for each API that a server may speak: how to ask, how to read the reply, and what counts as success.

A request is written once, as a chat completion, and each dialect puts that into its own form.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from metax_bench.client.dialects import completions, embeddings, messages, rerank, responses
from metax_bench.client.dialects.chat import Reply
from metax_bench.client.dialects.whole import WholeReply


class Dialect(NamedTuple):
    path: str
    body: Callable[[dict[str, Any]], dict[str, Any]]
    reply: type[Reply]


DIALECTS = {
    "chat": Dialect("/chat/completions", dict, Reply),
    "completions": Dialect("/completions", completions.body, Reply),
    "responses": Dialect("/responses", responses.body, responses.ResponsesReply),
    "messages": Dialect("/messages", messages.body, messages.MessagesReply),
    "embeddings": Dialect("/embeddings", embeddings.body, embeddings.EmbeddingsReply),
    "rerank": Dialect("/rerank", rerank.body, rerank.RerankReply),
}
_BY_PATH = {dialect.path: dialect for dialect in DIALECTS.values()}


def dialect_at(path: str) -> Dialect:
    """A path of no known API, such as that of images, succeeds with any whole reply."""
    return _BY_PATH.get(path.partition("?")[0]) or Dialect(path, dict, WholeReply)
