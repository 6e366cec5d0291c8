"""Taking each instance from its patch to its verdict. What fails through no fault of the model stays owed."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.record import Operation
from metax_bench.harness.containers import Containers
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.kept import kept
from metax_bench.harness.running import attempt
from metax_bench.load.job import Job, owed_operations
from metax_bench.load.slots import task_group
from metax_bench.suites.swebench.agent import make_patch
from metax_bench.suites.swebench.grading import Graded, grade
from metax_bench.suites.swebench.instances import Instance
from metax_bench.suites.swebench.names import (
    GRADE_PHASE,
    PATCH_FILE,
    PATCH_PHASE,
    REPORT_FILE,
    NoPatch,
    Verdict,
)

if TYPE_CHECKING:
    from metax_bench.suites.swebench.suite import SweBench

Pair = tuple[str, str]  # a model and an instance

MOST_FAILURES_IN_A_ROW = 3
FLAWED_SHARE = 0.1  # a few published instances fail their own patch; more of those graded points to the machine


class Runner:
    def __init__(self, job: Job, suite: "SweBench", containers: Containers) -> None:
        self._job, self._suite, self._containers = job, suite, containers
        self._owed = {(each.phase, each.model, each.item): each for each in owed_operations(job)}
        made = (each for each in read_lines(job.folder.operations_file, Operation) if each.phase == PATCH_PHASE)
        self._made = {(each.qualified_model, each.item): each for each in made if each.settled}
        self._references: dict[str, Verdict] = {}
        self._flawed: list[Operation] = []
        self._in_a_row = Counter[str]()
        self._steps = 0 if suite.given else suite.step_limit
        owed = sum(phase == GRADE_PHASE for phase, _, _ in self._owed)
        self._graded = len(job.plan.models) * len(suite.chosen) - owed
        job.done = len(self._made) * (self._steps + 1) + self._graded

    def _pairs(self) -> list[Pair]:
        """Those that have failed most go last, so that they cannot hold up the rest."""

        def attempts(pair: Pair) -> int:
            return (self._owed.get((PATCH_PHASE, *pair)) or self._owed[GRADE_PHASE, *pair]).attempt

        pairs = ((model, name) for name in self._suite.chosen for model in self._job.plan.models)
        return sorted((pair for pair in pairs if (GRADE_PHASE, *pair) in self._owed), key=attempts)

    async def run(self) -> None:
        pairs = iter(self._pairs())

        async def work() -> None:
            for model, name in pairs:
                await self._take(model, self._suite.chosen[name])

        async with self._containers.serving(), task_group(self._suite.concurrency) as workers:
            for _ in range(self._suite.concurrency):
                workers.create_task(work())
        few = len(self._flawed) <= FLAWED_SHARE * (self._graded + len(self._flawed))
        for operation in self._flawed:
            operation.settled = few
            self._job.write_operation(operation)

    async def _take(self, model: str, instance: Instance) -> None:
        job, pair = self._job, (model, instance.instance_id)
        if job.stopped and job.stopped.code == "instances_failing":
            return
        if pair not in self._made and not job.stopped and model not in job.refused:
            with self._logged(making := self._owed[PATCH_PHASE, *pair], instance):
                await self._make(making, instance)
                self._made[pair] = making
        if made := self._made.get(pair):  # grading costs nothing, so it goes on after a stop
            with self._logged(grading := self._owed[GRADE_PHASE, *pair], instance):
                await self._grade(grading, instance, made)
                self._graded += 1

    @contextlib.contextmanager
    def _logged(self, operation: Operation, instance: Instance) -> Iterator[None]:
        operation.timestamp, operation.detail = timestamp(), {"repo": instance.repo}
        try:
            with attempt(self._job, operation):
                try:
                    yield
                    operation.ok, self._in_a_row[operation.phase] = True, 0
                except AttemptError as failure:
                    self._fail(operation, failure)
                    if failure.kind == "reference":
                        raise
        except AttemptError:  # whether it is settled depends on how many others there are
            self._flawed.append(operation)

    def _fail(self, operation: Operation, failure: AttemptError) -> None:
        self._containers.space.fail(operation, failure.kind, str(failure))
        if failure.kind in ("endpoint", "agent", "container", "harness"):
            self._in_a_row[operation.phase] += 1
            if self._in_a_row[operation.phase] >= MOST_FAILURES_IN_A_ROW + self._suite.concurrency - 1:
                self._job.stop(Flag.of("instances_failing", n=self._in_a_row[operation.phase]))

    async def _make(self, operation: Operation, instance: Instance) -> None:
        outcome: NoPatch | None
        if given := self._suite.given:
            patch = given[operation.model].get(instance.instance_id)
            outcome = "missing" if patch is None else None
        else:
            operation.detail["image"] = await self._containers.image_id(instance.image)
            patch, outcome, calls = await make_patch(self._job, self._suite, self._containers, instance, operation)
            self._job.done += self._steps - calls  # steps that were not needed count as done
        if patch and patch.strip():
            self._containers.space.keep(operation, PATCH_FILE, patch, verbatim=True)
        else:
            operation.detail["outcome"] = outcome or "empty"

    async def _grade(self, operation: Operation, instance: Instance, made: Operation) -> None:
        if not (patch := kept(self._job.folder, made, PATCH_FILE)):
            if not self._suite.given:  # the agent worked in that image too
                await self._check_reference(operation, instance)
            operation.detail["outcome"] = made.detail["outcome"]
            return
        operation.detail["image"] = await self._containers.image_id(instance.image)
        graded = await self._graded_twice_if_suspect(instance, patch)
        for name, text in graded.files.items():
            self._containers.space.keep(operation, name, text, verbatim=name == REPORT_FILE)
        if patch == instance.patch:
            self._references[instance.instance_id] = graded.verdict
        if graded.verdict != "resolved":
            await self._check_reference(operation, instance, graded.suspect)
        operation.detail["outcome"] = graded.verdict

    async def _graded_twice_if_suspect(self, instance: Instance, patch: str) -> Graded:
        once = partial(grade, self._containers, self._suite.python, instance, patch, self._suite.test_timeout)
        return await once() if (graded := await once()).suspect else graded

    async def _check_reference(self, operation: Operation, instance: Instance, suspect: bool = False) -> None:
        """A broken image fails a patch just as a wrong patch fails. Only the instance's own patch tells them apart."""
        name = instance.instance_id
        if not instance.patch:
            if suspect:
                raise AttemptError("harness", "The harness blames this machine, as for want of memory or network.")
            return
        if name not in self._references:
            self._references[name] = (await self._graded_twice_if_suspect(instance, instance.patch)).verdict
        operation.detail["reference"] = verdict = self._references[name]
        if verdict != "resolved":
            raise AttemptError("reference", f"The instance's own patch fails here too: {verdict}.")
