"""Target files that launch the tiny server, and ways to see what is left of it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

TINY = Path(__file__).with_name("tiny_server.py")
HELLO = [{"role": "user", "content": "Hi"}]
# Holds a launched target until a line comes, and then fails. It says when the server is up, and when it is gone.
_HOLDER = """
import sys, time, metax_bench as mb
with mb.launching(yes=True), mb.MetaXClient("target.yaml") as client:
    print(client.chat([{"role": "user", "content": "Hi"}]).content, flush=True)
    if sys.stdin.readline() == "watch\\n":
        while not (failure := client.target.server.failure()):
            time.sleep(0.05)
        print(failure.reason, flush=True)
    raise RuntimeError
"""


def tag():
    """A word in the arguments of this test's servers, and of no others."""
    return f"of={os.getpid()}-{Path.cwd().name}"


def tiny(words="", python=sys.executable):
    shutil.copy(TINY, ".")
    return f"{Path(python).as_posix()} -S {Path(TINY.name).absolute().as_posix()} {{port}} {tag()} {words}".strip()


def target_file(beside=None, name="target.yaml", **launch):
    Path(name).write_text(json.dumps({"target": {**(beside or {}), "launch": launch}}), "utf-8")
    return name


def cloud(**more):
    """A stand-in for a provider. Its machine is a server that no signal of ours reaches, and `events` is its bill."""
    detached = "subprocess.Popen(sys.argv[1:], start_new_session=True, stdout=-3, stderr=-3, env={})"
    Path("provider.py").write_text(f"import subprocess, sys; print({detached}.pid)")
    section = {
        "up": f"ls $METAX_LEDGER_DIR | grep json >> events; {sys.executable} -S provider.py {tiny('slow')} > {{id}}.pid;"
        "echo See https://example.invalid/notes; echo http://127.0.0.1:{port}/v1",
        "down": "test ! -e stuck && kill $(cat {id}.pid) && echo down >> events",
        "price_per_hour": 3600,
        "currency": "CNY",
        "max_hours": 1,
    }
    return target_file(**section | more)


def servers():
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if tag() in " ".join(process.info["cmdline"] or ()).split()]


def eventually(holds, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextlib.contextmanager
def holder():
    """A process that has launched target.yaml and had a reply from it."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", _HOLDER], stdin=pipe, stdout=pipe, text=True, bufsize=1) as process:
        try:
            assert process.stdout.readline() == "Paris\n"
            yield process
        finally:
            process.kill()
