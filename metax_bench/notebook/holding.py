"""A run as a notebook holds it: measured once, and then explored for free, in any order."""

import contextlib
import copy
import dataclasses
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd

from metax_bench.analysis.apis import Replies
from metax_bench.analysis.chosen import timed_calls
from metax_bench.analysis.evaluation import Evaluation, Evidence, evaluate
from metax_bench.client.group import split_name
from metax_bench.config.options import as_list
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.encoding import file_sha256
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.load.budget import quote
from metax_bench.load.remaining import remaining
from metax_bench.notebook.display import bundle
from metax_bench.notebook.earlier import check_notebook, check_unchanged, chosen_settings, suite_of
from metax_bench.notebook.figures import follow
from metax_bench.notebook.parameters import auto_target, locate
from metax_bench.report.canvas import figure_language
from metax_bench.report.compose import notices
from metax_bench.report.document import Paragraph
from metax_bench.report.summary import summarise
from metax_bench.run.measuring import measure
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import start
from metax_bench.run.reopen import check_untouched, copy_additions, is_run, reopen
from metax_bench.run.steps import as_before, in_force
from metax_bench.suites.base import Suite

# These say where a run goes, how it reads and what may be spent. They change no call, so they start no new run.
_BESIDE_THE_CALLS = ("out", "output", "language", "label", "yes", "budget", "timestamp", "resume")

_held: dict[str, "HeldRun"] = {}


class HeldRun:
    """Everything is read from the evidence as it now stands. What a cell writes goes to a scratch folder."""

    def __init__(self, suite: Suite, options: RunOptions) -> None:
        self.suite, self.options = suite, options
        self.own = True  # whether this notebook may finish and seal the folder; otherwise it only reads it
        self.editions: list[Path] = []
        self._temporary = tempfile.TemporaryDirectory(prefix="metax-bench-")
        self.scratch = RunFolder(Path(self._temporary.name, "scratch"))
        self.scratch.extra_dir.mkdir(parents=True)
        self._folder: RunFolder | None = None
        self._loaded: tuple[object, Evidence, Evaluation, Summary] | None = None

    def take_up(self, paths: list[Path], own: bool) -> None:
        """Hold an earlier run where it lies, or bare logs."""
        if len(paths) == 1 and is_run(paths[0]):
            check_untouched(folder := RunFolder(paths[0]))
            copy_additions(folder, self.scratch)
        else:
            folder = reopen(paths, Path(self._temporary.name, "logs"))
        self._folder, self.own = folder, own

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

    def _way_to_measure_afresh(self) -> str | None:
        """None while this notebook still has calls to make."""
        if self._folder and (not self.own or self.folder.sealed or self.summary.finished):
            return "clear `evidence`" if not self.own else "clear `resume`" if self.options.resume else "raise `take`"
        return None

    def way_to_finish(self) -> str:
        after_a_restart = f'set resume = "{self.folder}"'
        if not self.own:
            return f"To finish the run, clear `evidence` and {after_a_restart}."
        return f"Run the measuring cell again to finish the run; after a restart, first {after_a_restart}."

    @property
    def folder(self) -> RunFolder:
        if not self._folder:
            raise SettingsError("Nothing has been measured with these parameters yet. Run the measuring cell.")
        return self._folder

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def plan(self) -> Plan:
        return self.folder.plan

    @property
    def models(self) -> list[str]:
        return list(self.plan.models)

    @property
    def calls_file(self) -> Path:
        return self.folder.calls_file

    @property
    def parquet_file(self) -> Path:
        """A place for a working copy. A published folder gets its own."""
        return self.scratch.parquet_file

    @property
    def extra_dir(self) -> Path:
        """Files that are put here go into each edition, as the author's."""
        return self.scratch.extra_dir

    @property
    def identity(self) -> object:
        """Changes whenever the evidence does."""
        files = self.folder.calls_file, self.folder.operations_file
        return self.plan.run_id, [file.stat().st_size for file in files if file.exists()]

    def _load(self) -> tuple[Evidence, Evaluation, Summary]:
        state = self.identity, self.language
        if not self._loaded or self._loaded[0] != state:
            evidence = Evidence.load(self.folder, self.language)
            evaluation = evaluate(evidence)
            self._loaded = state, evidence, evaluation, summarise(evidence, evaluation, standard_only=True)
        return self._loaded[1:]

    # Each of these is a copy, so that no cell can change what another one reads.

    @property
    def calls(self) -> pd.DataFrame:
        """Every call, with the metrics that follow from its times and counts."""
        return self._load()[0].calls.copy(deep=False)

    @property
    def timed(self) -> pd.DataFrame:
        """The calls that count, in the order of sending."""
        return timed_calls(self._load()[0])

    @property
    def metrics(self) -> dict[str, str]:
        """The metrics of a call that every target's API gives, with their units."""
        first, *others = (Replies.of(self.plan, model).metrics for model in self.models)
        return {metric: unit for metric, unit in first.items() if all(metric in each for each in others)}

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.folder, self.calls, self.language)

    @property
    def items(self) -> list[dict[str, Any]]:
        """The verdict on each item of a scored run."""
        return copy.deepcopy(self._load()[1].items)

    @property
    def summary(self) -> Summary:
        """What the standard analysis makes of the evidence."""
        return copy.deepcopy(self._load()[2])

    @property
    def language(self) -> Language:
        return Language(self.options.language)

    @property
    def say(self) -> Language:
        """The language of the figures."""
        return figure_language(self.language)

    @property
    def attribution(self) -> str:
        return self._load()[2].attribution

    @property
    def simulated_among_real(self) -> list[str]:
        return self._load()[2].simulated_among_real

    def __str__(self) -> str:
        return str(self.folder)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        if not self._folder:
            return bundle([Paragraph("A run that has not been measured yet.")])
        summary = self._load()[2]
        counts, models = summary.counts, ", ".join(self.models)
        facts = f"{self.plan.provenance.suite} of {models}: {counts.made:,} logged, of which {counts.failed:,} failed."
        owed = [flag.message for flag in summary.flags if flag.code == "partial"]
        ending = [*owed, self.way_to_finish()] if owed and not self.folder.sealed else owed
        return bundle([*notices(summary), *map(Paragraph, (f"A run of {facts}", *ending))])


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


def _contents(value: object) -> Iterator[object]:
    """What tells a file from itself once it has been edited."""
    if isinstance(value, Path) and value.is_dir():
        yield from ((file, file.stat().st_mtime_ns) for file in sorted(value.rglob("*")) if file.is_file())
    elif isinstance(value, Path) and value.is_file():
        yield file_sha256(value)


def _calls_asked(suite: Suite, options: RunOptions) -> list[object]:
    given = [getattr(suite, f.name) for f in dataclasses.fields(suite)]
    given += [getattr(options, f.name) for f in dataclasses.fields(options) if f.name not in _BESIDE_THE_CALLS]
    files = [Path(place) for _, place in map(split_name, options.target) if place.lower().endswith((".yaml", ".yml"))]
    return [suite.name, given, [part for value in (*given, *files) for part in _contents(value)]]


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
        key = repr([paths, bool(evidence), [list(_contents(path)) for path in paths if not is_run(path)]])
    else:
        options.target = tuple(map(auto_target, options.target))
        key = repr([_calls_asked(suite, options), str(take)])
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
