"""Probing before and after a segment of measuring. While calls are timed, this process asks nothing."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from metax_bench.attribution.observations import PROBES, UNFINISHED, Probed, Segment, read_segments, readings_file
from metax_bench.attribution.probes.asking import attempt
from metax_bench.attribution.probes.options import ProbeOptions, Watch
from metax_bench.evidence.folder import RunFolder

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup


@contextlib.contextmanager
def watching(folder: RunFolder, clients: "ClientGroup | None", options: ProbeOptions | None = None) -> Iterator[None]:
    """Save what can be learnt of who answers the calls made in this block. Gitee.AI is probed without any option."""
    options = options or ProbeOptions()
    watches, segments = options.of_targets(clients), read_segments(folder)
    resumed = {segment.target for segment in segments}  # if one was killed, the next must mark where it ended
    with contextlib.ExitStack() as stack:
        for name, client in clients.clients.items() if clients else ():
            if client.target.kind == "gitee" or watches[name].gpus or watches[name].vllm_metrics or name in resumed:
                segments.append(Segment(target=name, started=datetime.now(UTC)))
                stack.enter_context(_watching(folder, segments, client, watches[name], options))
        yield


@contextlib.contextmanager
def _watching(
    folder: RunFolder, segments: list[Segment], client: "MetaXClient", watch: Watch, options: ProbeOptions
) -> Iterator[None]:
    """Fill in the last of the segments."""
    from metax_bench.attribution.probes import gitee, vllm
    from metax_bench.attribution.probes.sampler import sampling

    segment, balances, counters = segments[-1], None, None
    with contextlib.ExitStack() as sampler:
        if client.target.kind == "gitee":
            models = [model for model, target in map(folder.plan.split, folder.plan.models) if target == segment.target]
            segment.catalogue = attempt(
                lambda: gitee.vendors(client, models if folder.plan.models else client.models())
            )
            opening = attempt(lambda: gitee.balances(client))
            balances, segment.packages = opening.value, Probed(problem=opening.problem or UNFINISHED)
        if watch.vllm_metrics:
            counted = attempt(lambda: vllm.counters(client))
            counters, segment.counters = counted.value, Probed(problem=counted.problem or UNFINISHED)
            _warn("vLLM's metrics", counted.problem)
        if watch.gpus:
            folder.observe(PROBES, segments)  # claims the segment's number, so that no later one shares its readings
            file = readings_file(folder, len(segments))
            segment.gpus = sampler.enter_context(sampling(options, watch.exporter, client.target, file))
            _warn("mx-smi" if watch.mx_smi else "mx-exporter", segment.gpus.problem)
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
