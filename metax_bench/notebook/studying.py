"""A study as a notebook holds it."""

import dataclasses
from pathlib import Path
from typing import Self

import pandas as pd

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.launch.permission import UNNAMED_MODEL
from metax_bench.notebook.figures import follow
from metax_bench.notebook.held import Held, contents_of
from metax_bench.notebook.holding import calls_asked
from metax_bench.notebook.parameters import locate
from metax_bench.run.options import RunOptions
from metax_bench.study.evaluate import sizings_of
from metax_bench.study.file import StudyFile, read_study
from metax_bench.study.members import finished_runs
from metax_bench.study.options import StudyOptions
from metax_bench.study.plan import STUDY
from metax_bench.study.report import StudyLayout
from metax_bench.study.running import measure_study
from metax_bench.study.sizing import Sizing
from metax_bench.study.starts import failed_targets
from metax_bench.study.sweep_page import SweepPage

_held: dict[str, "HeldStudy"] = {}
_latest = [""]  # the key that was last asked for


class HeldStudy(Held):
    file: Path
    study_options: StudyOptions
    may_retry = False  # its failed servers: once for each time that `resume` is set

    def measure(self) -> Self:
        """Make the calls that the study still lacks, which after the first time are usually none."""
        retrying, self.may_retry = self.may_retry and failed_targets(self.folder), False
        if not retrying and (way := self._way_to_measure_afresh()):
            print(f"From an earlier study. No call is made. To measure afresh, {way}.")
            return self
        options = self.study_options
        if self._folder:
            options = dataclasses.replace(options, resume=self.path, out=None)
        self._folder, self._loaded = measure_study(read_study(self.file), options, announce=print), None
        if not self.summary.finished:
            reasons = " ".join(flag.message for flag in self.summary.flags if flag.code == "partial")
            raise MetaXError(f"{reasons} What was measured is kept. {self.way_to_finish()}")
        if failed := failed_targets(self.folder):
            print(f'Failed: {", ".join(failed)}. To try again, set resume = "{self.folder}" and run this cell.')
        return self

    @property
    def names(self) -> dict[str, str]:
        """What the page calls each model. Of a sweep, only the best few: those that a figure has room for."""
        return self.page.foremost

    @property
    def page(self) -> StudyLayout:
        return StudyLayout(self.plan, self.summary)

    @property
    def models(self) -> list[str]:
        return [model for model in self.page.names if self.plan.split(model)[0] != UNNAMED_MODEL]

    @property
    def sweeps(self) -> list[SweepPage]:
        """For drawing, and so in the language of the figures."""
        return [sweep for sweep in self.page.in_language(self.say).sweeps if sweep.name]

    @property
    def combinations(self) -> pd.DataFrame:
        """Each combination of a sweep, the best first, with its flags as columns."""
        sheets = (pd.DataFrame(rows, columns=header) for header, *rows in self.page.sheets().values())
        return pd.concat([*sheets] or [pd.DataFrame()], ignore_index=True)

    @property
    def sizings(self) -> list[Sizing]:
        """Each target's levels of load, shape by shape."""
        return sizings_of(self.plan, finished_runs(self.folder))


def _asked(study: StudyFile, prices: Path | None) -> str:
    """What changes when the study's file is edited, or any file that it names."""
    files = [study.path, prices, *study.files]
    runs = [calls_asked(run.suite, run.options) for run in study.runs]
    return repr([study.folder.absolute(), prices, [list(contents_of(file)) for file in files], runs])


def hold_study(
    file: Path | str, options: StudyOptions | None = None, evidence: Path | str = "", take: object = 1, label: str = ""
) -> HeldStudy:
    """Like `hold`, for the study in a file. `evidence` names an earlier study to look at, and then the file is not read."""
    file, options = locate(file), options or StudyOptions()
    if evidence and options.resume:
        raise SettingsError("`evidence` looks at a study, and `resume` finishes one. Give only one of them.")
    earlier = RunFolder.open(locate(evidence or options.resume or "")) if evidence or options.resume else None
    if earlier and earlier.plan.provenance.suite != STUDY:
        raise SettingsError(f"{earlier} is a run of {earlier.plan.provenance.suite}, and not a study.")
    if earlier:
        own_language, key = earlier.plan.language, repr([earlier.path, bool(evidence)])
    else:
        study = read_study(file)
        own_language, key = study.language, repr([_asked(study, options.prices), str(take)])
    given = {"out": options.out, "label": label, "resume": options.resume, "timestamp": options.timestamp}
    shown = RunOptions.pick({"language": options.language or own_language.value, **given})
    held = _held.get(key)
    if not held or (held._folder and not held.folder.plan_file.exists()):
        held = _held[key] = HeldStudy(shown)
        if earlier:
            held.take_up([earlier.path], own=not evidence)
    held.may_retry |= bool(options.resume) and key != _latest[0]
    _latest[0] = key
    held.file, held.study_options, held.options = file, options, shown
    follow(held)
    return held
