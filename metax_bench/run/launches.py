"""A run whose targets are launched: all that can be refused is refused before a server spends minutes starting."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence

from metax_bench.client.group import split_name
from metax_bench.client.targets import spec_of
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.launch.permission import UNNAMED_MODEL, affordable_hours, launching, permission
from metax_bench.load.budget import spent
from metax_bench.run.options import RunOptions


def launches(targets: Sequence[str]) -> bool:
    """Whether any of the values of --target starts a server."""
    with contextlib.suppress(SettingsError):  # opening the targets says it better
        return any(spec_of(split_name(target)[1]).launch for target in targets or [""])
    return False


def _hourly(options: RunOptions) -> float:
    specs = (spec_of(split_name(target)[1]).launch for target in options.target or [""])
    return sum(spec.section().price_per_hour or 0 for spec in specs if spec)


def as_launched(frozen: Plan, options: RunOptions) -> RunOptions:
    """The options for resuming. A server that has not started cannot say which model it has, but the plan can."""
    if not any(each.launch for each in frozen.endpoints.values()):
        return options
    if not launches(options.target):
        for target in options.target:
            spec_of(split_name(target)[1])
        raise SettingsError(
            "That run launched its server, and a command is never taken from a run's folder. "
            "Name your target file again with --target."
        )
    return dataclasses.replace(options, models=options.models or tuple(frozen.models))


def launches_of(
    options: RunOptions, rehearse: Callable[[], object], ask: Callable[[str], bool] | None = None
) -> contextlib.AbstractContextManager[None]:
    """The permission under which to open a run's targets. `rehearse` plans the run, and first does so with none started."""
    if not (permission().start and launches(options.target)):
        return contextlib.nullcontext()
    try:
        with launching(start=False):
            rehearse()
    except SettingsError as error:
        if UNNAMED_MODEL not in str(error):  # only the server can settle that
            raise
    budget = options.budget
    if options.resume:
        folder = RunFolder.open(options.resume)
        budget = folder.plan.budget if budget is None else budget
        budget = None if budget is None else budget - spent(folder)
    elif options.out:
        RunFolder(options.out).check_empty()
    return launching(yes=options.yes, ask=ask, hours=affordable_hours(_hourly(options), budget))
