"""HumanEval: 164 Python functions to write, each with its tests (Chen et al. 2021, MIT licence)."""

import dataclasses
import os
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, ClassVar

from metax_bench.config.options import option
from metax_bench.config.rows import json_rows
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256, timestamp
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.plan import Block
from metax_bench.evidence.record import Operation
from metax_bench.suites.base import Work
from metax_bench.suites.quality import standins
from metax_bench.suites.quality.answers import without_reasoning
from metax_bench.suites.quality.cases import EXECUTE_PHASE, SAMPLE_MARK, Case, Origin, read_cases
from metax_bench.suites.quality.code import program
from metax_bench.suites.quality.datasets import Download, read_file, text_of
from metax_bench.suites.quality.sandbox import CPU_S, MEMORY_BYTES, Sandbox, SandboxError, find_sandbox
from metax_bench.suites.quality.suite import Item, Items, Scored, user, whole_replies

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job

PROBLEMS = Download(
    "HumanEval.jsonl.gz",
    "https://raw.githubusercontent.com/openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz",
    "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
)
UNPACKED_SHA256 = "1d49078ba3e2b196b9344535bef34a43021f038fad9561d6ee7c53450609a6a2"

# Quoted from OpenAI's simple-evals, since other words would give other scores.
TEMPLATE = (
    "Read the following function signature and docstring, and fully implement the function described. "
    "Your response should only contain the code for this function.\n{prompt}"
)
USUAL_K = (1, 2, 5, 10, 100)
MOST_AT_ONCE = 4  # each may use the whole memory limit
_TESTED = ("prompt", "entry_point", "test")


def _tasks(content: bytes, name: str) -> list[dict[str, str]]:
    fields, tasks = ("task_id", *_TESTED), {}
    for row in json_rows(name, text_of(content, name), dict.fromkeys(fields, ()), fields):
        task = {field: str(row.values[field]) for field in fields}
        if task["task_id"] in tasks or SAMPLE_MARK in task["task_id"]:
            raise SettingsError(f"{row.where}: each task_id must be new, and without {SAMPLE_MARK}.")
        tasks[task["task_id"]] = task
    return list(tasks.values())


def tested(reply: str, case: Case) -> str | None:
    """The program that the authors would run: prompt, completion, tests, and the call of the tests."""
    code = program(without_reasoning(reply), case["prompt"], case["entry_point"])
    return code and f"{code}\n{case['test']}\ncheck({case['entry_point']})\n"


def _executions(sandbox: Sandbox, folder: RunFolder, wanted: Callable[[str, str], Any]) -> Iterator[Operation]:
    """Run the saved replies of the wanted models and items. A reply without code has the verdict None."""

    def execute(model: str, item: str, call_id: str, source: str | None) -> Operation:
        began, clock = timestamp(), time.perf_counter()
        verdict = source and sandbox.run(source)
        return Operation(
            id=uuid.uuid4().hex,
            timestamp=began,
            model=model,
            total_ms=round(1e3 * (time.perf_counter() - clock), 3) if source else None,
            ok=True,
            item=item,
            phase=EXECUTE_PHASE,
            detail={"call_id": call_id, "verdict": verdict, "program_sha256": source and sha256(source)},
        )

    cases, pool = read_cases(folder), ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_AT_ONCE))
    try:
        pending = [
            pool.submit(execute, model, item, reply.id, tested(reply.content, cases[item]))
            for model, item, reply in whole_replies(folder)
            if wanted(model, item)
        ]
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


@dataclasses.dataclass(kw_only=True)
class HumanEval(Scored):
    """HumanEval: pass@k on 164 Python functions, beside time and cost. The code runs in a sandbox."""

    name = evaluator = "humaneval"
    official_rules: ClassVar = {"humaneval.pass@*": "openai/human-eval, human_eval/execution.py and evaluation.py"}

    samples: int = option(1, "Replies to each problem; pass@k needs k of them.", least=1)

    @property
    def repeats(self) -> int:
        return self.samples

    def load(self, stand_in: bool) -> Items:
        origin: Origin
        if stand_in:
            tasks, digest, origin = standins.PROGRAMS, json_sha256(standins.PROGRAMS), "stand-in"
        else:
            path = self.data or PROBLEMS.path()
            content = read_file(path, r"HumanEval\.jsonl(?:\.gz)?", PROBLEMS.name)
            tasks, digest, origin = _tasks(content, str(path)), sha256(content), "altered"
            if digest == UNPACKED_SHA256:
                digest, origin = PROBLEMS.sha256, "published"
        ks = sorted({k for k in (*USUAL_K, self.samples) if k <= self.samples})
        return Items(
            items=[
                Item(
                    task["task_id"],
                    [user(TEMPLATE.format(prompt=task["prompt"]))],
                    {"expected": "passed", **{field: task[field] for field in _TESTED}},
                )
                for task in tasks
            ],
            sha256=digest,
            origin=origin,
            published=True,
            scaffold={
                "protocol": "zero-shot chat, with the prompt of OpenAI's simple-evals",
                "template": TEMPLATE,
                "shots": 0,
                "samples": self.samples,
                "k": ks,
                "cpu_s": CPU_S,
                "memory_bytes": MEMORY_BYTES,
            },
            scores=[f"pass@{k}" for k in ks],
        )

    def resolve(self, models: list[str], client: "MetaXClient | None") -> Work:
        self._sandbox = find_sandbox()
        work = super().resolve(models, client)
        work.blocks += [
            Block(model=b.model, count=b.count, items=b.items, phase=EXECUTE_PHASE, fixed=False, kind="operation")
            for b in work.blocks
        ]
        return work

    def run(self, job: "Job") -> None:
        super().run(job)  # the code waits for the last call, so that it cannot disturb the times
        try:
            for operation in _executions(
                self._sandbox, job.folder, lambda model, item: job.next_attempt(model, item, EXECUTE_PHASE)
            ):
                job.write_operation(operation)
                job.tick()
        except (SandboxError, OSError):
            job.stop("The sandbox stopped working.")  # its own words may hold a path; resuming shows them

    @staticmethod
    def run_again(folder: RunFolder) -> list[str]:
        """Run a folder's code once more, and name each saved verdict that does not hold."""
        saved = {(op.model, op.item): op.detail.get("verdict") for op in read_lines(folder.operations_file, Operation)}
        again = _executions(find_sandbox(), folder, lambda model, item: (model, item) in saved) if saved else ()
        return [
            f"{op.model}, {op.item}: the saved verdict is {before!r}, but it is now {op.detail['verdict']!r}."
            for op in again
            if ((before := saved[op.model, op.item]) == "passed") != (op.detail["verdict"] == "passed")
        ]
