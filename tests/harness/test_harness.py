"""A suite that runs a harness, as a plug-in would write it."""

import asyncio
import dataclasses
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from database_servers import wait_for

import metax_bench as mb
from metax_bench.evidence.folder import read_lines
from metax_bench.evidence.record import Operation

SECRET = 'p@ss "wörd"/9'
FAMILY = """
import subprocess, sys, time
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid, flush=True)
time.sleep(60)
"""


def python(code):
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code]


def measured(step, items=("one",), **options):
    @dataclasses.dataclass(kw_only=True)
    class Wrapper(mb.Suite):
        name, evaluator, needs_target = "wrapper", "latency", False

        def resolve(self, models, client):
            block = mb.Block(model="harness", kind="operation", count=len(items), items=list(items))
            return mb.Work(blocks=[block], measurements=[])

        def run(self, job):
            with mb.workspace(job, [SECRET], {"<data>": Path("my data")}) as space:
                for operation in mb.owed_operations(job):
                    with mb.attempt(job, operation):
                        step(job, space, operation)
                        operation.ok = True

    folder = mb.start(mb.make_plan(Wrapper(), None), "run")
    mb.measure(folder, Wrapper(), None, **options)
    return folder, list(read_lines(folder.operations_file, Operation))


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_output_is_kept_without_secrets_or_paths_and_the_users_variables_are_withheld(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for the harness")
    code = """import json, os, sys
secret = sys.stdin.read()
print(secret, json.dumps(secret), os.getcwd(), os.environ["DATA"], os.environ.get("OPENAI_API_KEY"), flush=True)
sys.exit("it broke")"""
    seen = {}

    def step(job, space, operation):
        data = {"DATA": str(Path("my data").absolute())}
        ended = job.wait(space.run(python(code), stdin=SECRET.encode(), variables=data))
        seen.update(code=ended.code, last=ended.last_words, folder=space.folder)
        space.keep(operation, "log.txt", ended.output)

    folder, (operation,) = measured(step)
    assert mb.kept(folder, operation, "log.txt") == '[redacted] "[redacted]" <work> <data> None\nit broke\n'
    assert (seen["code"], seen["last"], seen["folder"].exists()) == (1, "it broke", False)


@pytest.mark.parametrize("name", ["figures.txt", "figures.txt.gz"])
def test_each_item_keeps_its_own_files_and_a_changed_one_is_noticed(name):
    items = ["../a/b", "../a\\b"]
    folder, operations = measured(lambda _, space, each: space.keep(each, name, each.item, verbatim=True), items)
    assert [mb.kept(folder, row, name) for row in mb.Evidence.load(folder).operations.itertuples()] == items
    assert mb.kept(folder, operations[0], "other.txt") is None
    for path in folder.observations_dir.glob(f"harness/*/{name}"):
        path.write_text("better")
    with pytest.raises(mb.EvidenceError, match="not the file that its operation names"):
        mb.kept(folder, operations[0], name)


def test_cancelling_ends_every_process_and_leaves_the_operation_owed():
    cancel, pids = threading.Event(), []

    def on_line(line):
        pids.append(int(line))
        if len(pids) == 2:
            cancel.set()

    async def both(space):
        await asyncio.gather(*(space.run(python(FAMILY), on_line=on_line) for _ in range(2)))

    folder, (operation,) = measured(lambda job, space, _: job.wait(both(space)), cancel=cancel)
    assert (operation.error_kind, operation.settled) == ("cancelled", False)
    assert [flag.code for flag in folder.stop_reasons()] == ["interrupted"]
    assert all(map(is_gone, pids))


def test_a_time_out_has_no_exit_code_and_a_flood_of_output_loses_its_middle():
    ends = []

    def step(job, space, _):
        ends.append(job.wait(space.run(python("import time; time.sleep(60)"), timeout_s=0.1)))
        ends.append(job.wait(space.run(python("for n in range(10_000): print(n)"))))

    measured(step)
    assert ends[0].code is None
    assert "\n1999\n[6,000 lines left out]\n8000\n" in ends[1].output


def test_a_missing_program_is_named_without_its_folder():
    with pytest.raises(mb.MetaXError, match=r"^Cannot start absent: "):
        measured(lambda job, space, _: job.wait(space.run([Path("absent").absolute()])))


@pytest.mark.posix
def test_after_kill_9_the_folder_goes_but_only_once_the_cleanup_has_run_in_it():
    cleanup = python(
        f"import shutil, time; time.sleep(0.3); shutil.copy('statement', {str(Path('cleaned').absolute())!r})"
    )
    code = f"""
import os, types, asyncio, pathlib, metax_bench as mb
with mb.workspace(types.SimpleNamespace(folder=types.SimpleNamespace(path=pathlib.Path("run")))) as space:
    (space.folder / "statement").write_text("private")
    print(space.folder, flush=True)
    asyncio.run(space.run(["sh", "-c", "sleep .1; echo; sleep 60"], cleanup={cleanup!r}, on_line=lambda _: os.kill(os.getpid(), 9)))
"""
    folder = Path(subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True).stdout.strip())
    wait_for(lambda: not folder.exists(), "the folder go")
    assert Path("cleaned").read_text() == "private"
