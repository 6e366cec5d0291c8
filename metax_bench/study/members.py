"""A study's finished runs. Each is an operation of the study, whose line names the run's seal."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from metax_bench.analysis.evaluation import Evidence
from metax_bench.analysis.load_points import LoadPoint
from metax_bench.compare.pairing import ItemScores, Side
from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import file_sha256
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Operation, qualified
from metax_bench.evidence.summary import Measurement, Summary
from metax_bench.report.layout import is_headline
from metax_bench.study.overload import fatal_levels, points_of, with_misses
from metax_bench.study.plan import LAUNCH_PHASE, Member, StudySettings, as_served
from metax_bench.study.starts import Starts, note


@dataclasses.dataclass
class FinishedRun:
    member: Member
    folder: RunFolder
    overload: Operation | None = None  # the death of its server, if that ended it above a level that stands

    @cached_property
    def summary(self) -> Summary:
        return self.folder.summary

    @cached_property
    def sides(self) -> dict[str, Side]:
        """Each model for comparing, by its name in the study."""
        evidence, items = Evidence.load(self.folder), list(read_lines(self.folder.items_file, ItemScores))
        return {name: Side(name, evidence, self.summary, items, [own]) for own, name in self.member.models.items()}

    def _renamed(self, measurements: Iterable[Measurement]) -> Iterator[Measurement]:
        """Under the study's names. A group of the run's own follows the benchmark's name."""
        for each in measurements:
            if model := self.member.models.get(each.qualified_model or ""):
                group = " ".join(filter(None, (self.member.benchmark, each.group)))
                yield replace(each, model=model, target=None, group=group)

    def overall(self) -> Iterator[Measurement]:
        """The measurements of whole models."""
        return self._renamed(each for each in self.summary.measurements if not each.group)

    def headlines_by_group(self) -> Iterator[Measurement]:
        """For a suite whose result is one for each group, such as a workload."""
        found = [each for each in self.summary.measurements if is_headline(each, self.folder.plan.provenance.evaluator)]
        if all(each.group for each in found) and not self.load_points:
            yield from self._renamed(found)

    @cached_property
    def fatal(self) -> list[LoadPoint]:
        """Under the run's own names."""
        return fatal_levels(self.folder, points_of(self.folder, self.summary)) if self.overload else []

    @cached_property
    def load_points(self) -> list[LoadPoint]:
        points, models = with_misses(points_of(self.folder, self.summary), self.fatal), self.member.models
        return [point._replace(model=models[point.model]) for point in points if point.model in models]


def seals_in(study: RunFolder) -> dict[str | None, object]:
    """Of the finished runs, in the order in which they were finished."""
    lines = (line for line in read_lines(study.operations_file, Operation) if line.phase != LAUNCH_PHASE)
    return {line.item: line.detail.get("seal_sha256") for line in lines}


def note_finished(study: RunFolder, name: str) -> None:
    """Add a sealed run to the study's chain, once."""
    if name not in seals_in(study):
        note(study, ok=True, item=name, detail={"seal_sha256": file_sha256(RunFolder(study.runs_dir / name).seal_file)})


def finished_runs(study: RunFolder) -> list[FinishedRun]:
    seals, present, starts, found = seals_in(study), study.runs(), Starts.read(study), []
    for member in StudySettings.of(study.plan).runs:
        if member.name not in seals:
            continue
        run, ids = present.get(member.name), starts.run_ids(member)
        if not (run and run.sealed and file_sha256(run.seal_file) == seals[member.name] and run.plan.run_id in ids):
            raise EvidenceError(
                f"runs/{member.name} is not the run that the study planned and noted.",
                f"runs/{member.name} 不是该研究所计划并记录的那次运行。",
            )
        served = {own: qualified(run.plan.split(own)[0], member.alone) for own in run.plan.models}
        made = replace(member, run_id=run.plan.run_id, models=served) if member.alone else member
        overload = starts.overload(member)
        died = overload and any(reason.code == "server_ended" for reason in run.stop_reasons())
        found.append(FinishedRun(made, run, overload if died else None))
    return found


def served_plan(plan: Plan, runs: Sequence[FinishedRun]) -> Plan:
    return as_served(plan, (model for run in runs for model in run.member.models.values()))
