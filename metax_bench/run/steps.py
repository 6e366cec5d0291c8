"""The five steps of every run: plan, measure, evaluate, report, seal. `benchmark` takes them all."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from metax_bench.client.group import ClientGroup
from metax_bench.evidence.folder import RunFolder
from metax_bench.load.job import Progress
from metax_bench.run.measuring import measure, resume
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import planned, start
from metax_bench.run.reporting import Run, analyse
from metax_bench.suites.base import Suite

if TYPE_CHECKING:
    pass


def benchmark(
    suite: Suite,
    options: RunOptions | None = None,
    *,
    ask: Callable[[str], bool] | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Run:
    """All five steps, for the interfaces other than the notebooks."""
    options = options or RunOptions()
    with planned(suite, options) as (plan, client):
        if client:
            ClientGroup.of(client).first.log.check()
        if options.resume:
            folder = resume(RunFolder.open(options.resume), plan)
        else:
            folder = start(plan, options.out, options.yes, ask, options.timestamp)
        measure(folder, suite, client, budget=options.budget, probes=options, progress=progress, cancel=cancel)
    return analyse(folder, options.language, options.output, timestamp=options.timestamp)
