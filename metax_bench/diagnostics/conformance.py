"""Holding a plug-in to the rules that make its runs checkable. A suite is really run, on the simulator."""

import collections
import dataclasses
import fnmatch
import inspect
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from metax_bench import plugins
from metax_bench.analysis.evaluation import Evidence, evaluate
from metax_bench.client.options import RequestOptions
from metax_bench.config.options import flag
from metax_bench.diagnostics.checklist import Check, Verdict
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.summary import COST_MEASUREMENTS, Measurement
from metax_bench.report.layout import Layout
from metax_bench.run.measuring import measure, resume
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import planned, start
from metax_bench.run.reporting import analyse
from metax_bench.suites.base import Suite

MOST_PROBLEMS = 3
ARGUMENTS = {
    "evaluators": ["evidence"],
    "layouts": ["plan", "summary"],
    "comparisons": ["baseline", "other", "models"],
    "metrics": ["reply", "expected"],
    "targets": [],
}

# A new process has none of the run's state and hashes text in another order. It notices any use of the network.
_VERIFY_OFFLINE = """
import sys
from metax_bench.cli import main

def offline(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("an evaluator must work offline")

sys.addaudithook(offline)
main()
"""


def checked(name: str, promise: str, problems: Callable[[], Iterable[str]], refused: Verdict = "failed") -> Check:
    """`refused` is the verdict on a SettingsError, which may only mean that this machine lacks something."""
    try:
        found = list(dict.fromkeys(problems()))
    except MetaXError as error:
        return Check(name, refused if isinstance(error, SettingsError) else "failed", str(error))
    except Exception as error:  # finding a plug-in's crashes is the point
        frame = traceback.extract_tb(error.__traceback__)[-1]
        found = [f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}: {error}"]
    more = [f"And {len(found) - MOST_PROBLEMS} more."] if len(found) > MOST_PROBLEMS else []
    return Check(name, "failed" if found else "ok", " ".join(found[:MOST_PROBLEMS] + more) or promise)


def check_declaration(name: str) -> Check:
    def problems() -> Iterator[str]:
        kind = plugins.load("suites", name)
        if not (inspect.isclass(kind) and issubclass(kind, Suite)) or inspect.isabstract(kind):
            yield "It must be a subclass of Suite that has resolve and run."
            return
        if kind.name != name:
            yield f"Its name is {kind.name!r}, but its entry point's is {name!r}."
        plugins.load("evaluators", kind.evaluator)
        if not kind.__doc__ or kind.__doc__.startswith(f"{kind.__name__}("):  # which is what dataclass writes
            yield "It needs a docstring, for --help and list."
        yielding = RequestOptions.__dataclass_fields__  # a suite's own setting takes such a flag over
        reserved = (field for field in dataclasses.fields(RunOptions) if field.name not in yielding)
        shared = {word for field in reserved for word in (field.name, flag(field))}
        for field in dataclasses.fields(kind):
            if {field.name, flag(field)} & {*shared, "--json", "--dry-run"}:
                yield f"Every run has {flag(field)} already. Rename the setting {field.name}."
            if not field.metadata.get("help"):
                yield f"Make the setting {field.name} with option(default, help)."

    return checked("declared", "Its name, evaluator, help and flags are in order.", problems)


def check_run(suite: Suite, options: RunOptions) -> Iterator[Check]:
    """Run a suite in a temporary folder and examine what it leaves. The target is always the simulator."""
    with tempfile.TemporaryDirectory() as scratch:
        sample = _SampleRun(suite, RunOptions(target=("sim",), models=options.models), Path(scratch))
        yield (ran := checked("runs", "It runs to its end.", sample.runs, refused="skipped"))
        if ran.verdict == "ok":
            yield checked("namespace", f"Its measurements are named {suite.name}.*, as planned.", sample.namespace)
            yield checked("official", "Nothing is official without the benchmark's own rule.", sample.official)
            yield checked("re-scoring", "A copy verifies, offline and in a new process.", sample.rescoring)
            yield checked("resuming", "Work that was done is not done again.", sample.resuming)
            yield checked("partial", "A run that ended before its first item gets a report.", sample.partial)
            yield checked("private", "Its folder names no folder of this machine.", sample.private)


class _SampleRun:
    """Each method yields the problems that it finds."""

    folder: RunFolder
    announced: list[str]
    measurements: list[Measurement]

    def __init__(self, suite: Suite, options: RunOptions, scratch: Path) -> None:
        self.suite, self.options, self.scratch = suite, options, scratch

    def runs(self) -> Iterator[str]:
        with planned(self.suite, self.options) as (plan, client):
            if plan.billed_operations:
                raise SettingsError("These flags plan operations that are billed. Give flags that cost nothing.")
            self.announced = self.suite.resolve(plan.models, client).measurements
            self.folder = start(plan, self.scratch / "run")
            measure(self.folder, self.suite, client)
        summary = analyse(self.folder).summary
        self.measurements = evaluate(Evidence.load(self.folder)).measurements
        if summary.status != "completed":
            yield f"Its status is {summary.status}."
            yield from (flag.message for flag in summary.flags if flag.code in ("partial", "failures"))
        elif not self.measurements:
            yield "Its evaluator gave no measurement."

    def namespace(self) -> Iterator[str]:
        for name in (*self.announced, *(measurement.name for measurement in self.measurements)):
            if not name.startswith(f"{self.suite.name}.") or name in COST_MEASUREMENTS:
                yield f"{name} is outside the suite's namespace: begin it with {self.suite.name} and a dot."
            elif name not in self.announced:
                yield f"{name} is missing from Work.measurements, so no threshold can name it."
        counts = collections.Counter((m.name, m.model, m.group) for m in self.measurements)
        yield from (f"{name} is given twice for one model and group." for (name, *_), n in counts.items() if n > 1)
        for measurement in self.measurements:
            if measurement.value is not None and not math.isfinite(measurement.value):
                yield f"{measurement.name} is {measurement.value}. What was not observed is None."

    def official(self) -> Iterator[str]:
        patterns = [pattern for pattern, source in self.suite.official_rules.items() if source]
        for name in (measurement.name for measurement in self.measurements if measurement.official):
            if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns):
                yield f"{name} is marked official, but official_rules does not say where the authors publish its rule."

    def rescoring(self) -> Iterator[str]:
        moved = shutil.copytree(self.folder.path, self.scratch / "moved")
        command = [sys.executable, "-c", _VERIFY_OFFLINE, "verify", str(moved), "--json"]
        child = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if child.returncode:
            changes = json.loads(child.stdout)["changes"] if child.stdout.startswith("{") else []
            yield child.stderr.strip().rpartition("\n")[2].removeprefix("metax-bench: ")
            yield from ("{name} was {published}, and is now {recomputed}.".format(**change) for change in changes)

    def resuming(self) -> Iterator[str]:
        copy = self.folder.copy_evidence(self.scratch / "resumed")
        with planned(self.suite, self.options) as (plan, client):
            measure(resume(copy, plan), self.suite, client)
        for file in (copy.calls_file, copy.operations_file):
            if file.exists() and file.read_bytes() != (self.folder.path / file.name).read_bytes():
                yield f"Resuming a finished run added to {file.name}. Skip what job.next_attempt does not owe."

    def partial(self) -> Iterator[str]:
        summary = analyse(RunFolder.create(self.folder.plan, self.scratch / "empty")).summary
        for measurement in summary.measurements:
            if measurement.value and measurement.n:
                yield f"{measurement.name} is {measurement.value} although nothing was measured."

    def private(self) -> Iterator[str]:
        places = [place for place in (Path.cwd(), Path.home(), self.scratch) if place != place.parent]
        spellings = "|".join(re.escape(json.dumps(str(place), ensure_ascii=False)[1:-1]) for place in places)
        named = re.compile(rf"(?<![\w.])({spellings})(?!\w)".encode())
        for name, file in self.folder.files().items():
            if file.suffix in (".json", ".jsonl") and named.search(file.read_bytes()):
                yield f"{name} holds an absolute path, which may name the user."


def _metric_problems(name: str) -> Iterator[str]:
    from metax_bench.analysis.scores import apply

    metric = plugins.load("metrics", name)
    for expected in ("42", "Paris", '{"type": "object"}'):
        try:
            metric("", expected)
        except ValueError:
            continue
        for reply in ("", expected, "答案是 -1,234.5。", "{[(*\\", "word " * 2000):
            if len({repr(apply(metric, reply, expected)) for _ in range(5)}) > 1:
                yield f"The same reply, {reply[:20]!r}, got different scores."


def check_plugin(kind: plugins.Kind, name: str) -> Iterator[Check]:
    """What can be checked of a plug-in that is not a suite. A target is not opened, since that may start anything."""

    def problems() -> Iterator[str]:
        plugin = plugins.load(kind, name)
        if kind == "layouts" and not (inspect.isclass(plugin) and issubclass(plugin, Layout)):
            yield "It must be a subclass of Layout."
        try:
            inspect.signature(plugin).bind(*ARGUMENTS[kind])
        except TypeError:
            yield f"It must be callable as {name}({', '.join(ARGUMENTS[kind])})."

    yield (declared := checked("declared", "It loads, and takes the right arguments.", problems))
    if kind == "metrics" and declared.verdict == "ok":
        yield checked("re-scoring", "Awkward replies get the same scores each time.", lambda: _metric_problems(name))
