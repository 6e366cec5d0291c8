"""Asking a server how many tokens a prompt has: for nothing at /tokenize, or else by a logged one-token call."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from metax_bench.client.request import Message, Request
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.plan import Block
from metax_bench.evidence.record import Record
from metax_bench.prompts.lengths import FIT_PHASE

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup
    from metax_bench.load.job import Job

RETRIES = 2


class _Tokenized(msgspec.Struct):
    count: int = 0
    tokens: list[Any] = []
    prompt: str = ""


async def _post(client: "MetaXClient", route: str, body: dict[str, Any]) -> _Tokenized | None:
    """These routes lie beside /v1, and not under it."""
    exchange = await client.get(client.target.base_url.removesuffix("/v1") + route, msgspec.json.encode(body))
    try:
        return msgspec.json.decode(exchange.reader.body, type=_Tokenized) if exchange.status == 200 else None
    except (ValueError, RecursionError):
        return None


async def tokenized(client: "MetaXClient", request: Request) -> int | None:
    """The request's prompt tokens, template included; None if the server will not say."""
    sent = client.prepared(request)
    if client.target.on_platform or not sent.path.endswith("/completions"):  # other APIs have templates of their own
        return None
    body = {name: value for name, value in msgspec.json.decode(sent.body()).items() if not name.startswith("stream")}
    found = await _post(client, "/tokenize", body)  # vLLM takes a call's body, and applies the template itself
    if found and not (found.count or found.tokens):  # llama.cpp takes only text, and has a route for the template
        text = body.get("prompt") or ((await _post(client, "/apply-template", body)) or _Tokenized()).prompt
        bare = {"model": sent.model, "content": text, "add_special": True}
        found = await _post(client, "/tokenize", bare) if text else None
    return (found.count or len(found.tokens) or None) if found else None


def fit_blocks(models: list[str], clients: "ClientGroup", probes: list[str]) -> Iterator[Block]:
    """The one-token calls that stand in for /tokenize, for each model whose server lacks it."""
    for model in models:
        client, name, _ = clients.route(model)
        trial = Request(model=name, messages=[{"role": "user", "content": "Hi"}], parameters={"max_tokens": 1})
        if not client.engine.run(tokenized(client, trial)):
            yield Block(
                model=model, count=len(probes), phase=FIT_PHASE, items=probes, fixed=False, attempts=RETRIES + 1
            )


@dataclasses.dataclass
class Counter:
    """Counts one model's prompts. Calls that a run made before it was resumed are read from its log."""

    job: "Job"
    model: str
    by_calls: bool
    cold: bool

    def __call__(self, item: str, messages: Sequence[Message]) -> float | None:
        client, model, _ = self.job.clients.route(self.model)
        # One nonce for all, since some tokenizers give different digits different counts.
        nonce = f"{int(self.job.plan.run_id, 16) % 10**12:012d}" if self.cold else None
        request = Request(model=model, messages=messages, parameters={"max_tokens": 1}, nonce=nonce)
        if not self.by_calls:
            return self.job.wait(tokenized(client, request))
        call = dataclasses.replace(request, model=self.model, item=item, phase=FIT_PHASE, retries=RETRIES)
        result = self.job.wait(self.job.call(call))
        tokens = result.record.prompt_tokens if result else self._logged(item)
        return tokens / (client.target.options.batch or 1) if tokens else None

    def _logged(self, item: str) -> int | None:
        calls = read_lines(self.job.folder.calls_file, Record)
        own = [call for call in calls if (call.qualified_model, call.phase, call.item) == (self.model, FIT_PHASE, item)]
        return own[-1].prompt_tokens if own else None
