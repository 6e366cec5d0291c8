"""Evidence as a notebook holds it, whether of a run or of a study."""

import copy
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import pandas as pd

from metax_bench.analysis.apis import Replies
from metax_bench.analysis.chosen import timed_calls
from metax_bench.analysis.evaluation import Evaluation, Evidence, evaluate
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import file_sha256
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.language import Language
from metax_bench.notebook.display import bundle
from metax_bench.report.canvas import figure_language
from metax_bench.report.compose import notices
from metax_bench.report.document import Paragraph
from metax_bench.report.summary import summarise
from metax_bench.run.options import RunOptions
from metax_bench.run.reopen import check_untouched, copy_additions, is_run, reopen


class Held(ABC):
    """Everything is read from the evidence as it now stands. What a cell writes goes to a scratch folder."""

    def __init__(self, options: RunOptions) -> None:
        self.options = options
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

    @abstractmethod
    def measure(self) -> Self:
        """Make the calls that are still lacking, which after the first time are usually none."""

    def _way_to_measure_afresh(self) -> str | None:
        """None while this notebook still has calls to make."""
        if self._folder and (not self.own or self.folder.sealed or self.summary.finished):
            return "clear `evidence`" if not self.own else "clear `resume`" if self.options.resume else "raise `take`"
        return None

    def way_to_finish(self) -> str:
        after_a_restart = f'set resume = "{Path(str(self.folder)).as_posix()}"'  # Python would read a backslash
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


def contents_of(value: object) -> Iterator[object]:
    """What tells a file from itself once it has been edited."""
    if isinstance(value, Path) and value.is_dir():
        yield from ((file, file.stat().st_mtime_ns) for file in sorted(value.rglob("*")) if file.is_file())
    elif isinstance(value, Path) and value.is_file():
        yield file_sha256(value)
