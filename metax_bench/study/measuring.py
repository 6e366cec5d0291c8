"""Measuring a study's runs. Launched targets are up one at a time, each started once for all the runs that it is owed."""

import contextlib
import copy
import dataclasses
import time
from collections.abc import Mapping

from msgspec.structs import replace

from metax_bench.client.chat import UnreachableError
from metax_bench.client.targets import Target, open_target
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.launch.errors import LaunchError, Remains, cause
from metax_bench.launch.ledger import entries
from metax_bench.launch.log import tell
from metax_bench.launch.permission import affordable_hours, launching
from metax_bench.launch.server import Server
from metax_bench.load.budget import spent
from metax_bench.report.sentences import quotation
from metax_bench.run.measuring import measure, resume
from metax_bench.run.reporting import analyse
from metax_bench.study.members import note_finished, seals_in
from metax_bench.study.options import StudyOptions
from metax_bench.study.overload import held_lower_levels
from metax_bench.study.plan import Member, StudySettings, unused
from metax_bench.study.planning import PlannedRun, PlannedStudy, client_of, plan_run
from metax_bench.study.spending import idle_rents, note_idle
from metax_bench.study.starts import Mishap, Starts, note_failure, note_left_up, note_overload, note_ready

# What stops a run through no fault of its server, and so stops the study.
_OUR_OWN_REASONS = ("interrupted", "budget", "lifetime", "disk_full")


class _StoppedError(Exception):
    def __init__(self, reason: Flag) -> None:
        self.reason = reason


@dataclasses.dataclass
class _FailedError(Exception):
    kind: Mishap
    error: LaunchError
    run: str | None = None  # the one that it spoiled


class _OverloadedError(Exception):
    """The run stands, but the target's other runs need a new start."""


class Measuring:
    def __init__(self, folder: RunFolder, planned: PlannedStudy, options: StudyOptions) -> None:
        self.folder, self.planned, self.options = folder, planned, options
        self.budget = folder.plan.budget if options.budget is None else options.budget
        self.members = StudySettings.of(folder.plan).runs
        self._cards_free_at = 0.0

    def run(self) -> list[Flag]:
        """Measure the runs that are owed, and say why that ended early, if it did."""
        try:
            self._set_aside()
            for member in self._owed(None):
                run, each = self._folder_of(member), self.planned.runs[member.name]
                self._conclude(member, run, self._measure(run, each))
            # A run that was begun comes first, since it may be the one that the others follow on from.
            begun = {member.alone for member in self._owed_alone() if self._folder_of(member).plan_file.exists()}
            order = [
                name for name in sorted(self.planned.targets, key=lambda name: name not in begun) if self._owed(name)
            ]
            every = len({member.alone for member in self.members if member.alone})
            for place, name in enumerate(order, start=every - len(order) + 1):
                tell(f"Target {place} of {every}: {name}")
                self._measure_target(name)
        except _StoppedError as stopped:
            return [stopped.reason]
        except KeyboardInterrupt:
            return [Flag("interrupted")]
        return []

    def _folder_of(self, member: Member) -> RunFolder:
        return RunFolder(self.folder.runs_dir / member.name)

    def _owed_alone(self) -> list[Member]:
        finished = seals_in(self.folder)
        return [member for member in self.members if member.alone and member.name not in finished]

    def _owed(self, target: str | None) -> list[Member]:
        """A run that was sealed just before a kill needs only to be noted."""
        finished = seals_in(self.folder)
        owed = [member for member in self.members if member.alone == target and member.name not in finished]
        for member in (member for member in owed if self._folder_of(member).sealed):
            note_finished(self.folder, member.name)
        return [member for member in owed if not self._folder_of(member).sealed]

    def _left(self, but_for: RunFolder | None = None) -> float | None:
        """Of the budget. A run counts what it has spent itself."""
        if self.budget is None:
            return None
        others = (run for run in self.folder.runs().values() if not (but_for and run.path == but_for.path))
        return max(0.0, self.budget - sum(map(spent, others)) - sum(idle_rents(self.folder).values()))

    def _measure(self, run: RunFolder, each: PlannedRun) -> Outcome:
        left = self._left(run) if run.plan.max_calls else None
        return measure(run, each.asked.suite, each.client, budget=left, probes=each.asked.options)

    def _conclude(self, member: Member, run: RunFolder, outcome: Outcome) -> None:
        if not analyse(run, self.folder.plan.language).seal_sha256:
            reasons = [quotation(run.plan, reason) for reason in outcome.reasons]
            raise _StoppedError(Flag.of("run_stopped", run=member.name, flags=reasons))
        note_finished(self.folder, member.name)

    def _measure_target(self, name: str) -> None:
        if not self.planned.targets[name].launch:
            for member in self._owed(name):
                self._measure_alone(member, self.planned.targets, None)
            return
        self._start(name)
        while self._owed(name) and not Starts.read(self.folder).failure(name):
            self._start(name)

    def _start(self, name: str) -> None:
        if (wait_s := self._cards_free_at - time.time()) > 0:
            tell(f"Waiting {wait_s:.0f} s, so that the next server is not started beside it.")
            time.sleep(wait_s)
        hourly, left = self.planned.launches[name].price_per_hour, self._left()
        if left == 0 and hourly:
            raise _StoppedError(Flag.of("budget", limit=self.budget))
        hours = affordable_hours(hourly, left)
        try:
            remains = self._measure_launched(name, hours)
        except LaunchError as error:
            if (remains := error.remains).left_up:
                note_left_up(self.folder, name, remains.left_up)
            if hours and error.seconds > 0.9 * 3600 * hours:  # it was the money that ran out
                raise _StoppedError(Flag.of("budget", limit=self.budget)) from None
            self._note(name, _FailedError("not_started", error))
        self._set_aside()
        self._cards_free_at = remains.gone_at
        if remains.left_up:  # the next would be up beside it, and both paid for
            raise _StoppedError(Flag("left_up"))

    def _note(self, name: str, failed: _FailedError) -> None:
        note_failure(self.folder, name, failed.kind, failed.error, failed.run)
        tell(f"{name} failed, and the study goes on. {failed.error.reason}")

    def _measure_launched(self, name: str, hours: float | None) -> Remains:
        """Start a server, measure what it is owed, and stop it."""
        file, began, server = self.planned.file, time.monotonic(), None
        try:
            with (
                launching(yes=True, hours=hours),  # the study as a whole was agreed to
                open_target(file.targets[name], *file.access_to(name)) as target,
            ):
                server, targets = target.server, {**self.planned.targets, name: dataclasses.replace(target, name=name)}
                assert server
                note_ready(self.folder, name, server.record.ready_s or 0)
                try:
                    for member in self._owed(name):
                        self._measure_alone(member, targets, server)
                except _FailedError as failed:
                    self._note(name, failed)
                except _OverloadedError:
                    tell(f"{name} died under load. That level counts as a miss, and the lower ones stand.")
                finally:
                    server.after_stop = lambda: None  # stopping is charged to the study, whose runs are sealed
            return server.remains
        finally:
            if server and server.remains.left_up:
                note_left_up(self.folder, name, server.remains.left_up)
            note_idle(self.folder, name, server.unbilled_s() if server else time.monotonic() - began)

    def _first_of(self, benchmark: str) -> RunFolder | None:
        own = {member.name: member for member in self.members if member.benchmark == benchmark}
        finished = (self._folder_of(own[name]) for name in seals_in(self.folder) if name in own)
        return next((run for run in finished if run.summary.status == "completed"), None)

    def _measure_alone(self, member: Member, targets: Mapping[str, Target], server: Server | None) -> None:
        asked, first, run = (
            self.planned.runs[member.name].asked,
            self._first_of(member.benchmark),
            self._folder_of(member),
        )
        suite = copy.deepcopy(asked.suite)
        asked = dataclasses.replace(asked, suite=suite.after(first.path) if first else suite)
        with contextlib.ExitStack() as stack:
            client = client_of(asked, targets, stack)
            try:
                plan = plan_run(asked, client, self.options, self.folder.plan.language)
            except SettingsError as error:
                if server and (failure := server.failure(probe=True)):
                    raise _FailedError(_how_it_ended(failure), failure) from None
                if server and (first or isinstance(error, UnreachableError)):  # else the mistake is the file's
                    raise _unusable(server, self.folder.without_path(str(error))) from None
                raise SettingsError(f"{member.alone}, in the run {member.benchmark}: {error}") from None
            if run.plan_file.exists():
                resume(run, plan)
            else:
                run = RunFolder.create(replace(plan, run_id=Starts.read(self.folder).run_ids(member)[-1]), run.path)
            outcome = self._measure(run, PlannedRun(asked, plan, client))
        try:
            if server:
                _check_server(server, member, run, outcome)
        except _FailedError as failed:
            if failed.kind == "died" and self._kept_lower_levels(member, run, failed.error):
                raise _OverloadedError from None
            raise
        self._conclude(member, run, outcome)

    def _kept_lower_levels(self, member: Member, run: RunFolder, death: LaunchError) -> bool:
        if not held_lower_levels(run):
            return False
        note_overload(self.folder, member.alone or "", death, member.name)
        analyse(run, self.folder.plan.language, seal_partial=True)
        note_finished(self.folder, member.name)
        return True

    def _set_aside(self) -> None:
        """A run whose server failed is sealed as it stands, under another name, and is made afresh on resuming.

        Some of its calls may have failed for want of a server before that was noticed, and would count as misses.
        """
        starts = Starts.read(self.folder)
        for member in self._owed_alone():
            if (run := self._folder_of(member)).plan_file.exists() and run.plan.run_id not in starts.run_ids(member):
                if not run.sealed:
                    with contextlib.suppress(EvidenceError):  # the study's own seal still covers it
                        analyse(run, self.folder.plan.language, seal_partial=True)
                taken = [*self.folder.runs(), *(each.name for each in self.members)]
                run.path.rename(run.path.with_name(unused(f"{member.name}.failed", taken)))


def check_all_down(folder: RunFolder) -> None:
    """Refuse to go on while a server that the study could not remove is still in the ledger."""
    left_up = Starts.read(folder).left_up
    for entry in (entry for entry in entries()[0] if entry.id in left_up):
        raise SettingsError(
            f"`down` failed for {left_up[entry.id]}, so the next server would be up beside it, and both paid for. "
            f"Remove it first: metax-bench down {entry.id}"
        )


def _unusable(server: Server, why: str, run: str | None = None) -> _FailedError:
    return _FailedError("unusable", LaunchError(cause("unusable", text=why), server.log), run)


def _how_it_ended(failure: LaunchError) -> Mishap:
    return "cut_off" if failure.cut_off else "died"


def _check_server(server: Server, member: Member, run: RunFolder, outcome: Outcome) -> None:
    codes = {reason.code for reason in outcome.reasons}
    if codes.intersection(_OUR_OWN_REASONS):
        return
    if failure := server.failure(probe=True):
        if "server_ended" not in codes:
            run.observe("outcome", Outcome(failure.reason, [Flag.of("server_ended", cause=failure.cause)]))
        raise _FailedError(_how_it_ended(failure), failure, member.name)
    if outcome.stopped:
        raise _unusable(server, outcome.stopped, member.name)
