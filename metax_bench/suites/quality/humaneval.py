"""HumanEval: 164 Python functions to write, each with its tests (Chen et al. 2021, MIT licence)."""

import dataclasses
import math
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from metax_bench.analysis.scores import Score, without_reasoning
from metax_bench.config.datasets import Download, read_file, text_of
from metax_bench.config.options import option
from metax_bench.config.rows import json_rows
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256, timestamp
from metax_bench.evidence.flags import Fault, Flag
from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.plan import Block
from metax_bench.evidence.record import Operation
from metax_bench.suites.base import Work
from metax_bench.suites.quality import standins
from metax_bench.suites.quality.cases import EXECUTE_PHASE, SAMPLE_MARK, UNSCORED, Case, Origin, Published, read_cases
from metax_bench.suites.quality.code import program, runnable
from metax_bench.suites.quality.grading import Line, answers, decided, whole_replies
from metax_bench.suites.quality.sandbox import CPU_S, MEMORY_BYTES, Sandbox, SandboxError, Tests, find_sandbox
from metax_bench.suites.quality.suite import Item, Items, Scored, user

if TYPE_CHECKING:
    from metax_bench.analysis.evaluation import Evidence
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup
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


def pass_at_k(samples: int, passed: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold one that passed (Chen et al. 2021)."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def _tasks(content: bytes, name: str) -> list[dict[str, str]]:
    fields, tasks = ("task_id", *_TESTED), {}
    for row in json_rows(name, text_of(content, name), dict.fromkeys(fields, ()), fields):
        task = {field: str(row.values[field]) for field in fields}
        if task["task_id"] in tasks or SAMPLE_MARK in task["task_id"]:
            raise SettingsError(f"{row.where}: each task_id must be new, and without {SAMPLE_MARK}.")
        tasks[task["task_id"]] = task
    return list(tasks.values())


def _tests(case: Case) -> Tests:
    return Tests(case["entry_point"], f"{case['test']}\ncheck({case['entry_point']})\n", runnable(case["prompt"]))


def _executions(sandbox: Sandbox, folder: RunFolder, wanted: Callable[[str, str], Any]) -> Iterator[Operation]:
    """Run the saved replies of the wanted models and items. A reply without code has the verdict None."""

    def execute(model: str, item: str, call_id: str, code: str | None, tests: Tests) -> Operation:
        began, clock = timestamp(), time.perf_counter()
        verdict, source = code and sandbox.run(code, tests), code and f"{code}\n{tests.tests}"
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
        pending = []
        for model, item, reply in whole_replies(folder):
            if wanted(model, item):
                case = cases[item]
                code = program(without_reasoning(reply.content), case["prompt"], case["entry_point"])
                pending.append(pool.submit(execute, model, item, reply.id, code, _tests(case)))
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


@dataclasses.dataclass(kw_only=True)
class HumanEval(Scored):
    """HumanEval: pass@k on 164 Python functions, beside time and cost. The code runs in a sandbox."""

    name = evaluator = "humaneval"
    official_rules: ClassVar = {"humaneval.pass@*": "openai/human-eval, human_eval/execution.py and evaluation.py"}
    title, headline = ("HumanEval", "HumanEval"), "pass@1"
    rule = (
        "Each reply's code ran with the authors' tests in a sandbox, and passes only if the tests reach their end. "
        "pass@k is the authors' unbiased estimate, averaged over problems.",
        "每次回复的代码都与作者的测试一起在沙箱中运行，测试全部跑完才算通过。pass@k 采用作者的无偏估计，按题目平均。",
    )
    published = Published(PROBLEMS.sha256, 164, "3c911a0d7f26be00fc1999f6354baa7e72bbf9cd62a750a4c887b2dd5505756d")

    samples: int = option(1, "Replies to each problem; pass@k needs k of them.", least=1)

    @property
    def repeats(self) -> int:
        return self.samples

    @classmethod
    def requirements(cls) -> Mapping[str, Callable[[], str]]:
        return {"sandbox": lambda: f"Model-written code runs in {Path(find_sandbox().tool).name}."}

    @classmethod
    def grade(cls, evidence: "Evidence") -> Iterator[Line]:
        """A line a problem, since its samples are not independent. Status and answer are those of the first sample."""
        scaffold, done = evidence.plan.provenance.scaffold or {}, evidence.operations
        verdicts = {detail["call_id"]: detail["verdict"] for detail in done.detail[done.settled]}
        problems: dict[tuple[str, str], list[Line]] = defaultdict(list)
        for answer in decided(answers(evidence), lambda answer: answer.call_id not in verdicts):
            verdict = None if answer.lost else verdicts[answer.call_id]
            score = Score(verdict == "passed", verdict) if verdict else Score(None)
            problems[answer.model, answer.item.partition(SAMPLE_MARK)[0]].append(answer.line("", score))
        for (_, problem), lines in problems.items():
            if len(lines) == scaffold["samples"]:
                passed = sum(line["status"] == "correct" for line in lines)
                scores = {f"humaneval.pass@{k}": round(pass_at_k(len(lines), passed, k), 12) for k in scaffold["k"]}
                samples = [{key: line[key] for key in ("call_id", "status", "answer")} for line in lines]
                whole = all(line["scores"] for line in lines)
                yield {
                    **lines[0],
                    "item": problem,
                    **({"scores": scores} if whole else {"scores": {}, "status": UNSCORED}),
                    **({"samples": samples} if len(lines) > 1 else {}),
                }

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

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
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
            job.stop(Flag("sandbox_failed"))  # its own words may hold a path; resuming shows them

    @staticmethod
    def run_again(folder: RunFolder) -> Iterator[Fault]:
        """Run a folder's code once more, and name each saved verdict that does not hold."""
        operations = read_lines(folder.operations_file, Operation)
        saved = {(op.qualified_model, op.item): op.detail.get("verdict") for op in operations}
        for op in _executions(find_sandbox(), folder, lambda model, item: (model, item) in saved) if saved else ():
            before, now = saved[op.model, op.item], op.detail["verdict"]
            if (before == "passed") != (now == "passed"):
                yield Fault(
                    folder.operations_file.name,
                    None,
                    f"{op.model}, {op.item}: the saved verdict is {before!r}, but it is now {now!r}.",
                    f"{op.model}，{op.item}：保存的结论是 {before!r}，重新运行得到 {now!r}。",
                )
