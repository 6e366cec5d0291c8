"""Probing before and after a spell of measuring. While calls are timed, this process asks nothing."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from metax_bench.attribution.observations import PROBES, UNFINISHED, Probed, Sitting, read_sittings, readings_file
from metax_bench.attribution.probes.asking import attempt
from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.evidence.folder import RunFolder

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient


@contextlib.contextmanager
def watching(folder: RunFolder, client: "MetaXClient | None", options: ProbeOptions | None = None) -> Iterator[None]:
    """Save what can be learnt of who answers the calls made in this block. Gitee.AI is probed without any option."""
    options = options or ProbeOptions()
    options.check_target(client.target if client else None)
    earlier = read_sittings(folder)  # if one was killed, even a sitting without probes must mark where it ended
    if not client or not (client.target.kind == "gitee" or options.watches_gpus or options.vllm_metrics or earlier):
        yield
        return
    from metax_bench.attribution.probes import gitee, vllm
    from metax_bench.attribution.probes.sampler import sampling

    sitting = Sitting(started=datetime.now(UTC))
    sittings, balances, counters = [*earlier, sitting], None, None
    with contextlib.ExitStack() as sampler:
        if client.target.kind == "gitee":
            sitting.catalogue = attempt(lambda: gitee.vendors(client, folder.plan.models))
            opening = attempt(lambda: gitee.balances(client))
            balances, sitting.packages = opening.value, Probed(problem=opening.problem or UNFINISHED)
        if options.vllm_metrics:
            counted = attempt(lambda: vllm.counters(client))
            counters, sitting.counters = counted.value, Probed(problem=counted.problem or UNFINISHED)
            _warn("vLLM's metrics", counted.problem)
        if options.watches_gpus:
            folder.observe(PROBES, sittings)  # claims the sitting's number, so that no later one shares its readings
            sitting.gpus = sampler.enter_context(sampling(options, client.target, readings_file(folder, len(sittings))))
            _warn("mx-smi" if options.mx_smi else "mx-exporter", sitting.gpus.problem)
        folder.observe(PROBES, sittings)
        try:
            yield
        finally:
            sitting.ended = datetime.now(UTC)
            with contextlib.suppress(KeyboardInterrupt):  # it skips the closing readings, and spoils nothing else
                sampler.close()
                if balances is not None:
                    sitting.packages = attempt(lambda: gitee.falls(client, balances))
                if counters is not None:
                    sitting.counters = attempt(lambda: vllm.rise(client, counters))
            folder.observe(PROBES, sittings)


def _warn(source: str, problem: str | None) -> None:
    """Say at once that a probe which was asked for gives nothing, before a long run is spent without it."""
    if problem:
        logging.getLogger("metax_bench").warning("Cannot read %s: %s. The run goes on without it.", source, problem)
