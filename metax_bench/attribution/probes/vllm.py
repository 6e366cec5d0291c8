"""vLLM's own counts of what it served."""

from typing import TYPE_CHECKING

from msgspec.structs import astuple

from metax_bench.attribution.observations import RESTARTED, UNKNOWN_FORMAT, Counters
from metax_bench.attribution.probes.asking import ProbeError, fetch, metric_samples, settled

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient

COUNTERS = ("vllm:request_success_total", "vllm:prompt_tokens_total", "vllm:generation_tokens_total")


def counters(client: "MetaXClient", served: bool = False) -> Counters:
    """The totals over all models and engines. Until it has `served` a request, a server may lack some of them."""
    samples = metric_samples(fetch(client, client.target.base_url.removesuffix("/v1") + "/metrics"), COUNTERS)
    if served and len({sample.name for sample in samples}) < len(COUNTERS):
        raise ProbeError(UNKNOWN_FORMAT)
    return Counters(*(round(sum(sample.value for sample in samples if sample.name == name)) for name in COUNTERS))


def rise(client: "MetaXClient", before: Counters) -> Counters:
    after = settled(lambda: counters(client, served=True), before)
    changes = [late - early for early, late in zip(astuple(before), astuple(after), strict=True)]
    if min(changes) < 0:
        raise ProbeError(RESTARTED)
    return Counters(*changes)
