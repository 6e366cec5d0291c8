"""A study's finished runs. Each is an operation of the study, whose line names the run's seal."""

import dataclasses
import uuid
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from metax_bench import plugins
from metax_bench.analysis.load_points import LoadPoint
from metax_bench.config import settings
from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import file_sha256, timestamp
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.log import DailyLog, RunWriter
from metax_bench.evidence.record import Operation
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.study.plan import STUDY, Member, StudySettings


@dataclasses.dataclass
class FinishedRun:
    member: Member
    folder: RunFolder

    @cached_property
    def summary(self) -> Summary:
        return self.folder.summary

    def overall(self) -> Iterator[Measurement]:
        """The measurements of whole models, under the study's names."""
        for measurement in self.summary.measurements:
            if not measurement.group and (model := self.member.models.get(measurement.qualified_model or "")):
                yield replace(measurement, model=model, target=None, group=self.member.benchmark)

    @cached_property
    def load_points(self) -> list[LoadPoint]:
        hook, models = plugins.optional("studies", self.member.evaluator), self.member.models
        points = hook(self.folder.plan, self.summary) if hook else ()
        return [point._replace(model=models[point.model]) for point in points if point.model in models]


def _seals(study: RunFolder) -> dict[str | None, object]:
    return {line.item: line.detail.get("seal_sha256") for line in read_lines(study.operations_file, Operation)}


def note_finished(study: RunFolder, name: str) -> None:
    """Add a sealed run to the study's chain, once."""
    if name not in _seals(study):
        detail = {"seal_sha256": file_sha256(RunFolder(study.runs_dir / name).seal_file)}
        line = Operation(id=uuid.uuid4().hex, timestamp=timestamp(), model=STUDY, ok=True, item=name, detail=detail)
        RunWriter(study, DailyLog(settings.log_dir())).write_operation(line)


def finished_runs(study: RunFolder) -> list[FinishedRun]:
    seals, present, found = _seals(study), study.runs(), []
    for member in StudySettings.of(study.plan).runs:
        if member.name not in seals:
            continue
        run = present.get(member.name)
        if not (
            run and run.sealed and (file_sha256(run.seal_file), run.plan.run_id) == (seals[member.name], member.run_id)
        ):
            raise EvidenceError(
                f"runs/{member.name} is not the run that the study planned and noted.",
                f"runs/{member.name} 不是该研究所计划并记录的那次运行。",
            )
        found.append(FinishedRun(member, run))
    return found
