"""Real Redis, Valkey and PostgreSQL servers on loopback, each behind a password that is hard to pass on."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest

MARKER = "MARKER7"
PASSWORD = f"p@ss/w:rd #?&<é中>\"'\\${{env:HOME}} %41;{MARKER}"


def named(variable):
    if not (value := os.environ.get(variable)):
        pytest.skip(f"{variable} names no program")
    return value


def wait_for(condition, what):
    for _ in range(3600):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError(f"never saw {what}")


class Server:
    """`ask` takes SQL, or a Redis command's words."""

    def __init__(self, kind, folder):
        self.kind, program = kind, named(f"METAX_TEST_{kind.upper()}")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self._options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if kind == "postgres":
            (folder / "password").write_text(PASSWORD, "utf-8")
            if os.geteuid() == 0:  # as whom it refuses to run
                self._options["user"] = "nobody"
                shutil.chown(folder, "nobody")
            flags = "-N -E UTF8 --locale C -U tester -A scram-sha-256 --pwfile password data"
            subprocess.run([f"{program}/initdb", *flags.split()], check=True, **self._options)
            self._command = [f"{program}/postgres", *f"-D data -F -h 127.0.0.1 -p {self.port} -k".split(), ""]
            self.bare_url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"
            self.url = self.bare_url.replace("@", f":{quote(PASSWORD, safe='')}@")
        else:
            flags = f"--bind 127.0.0.1 --port {self.port} --requirepass"
            self._command = [program, *flags.split(), PASSWORD, "--save", ""]
            self.bare_url = f"{kind}://127.0.0.1:{self.port}"
            self.url = self.bare_url.replace("//", f"//:{quote(PASSWORD, safe='')}@")
        self.start()

    def start(self):
        def answers():
            with contextlib.suppress(Exception):
                return self.names() is not None

        self._child = subprocess.Popen(self._command, **self._options)
        wait_for(answers, "the server")

    def stop(self):
        self._child.send_signal(signal.SIGQUIT if self.kind == "postgres" else signal.SIGKILL)
        self._child.wait()

    def ask(self, *words):
        if self.kind == "postgres":
            with pytest.importorskip("psycopg").connect(self.url) as connection:
                cursor = connection.execute(*words)
                return cursor.fetchall() if cursor.description else None
        with pytest.importorskip("redis").Redis("127.0.0.1", self.port, password=PASSWORD) as connection:
            return connection.execute_command(*words)

    def names(self):
        """Of every table and view, or every key."""
        if self.kind == "postgres":
            tables = "SELECT table_name FROM information_schema.tables WHERE table_schema !~ '^(pg_|information)'"
            return sorted(name for (name,) in self.ask(tables))
        return sorted(key.decode() for key in self.ask("KEYS", "*"))


@contextlib.contextmanager
def serving(kind):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(kind, Path(folder))
        try:
            yield server
        finally:
            server.stop()


@contextlib.contextmanager
def in_timed_work(*arguments, sign):
    """`metax-bench` as a process, and its harness, once that has been started with `sign` among its arguments."""

    def harness():
        assert child.poll() is None, child.communicate()
        with contextlib.suppress(psutil.Error):
            return next((each for each in psutil.Process(child.pid).children() if sign in each.cmdline()), None)

    command = [sys.executable, "-m", "metax_bench", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        try:
            yield child, wait_for(harness, "the timed work")
        finally:
            child.kill()


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def files_that_tell(folder, *more):
    """Those that hold the password, the test's folder, or any of the other texts."""
    texts = [str(text).encode() for text in (MARKER, Path.cwd(), *more)]
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return [path.name for path in files if any(text in path.read_bytes() for text in texts)]
