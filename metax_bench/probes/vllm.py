"""vLLM's own counts of what it served."""

import time
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from metax_bench.evidence.probes import RESTARTED, UNKNOWN_FORMAT, Counters
from metax_bench.probes.asking import ProbeError, fetch, metric_samples

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

COUNTERS = ("vllm:request_success_total", "vllm:prompt_tokens_total", "vllm:generation_tokens_total")
SETTLE_S, SETTLE_TRIES = 0.5, 6  # a request is counted a moment after its reply has ended


def counters(client: "MetaXClient", served: bool = False) -> Counters:
    """The totals over all models and engines. Until it has `served` a request, a server may lack some of them."""
    samples = metric_samples(fetch(client, client.target.base_url.removesuffix("/v1") + "/metrics"), COUNTERS)
    if served and len({sample.name for sample in samples}) < len(COUNTERS):
        raise ProbeError(UNKNOWN_FORMAT)
    return Counters(*(round(sum(sample.value for sample in samples if sample.name == name)) for name in COUNTERS))


def rise(client: "MetaXClient", before: Counters) -> Counters:
    after = counters(client)
    for _ in range(SETTLE_TRIES):
        time.sleep(SETTLE_S)
        earlier, after = after, counters(client, served=True)
        if before != earlier == after:
            break
    changes = [late - early for early, late in zip(astuple(before), astuple(after), strict=True)]
    if min(changes) < 0:
        raise ProbeError(RESTARTED)
    return Counters(*changes)
