"""The five steps of every run: plan, measure, evaluate, report, seal. `benchmark` takes them all."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench import plugins
from metax_bench.client.group import ClientGroup, split_name
from metax_bench.config.options import hints, members
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Endpoint, Plan
from metax_bench.launch.permission import launching
from metax_bench.load.job import Progress
from metax_bench.load.remaining import remaining
from metax_bench.run.launches import as_launched, launches_of
from metax_bench.run.measuring import check_ahead, measure, resume
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import planned, start
from metax_bench.run.reporting import Run, analyse
from metax_bench.suites.base import Suite
from metax_bench.text import quoted

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient


@contextlib.contextmanager
def _in_force(suite: Suite, options: RunOptions) -> Iterator[tuple[Plan, "MetaXClient | ClientGroup | None"]]:
    if options.resume:
        options = as_launched(RunFolder.open(options.resume).plan, options)
    with planned(suite, dataclasses.replace(options, budget=None) if options.resume else options) as (asked, client):
        plan = asked
        if options.resume:
            plan = resume(RunFolder.open(options.resume), asked).plan
            if options.prices and asked.prices != plan.prices:
                raise SettingsError("A run keeps the prices in its plan. Leave out --prices, or start a new run.")
        check_ahead(plan, options.budget)
        yield plan, client


@contextlib.contextmanager
def in_force(
    suite: Suite, options: RunOptions, ask: Callable[[str], bool] | None = None
) -> Iterator[tuple[Plan, "MetaXClient | ClientGroup | None"]]:
    """The plan that holds: a new one, or the frozen one of a run that is resumed, with its prices."""
    with contextlib.ExitStack() as stack:
        with launches_of(options, lambda: work_ahead(suite, options), ask) if suite.needs_target else launching():
            opened = stack.enter_context(_in_force(suite, options))
        yield opened


def work_ahead(suite: Suite, options: RunOptions) -> Plan:
    """What `benchmark` would do, for a dry run. Of a run that is resumed, it is what is left."""
    with launching(start=False), _in_force(suite, options) as (plan, _):
        return remaining(RunFolder.open(options.resume)) if options.resume else plan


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
    with in_force(suite, options, ask) as (plan, client):
        if client:
            ClientGroup.of(client).first.log.check()
        if options.resume:
            folder = RunFolder.open(options.resume)
        else:
            folder = start(plan, options.out, options.yes, ask, options.timestamp)
        measure(folder, suite, client, budget=options.budget, probes=options, progress=progress, cancel=cancel)
    return analyse(folder, options.language, options.output, timestamp=options.timestamp)


def _named_again(endpoint: Endpoint) -> str:
    """A URL or a kind. Anything else in a plan, which anyone may have written, could name a file that runs commands."""
    spec = (endpoint.url or "") if endpoint.kind == "url" else endpoint.kind
    named = f"{endpoint.name}={spec}" if endpoint.name else spec
    known = "://" in spec or spec in plugins.installed("targets")
    return named if known and split_name(named)[1] == spec else ""


def as_before(kind: type[Suite], folder: Path) -> dict[str, Any]:
    """The settings of a run that is being resumed. Paths and keys are not in its plan, and must be given again."""
    from metax_bench.evidence.folder import RunFolder
    from metax_bench.evidence.plan import called_models
    from metax_bench.evidence.record import ANY_MODEL

    plan = RunFolder.open(folder).plan
    if ANY_MODEL in called_models(plan.work):
        raise SettingsError(
            f"{folder} is a recording, which is never resumed. To close it: metax-bench report {quoted(folder)} --seal-partial"
        )
    if plan.provenance.suite != kind.name:
        made = plan.provenance.suite
        again = "study FILE or, for a sweep, repeat its whole command" if made == "study" else f"run {made}"
        raise SettingsError(f"{folder} is a run of {made}. Use metax-bench {again}.")
    kept = [name for name in plan.settings if name in hints(kind) and Path not in members(hints(kind)[name])]
    targets = [_named_again(each) for each in plan.endpoints.values()]
    return {
        **{name: plan.settings[name] for name in kept},
        "target": targets if all(targets) else [],
        "models": plan.models,
        "language": plan.language,
    }
