"""Keeping the cap on a reply within the context of a server that publishes it, as vLLM and SGLang do."""

import dataclasses
from typing import TYPE_CHECKING

import msgspec

from metax_bench.client.request import Request
from metax_bench.prompts.counting import tokenized

if TYPE_CHECKING:
    from metax_bench.load.job import Job

SPARE_TOKENS = 4  # some servers want the sum to stay under the context, and not just within it


class _Model(msgspec.Struct):
    id: str
    max_model_len: int | None = None


class _Listing(msgspec.Struct):
    data: list[_Model]


def published_context(job: "Job", qualified_model: str) -> int | None:
    client, name, _ = job.clients.route(qualified_model)
    exchange = job.wait(client.get("/models"))
    try:
        listed = msgspec.json.decode(exchange.reader.body, type=_Listing).data
    except (ValueError, RecursionError):
        return None
    return next((model.max_model_len for model in listed if model.id == name), None)


def within_context(job: "Job", request: Request, context: int | None) -> Request:
    """Such a server refuses a call whose prompt and cap together pass its context, however short the reply would be."""
    from metax_bench.load.budget import most_tokens

    if not context:
        return request
    client, name, _ = job.clients.route(request.model)
    own = dataclasses.replace(request, model=name)
    most, cap = most_tokens(client.prepared(own))[0], request.parameters["max_tokens"]
    if most + cap <= context:
        return request
    # Without a count, the bound is in bytes, and so several times too high: it may not take the reply's whole room.
    prompt = job.wait(tokenized(client, own)) or request.input_tokens or min(most, context * 3 // 4)
    room = max(1, context - prompt - SPARE_TOKENS)
    if room >= cap:
        return request
    case = {**(request.case or {}), "max_tokens": room, "context": context}
    return dataclasses.replace(request, parameters={**request.parameters, "max_tokens": room}, case=case)
