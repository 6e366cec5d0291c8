"""A run as a notebook holds it: measured once, and then explored for free, in any order."""

import contextlib
import copy
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from metax_bench.client.group import split_name
from metax_bench.config.options import as_list
from metax_bench.config.settings import variable
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.load.budget import quote
from metax_bench.load.remaining import remaining
from metax_bench.notebook.earlier import check_notebook, check_unchanged, chosen_settings, suite_of
from metax_bench.notebook.figures import follow
from metax_bench.notebook.held import Held, contents_of
from metax_bench.notebook.parameters import auto_target, locate
from metax_bench.run.measuring import measure
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import start
from metax_bench.run.reopen import is_run
from metax_bench.run.steps import as_before, in_force
from metax_bench.suites.base import Suite

# These say where a run goes, how it reads and what may be spent. They change no call, so they start no new run.
_BESIDE_THE_CALLS = ("out", "output", "language", "label", "yes", "budget", "timestamp", "resume")

_held: dict[str, "HeldRun"] = {}


class HeldRun(Held):
    def __init__(self, suite: Suite, options: RunOptions) -> None:
        super().__init__(options)
        self.suite = suite

    def measure(self) -> Self:
        """Make the calls that the run still lacks, which after the first time are usually none."""
        if way := self._way_to_measure_afresh():
            print(f"{_target(self.plan)}, from an earlier run. No call is made. To measure afresh, {way}.")
            return self
        options = dataclasses.replace(self.options, resume=self.path, out=None) if self._folder else self.options
        with in_force(self.suite, options) as (plan, client):
            if self._folder:
                print(f"{_target(plan)}. Only what is missing is measured. {quote(remaining(self._folder))}")
            else:
                print(f"{_target(plan)}. {quote(plan)}")
                self._folder = start(plan, options.out, options.yes, timestamp=options.timestamp)
            print(f"Evidence: {self.folder}", flush=True)
            with contextlib.suppress(KeyboardInterrupt):  # a second one, while the first is being recorded
                measure(self.folder, self.suite, client, budget=options.budget, probes=options)
        self._loaded = None
        if any(reason.code in ("interrupted", "killed") for reason in self.folder.stop_reasons()):
            raise MetaXError(f"Stopped. What was measured is kept. {self.way_to_finish()}")  # so that Run All stops too
        return self


def _target(plan: Plan) -> str:
    return f"Target: {plan.target.kind} ({plan.target.attribution})"


def _located(suite: Suite, options: RunOptions) -> tuple[Suite, RunOptions]:
    """With each file where it really is."""

    def target(spec: str) -> str:
        name, place = split_name(spec)
        found = str(locate(place)) if place.lower().endswith((".yaml", ".yml")) else place
        return f"{name}={found}" if name else found

    suite, options = copy.copy(suite), copy.copy(options)
    for settings in (suite, options):
        for name, value in vars(settings).items():
            if isinstance(value, Path) and name not in ("out", "output"):
                setattr(settings, name, locate(value))
    options.target = tuple(map(target, options.target))
    return suite, options


def calls_asked(suite: Suite, options: RunOptions) -> list[object]:
    given = [getattr(suite, f.name) for f in dataclasses.fields(suite)]
    given += [getattr(options, f.name) for f in dataclasses.fields(options) if f.name not in _BESIDE_THE_CALLS]
    places = [place or variable("METAX_TARGET") for _, place in map(split_name, options.target)]
    files = [Path(place) for place in places if place.lower().endswith((".yaml", ".yml"))]
    return [suite.name, given, [part for value in (*given, *files) for part in contents_of(value)]]


def _carried_on(run: HeldRun, presets: Mapping[str, Any]) -> None:
    """Give an unfinished run its plan's settings, wherever the notebook is at its defaults."""
    suite, options = run.suite, run.options
    kind = suite_of(run.plan, suite, presets)
    before = as_before(kind, run.path)
    run.suite = kind.pick(before | chosen_settings(suite, type(suite), presets))
    run.options = dataclasses.replace(
        options,
        target=before["target"] if options.target in ((), ("auto",)) else options.target,
        models=options.models or before["models"],
    )


def hold(
    suite: Suite,
    options: RunOptions | None = None,
    evidence: object = None,
    take: object = 1,
    presets: Mapping[str, Any] | None = None,
) -> HeldRun:
    """The run that these settings describe: in one kernel, always the same one. No call is made until `measure`.

    Another `take` is another run. `evidence` names an earlier run or bare logs to look at, and `options.resume` a run
    to finish; settings that contradict either are refused. `presets` are the notebook's own defaults, which do not.
    """
    suite, options = _located(suite, options or RunOptions(target=("auto",)))
    if not all(re.match(r"[\w-]+[=:]\s*env:", header) for header in options.header):
        raise SettingsError("A notebook saves its parameters, so give each `header` as NAME=env:VARIABLE.")
    if evidence and options.resume:
        raise SettingsError("`evidence` looks at a run, and `resume` finishes one. Give only one of them.")
    named = evidence if isinstance(evidence, list | tuple) else [evidence] if evidence else []
    if isinstance(evidence, str) and evidence and not locate(evidence).exists():
        named = as_list(evidence)
    paths = (
        [RunFolder.open(options.resume).path] if options.resume else [locate(str(name)).absolute() for name in named]
    )
    if paths:
        key = repr([paths, bool(evidence), [list(contents_of(path)) for path in paths if not is_run(path)]])
    else:
        options.target = tuple(map(auto_target, options.target))
        key = repr([calls_asked(suite, options), str(take)])
    measured_here = (
        run for run in _held.values() if run.own and run._folder and options.resume and [run.path] == paths
    )
    if not (run := _held.get(key) or next(measured_here, None)):
        run = HeldRun(suite, options)
        if paths:
            run.take_up(paths, own=not evidence)
    elif run._folder and not run._folder.plan_file.exists():  # its folder has been deleted
        del _held[next(name for name, each in _held.items() if each is run)]
        return hold(suite, options, evidence, take, presets)
    run.suite, run.options = suite, options
    if paths:
        check_notebook(run.folder, suite, options.resume or ", ".join(map(str, named)))
        if evidence or run.folder.sealed or run.summary.finished:
            check_unchanged(run.plan, suite, options, presets or {})
        else:
            _carried_on(run, presets or {})
    _held[key] = run
    follow(run)
    return run
