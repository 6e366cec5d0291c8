"""Probing before and after a segment of measuring. While calls are timed, this process asks nothing."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from metax_bench.attribution.observations import PROBES, UNFINISHED, Probed, Segment, read_segments, readings_file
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
    earlier = read_segments(folder)  # if one was killed, even a segment without probes must mark where it ended
    if not client or not (client.target.kind == "gitee" or options.watches_gpus or options.vllm_metrics or earlier):
        yield
        return
    from metax_bench.attribution.probes import gitee, vllm
    from metax_bench.attribution.probes.sampler import sampling

    segment = Segment(started=datetime.now(UTC))
    segments, balances, counters = [*earlier, segment], None, None
    with contextlib.ExitStack() as sampler:
        if client.target.kind == "gitee":
            segment.catalogue = attempt(lambda: gitee.vendors(client, folder.plan.models))
            opening = attempt(lambda: gitee.balances(client))
            balances, segment.packages = opening.value, Probed(problem=opening.problem or UNFINISHED)
        if options.vllm_metrics:
            counted = attempt(lambda: vllm.counters(client))
            counters, segment.counters = counted.value, Probed(problem=counted.problem or UNFINISHED)
            _warn("vLLM's metrics", counted.problem)
        if options.watches_gpus:
            folder.observe(PROBES, segments)  # claims the segment's number, so that no later one shares its readings
            segment.gpus = sampler.enter_context(sampling(options, client.target, readings_file(folder, len(segments))))
            _warn("mx-smi" if options.mx_smi else "mx-exporter", segment.gpus.problem)
        folder.observe(PROBES, segments)
        try:
            yield
        finally:
            segment.ended = datetime.now(UTC)
            with contextlib.suppress(KeyboardInterrupt):  # it skips the closing readings, and spoils nothing else
                sampler.close()
                if balances is not None:
                    segment.packages = attempt(lambda: gitee.falls(client, balances))
                if counters is not None:
                    segment.counters = attempt(lambda: vllm.rise(client, counters))
            folder.observe(PROBES, segments)


def _warn(source: str, problem: str | None) -> None:
    """Say at once that a probe which was asked for gives nothing, before a long run is spent without it."""
    if problem:
        logging.getLogger("metax_bench").warning("Cannot read %s: %s. The run goes on without it.", source, problem)
