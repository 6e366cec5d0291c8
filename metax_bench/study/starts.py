"""What became of each server that a study launched. Every start and every failure is a line of its chain."""

import dataclasses
import uuid
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from metax_bench.analysis.statistics import tidy
from metax_bench.config import settings
from metax_bench.evidence.encoding import sha256, timestamp
from metax_bench.evidence.flags import Flag, plain
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.log import DailyLog, RunWriter
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.record import Operation
from metax_bench.evidence.summary import Measurement
from metax_bench.launch.errors import LaunchError
from metax_bench.study.plan import LAUNCH_PHASE, STUDY, Member, StudySettings

Mishap = Literal["not_started", "unusable", "died", "cut_off"]
OVERLOADED, LEFT_UP = "overloaded", "left_up"  # after these, what was measured stands


def note(study: RunFolder, **fields: object) -> None:
    line = Operation(id=uuid.uuid4().hex, timestamp=timestamp(), model=STUDY, **fields)  # type: ignore[arg-type]
    RunWriter(study, DailyLog(settings.log_dir())).write_operation(line)


def note_ready(study: RunFolder, target: str, seconds: float) -> None:
    note(study, phase=LAUNCH_PHASE, ok=True, total_ms=round(1000 * seconds, 3), detail={"target": target})


def _note_error(study: RunFolder, kind: str, error: LaunchError, **about: object) -> None:
    detail = {**about, "cause": plain(error.cause), "log": error.log}
    note(study, phase=LAUNCH_PHASE, ok=False, error_kind=kind, error=error.reason, detail=detail)


def note_failure(study: RunFolder, target: str, kind: Mishap, error: LaunchError, run: str | None = None) -> None:
    """`run` is the one that it spoiled."""
    _note_error(study, kind, error, target=target, run=run)


def note_overload(study: RunFolder, target: str, error: LaunchError, run: str) -> None:
    _note_error(study, OVERLOADED, error, target=target, cut=run)


def account_of(failure: Operation) -> dict[str, object]:
    """What a flag says of a failure."""
    return {"reason": failure.detail.get("cause", failure.error), "log": failure.detail.get("log")}


def note_left_up(study: RunFolder, target: str, ledger_id: str) -> None:
    detail = {"target": target, "ledger_id": ledger_id}
    note(study, phase=LAUNCH_PHASE, ok=False, error_kind=LEFT_UP, error="`down` failed.", detail=detail)


@dataclasses.dataclass
class Starts:
    lines: list[Operation]

    @classmethod
    def read(cls, study: RunFolder) -> "Starts":
        return cls([line for line in read_lines(study.operations_file, Operation) if line.phase == LAUNCH_PHASE])

    def of(self, target: str | None) -> list[Operation]:
        """Its starts and its failures."""
        own = (line for line in self.lines if line.detail.get("target") == target)
        return [line for line in own if line.error_kind not in (OVERLOADED, LEFT_UP)]

    def overload(self, member: Member) -> Operation | None:
        return next((line for line in reversed(self.lines) if line.detail.get("cut") == member.name), None)

    @property
    def left_up(self) -> dict[str, str]:
        """The targets whose `down` failed, by their ids in the ledger."""
        failed = (line.detail for line in self.lines if line.error_kind == LEFT_UP)
        return {str(detail.get("ledger_id")): str(detail.get("target")) for detail in failed}

    def failure(self, target: str | None) -> Operation | None:
        """How its latest start ended, if that was badly."""
        return next((line for line in self.of(target)[-1:] if not line.ok), None)

    def run_ids(self, member: Member) -> list[str]:
        """Those that a run may have. On a launched target, it follows from the start under which the run was begun.

        A run that a failure spoiled is made afresh, so only the later starts count.
        """
        ids = [] if self.of(member.alone) else [member.run_id]
        for line in self.of(member.alone):
            ids += [sha256(f"{member.run_id} {line.id}")[:32]] if line.ok else []
            ids = [] if line.detail.get("run") == member.name else ids
        return ids


def failed_targets(study: RunFolder) -> list[str]:
    starts = Starts.read(study)
    return [name for name in study.plan.targets if starts.failure(name)]


class Launches:
    """What the page says of the launched targets. `finished` names the runs that were."""

    def __init__(self, plan: Plan, starts: Starts, finished: Collection[str], rents: Mapping[str, float]) -> None:
        study, self._plan, self._starts, self._rents = StudySettings.of(plan), plan, starts, rents
        self._targets = {model: target for model in plan.models if (target := plan.split(model)[1]) in study.launched}
        self._done = {
            model: [member.name in finished for member in study.runs if member.alone == target]
            for model, target in self._targets.items()
        }
        self.incomplete = {model for model, done in self._done.items() if not all(done)}

    def measurements(self) -> Iterator[Measurement]:
        for model, target in self._targets.items():
            lines, done = self._starts.of(target), self._done[model]
            ready = [round(line.total_ms / 1000, 3) for line in lines if line.ok and line.total_ms is not None]
            for name, value, unit, n in (
                ("ready_s", ready[-1] if ready else None, "s", len(ready)),
                ("failed", int(bool(self._starts.failure(target))), "", len(lines)),
                ("runs_finished", sum(done), "", len(done)),
            ):
                yield Measurement(name=f"study.{name}", model=model, value=value, unit=unit, n=n)
            if (launch := self._plan.targets[target].launch) and target in self._rents:
                paid = tidy(self._rents[target])
                yield Measurement(name="study.rent", model=model, value=paid, unit=launch.currency or "", n=len(lines))

    def flags(self, names: Mapping[str, str]) -> Iterator[Flag]:
        for model, target in self._targets.items():
            if failures := [line for line in self._starts.of(target) if not line.ok]:
                last, code = failures[-1], "server_failed" if self._starts.failure(target) else "failed_before"
                about = {"name": names[model], "model": model, "times": len(failures), "run": last.detail.get("run")}
                yield Flag.of(code, case=last.error_kind, **about, **account_of(last))
        if left_up := list(dict.fromkeys(self._starts.left_up.values())):
            yield Flag.of("down_failed", names=left_up)
        if self._targets and len(names) > 1:
            yield Flag("one_at_a_time")
