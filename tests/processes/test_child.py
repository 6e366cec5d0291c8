"""A child and its tree end with the block, or with us."""

import contextlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from metax_bench.processes import Child

PIPE = subprocess.PIPE
# It ignores the polite signal, as does its own child, which leaves the session. It prints both ids.
STUBBORN = """
import os, signal, subprocess, sys, time
signal.signal(getattr(signal, "SIGBREAK", signal.SIGTERM), signal.SIG_IGN)
below = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True)
print(os.getpid(), below.pid, flush=True)
time.sleep(60)
"""
NOTE = "import os; open('cleaned', 'a').write(os.environ['WORD'])"


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def named_by(child):
    return [psutil.Process(int(pid)) for pid in child.stdout.readline().split()]


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_input_output_and_exit_code_are_the_childs_own():
    with Child(python("print(input()); exit(7)"), stdin=PIPE, stdout=PIPE) as child:
        assert child.communicate(b"hello\n")[0].strip() == b"hello"
    assert child.returncode == 7


def test_waiting_has_a_limit_and_may_go_on():
    with Child(python("import time; word = input(); time.sleep(0.6); print(word)"), stdin=PIPE, stdout=PIPE) as child:
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.01)
        assert child.communicate(b"late\n")[0].strip() == b"late"


def test_a_missing_program_raises_and_leaves_nothing():
    before = psutil.Process().children()
    with pytest.raises(FileNotFoundError):
        Child(["no-such-program"], cleanup=python(NOTE))
    assert psutil.Process().children() == before
    assert not Path("cleaned").exists()


def test_a_stubborn_tree_is_killed_and_cleaned_up_once_whichever_thread_started_it():
    options = {"grace_s": 0.1, "cleanup": python(NOTE), "env": os.environ | {"WORD": "once"}, "stdout": PIPE}
    with ThreadPoolExecutor() as threads:
        child = threads.submit(Child, python(STUBBORN), **options).result()
    with child:
        tree = named_by(child)
        assert list(map(running, tree)) == [True, True]
        child.end()
    assert eventually(lambda: not any(map(running, tree)))
    assert (Path("cleaned").read_text(), child.cleanup_failure) == ("once", None)


def test_an_orphan_ends_too():
    code = "import subprocess, sys; print(subprocess.Popen(sys.argv[1:]).pid)"
    with Child(python(code, *python("import time; time.sleep(60)")), stdout=PIPE) as child:
        [orphan] = named_by(child)
        child.wait()
        assert running(orphan)
    assert eventually(lambda: not running(orphan))


@pytest.mark.posix
def test_the_child_is_asked_first_and_is_outside_our_session():
    code = "import signal, time; signal.signal(15, lambda *_: exit(3)); print(flush=True); time.sleep(60)"
    with Child(python(code), stdout=PIPE) as child:
        child.stdout.readline()
        assert os.getsid(child.pid) != os.getsid(0)
    assert child.returncode == 3


def test_a_failed_cleanup_says_why():
    with Child(python(""), grace_s=0, cleanup=python("exit('no such container')")) as child:
        pass
    assert child.cleanup_failure == "no such container"


def test_the_tree_ends_and_is_cleaned_up_when_we_are_killed():
    code = f"""
import sys
from metax_bench.processes import Child
with Child({python(STUBBORN)!r}, grace_s=0.1, cleanup={python(NOTE)!r}, stdout=-1) as child:
    print(child.stdout.readline().decode(), flush=True)
    child.wait()
"""
    with subprocess.Popen(python(code), stdout=PIPE, env=os.environ | {"WORD": "done"}) as parent:
        tree = named_by(parent)
        parent.kill()
    assert len(tree) == 2
    assert eventually(lambda: not any(map(running, tree)))
    assert eventually(lambda: Path("cleaned").exists() and Path("cleaned").read_text() == "done")
