"""A study as a notebook holds it."""

import dataclasses
from pathlib import Path
from typing import Self

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.notebook.figures import follow
from metax_bench.notebook.held import Held, contents_of
from metax_bench.notebook.holding import calls_asked
from metax_bench.notebook.parameters import locate
from metax_bench.run.options import RunOptions
from metax_bench.study.evaluate import sizings_of
from metax_bench.study.file import StudyFile, read_study
from metax_bench.study.members import finished_runs
from metax_bench.study.options import StudyOptions
from metax_bench.study.plan import STUDY, page_names
from metax_bench.study.running import measure_study
from metax_bench.study.sizing import Sizing

_held: dict[str, "HeldStudy"] = {}


class HeldStudy(Held):
    file: Path
    study_options: StudyOptions

    def measure(self) -> Self:
        """Make the calls that the study still lacks, which after the first time are usually none."""
        if way := self._way_to_measure_afresh():
            print(f"From an earlier study. No call is made. To measure afresh, {way}.")
            return self
        options = (
            dataclasses.replace(self.study_options, resume=self.path, out=None) if self._folder else self.study_options
        )
        self._folder, self._loaded = measure_study(read_study(self.file), options, announce=print), None
        if not self.summary.finished:
            reasons = " ".join(flag.message for flag in self.summary.flags if flag.code == "partial")
            raise MetaXError(f"{reasons} What was measured is kept. {self.way_to_finish()}")
        return self

    @property
    def names(self) -> dict[str, str]:
        """What the page calls each model."""
        return page_names(self.plan)

    @property
    def sizings(self) -> list[Sizing]:
        """Each target's levels of load, shape by shape."""
        return sizings_of(self.plan, finished_runs(self.folder))


def _asked(study: StudyFile, prices: Path | None) -> str:
    """What changes when the study's file is edited, or any file that it names."""
    files = [study.path, prices, *(Path(spec) for spec in study.targets.values() if isinstance(spec, str))]
    runs = [calls_asked(run.suite, run.options) for run in study.runs]
    return repr([study.path.absolute(), prices, [list(contents_of(file)) for file in files], runs])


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
    held.file, held.study_options, held.options = file, options, shown
    follow(held)
    return held
