"""Running model-written Python without network, the user's files or their environment, in bounded time and memory."""

import contextlib
import dataclasses
import errno
import importlib.util
import json
import os
import platform
import secrets
import shutil
import struct
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.processes import Child
from metax_bench.text import one_line

CPU_S = 3.0  # the authors' limit, taken of processor time so that a busy machine changes no verdict
WALL_S = 15.0
START_S = 30.0
MEMORY_BYTES = 1 << 30
IMAGE = "python:3.12-slim"
LONGEST_LINE = 1 << 26  # of a value that a function returns

_INSIDE = Path(__file__).with_name("sandbox_inside.py")
_PROXIES = "http_proxy", "https_proxy", "ftp_proxy", "all_proxy"  # both engines pass these in, with any password
_TIME_SIGNALS = (9, 14, 24, 27)  # Linux's KILL, ALRM, XCPU and PROF
# By processor: its number in seccomp, and its system calls that start a process.
_SPAWNING = {"x86_64": (0xC000003E, (56, 57, 58, 435)), "aarch64": (0xC00000B7, (220, 435))}


class _Start(NamedTuple):
    arguments: list[str]
    descriptors: Sequence[int] = ()
    cleanup: Sequence[str] = ()


class Tests(NamedTuple):
    """`tests` is run after `helpers`, with the name `function` standing for the program's function of that name."""

    function: str
    tests: str
    helpers: str = ""


NO_TESTS = Tests("", "")


class SandboxError(MetaXError):
    """The sandbox did not start, which says nothing of the program."""


def _no_spawning() -> bytes | None:
    """A seccomp filter against new processes. Each would have a memory limit of its own, and root ignores RLIMIT_NPROC."""
    if platform.machine() not in _SPAWNING:
        return None
    arch, calls = _SPAWNING[platform.machine()]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    steps = [
        (load, 0, 0, 4),
        (if_equal, 0, len(calls) + 3, arch),
        (load, 0, 0, 0),
        (if_at_least, len(calls) + 1, 0, 1 << 30),  # the x32 calls
        *((if_equal, len(calls) - place, 0, call) for place, call in enumerate(calls)),
        (give, 0, 0, 0x7FFF0000),  # allow
        (give, 0, 0, 0x50000 | errno.EPERM),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _numpy() -> Path | None:
    """NumPy's folder. The authors' harness installs it, so a right solution may use it."""
    found = importlib.util.find_spec("numpy")
    return Path(found.origin).resolve().parent if found and found.origin else None


def _python_view() -> tuple[str, list[str]]:
    """This Python's program, and mounts that show it its standard and shared libraries, and no package but NumPy."""
    python, base = os.path.realpath(sys.executable), Path(sys.base_prefix)
    python = os.path.realpath(getattr(sys, "_base_executable", python))  # a virtual environment may hold a copy
    library = Path(sysconfig.get_path("stdlib", vars={"installed_base": str(base)}))
    shared = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", base / "lib", library.parent, python)
    shown = dict.fromkeys(spelling for path in shared for spelling in (os.path.realpath(path), str(path)))
    mounts = [word for path in shown for word in ("--ro-bind-try", path, path)]
    hidden = [str(packages)] if (packages := library.resolve() / "site-packages").is_dir() else []
    mounts += [word for path in hidden for word in ("--tmpfs", path)]
    if numpy := _numpy():
        mounts += [word for path in (str(numpy), f"{numpy}.libs") for word in ("--ro-bind-try", path, path)]
    mounts += [word for path in hidden for word in ("--remount-ro", path)]
    return python, mounts


@dataclasses.dataclass(frozen=True)
class Sandbox:
    tool: str  # bwrap, docker or podman

    @contextlib.contextmanager
    def _bubblewrap(self) -> Iterator[_Start]:
        python, mounts = _python_view()
        apart = "--unshare-all --die-with-parent --new-session --cap-drop ALL --hostname sandbox --chdir /"
        read_only = "--dev /dev --remount-ro /dev --remount-ro /"
        reading, writing = os.pipe()
        with open(reading, "rb"):  # noqa: PTH123
            with open(writing, "wb") as pipe:  # noqa: PTH123
                filtered = ["--seccomp", str(reading)] if pipe.write(_no_spawning() or b"") else []
            yield _Start([*apart.split(), *mounts, *read_only.split(), *filtered, python], [reading])

    def _container(self) -> _Start:
        name = f"metax-bench-{secrets.token_hex(8)}"
        apart = "--network none --read-only --cap-drop ALL --security-opt no-new-privileges --user 65534:65534"
        bounds = f"--memory {2 * MEMORY_BYTES} --pids-limit 16"
        blanked = " ".join(f"--env {each}= --env {each.upper()}=" for each in _PROXIES)
        run = f"run --interactive --init --pull never --name {name} {apart} {bounds} {blanked} {IMAGE} python3"
        return _Start(run.split(), cleanup=[self.tool, "rm", "--force", name])  # ending the client would not end it

    @contextlib.contextmanager
    def _process(self, cpu_s: float, wall_s: float) -> Iterator[Child]:
        wrapped = Path(self.tool).name == "bwrap"
        packages = [str(numpy.parent)] if wrapped and (numpy := _numpy()) else []
        setup = json.dumps({"cpu_s": cpu_s, "wall_s": wall_s, "memory_bytes": MEMORY_BYTES, "packages": packages})
        with (
            self._bubblewrap() if wrapped else contextlib.nullcontext(self._container()) as start,
            Child(
                [self.tool, *start.arguments, "-I", "-S", "-B", "-c", _INSIDE.read_text(encoding="utf-8"), setup],
                grace_s=0,
                cleanup=start.cleanup,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=start.descriptors,
                env={} if wrapped else None,  # an engine's client needs its settings
            ) as child,
        ):
            timer = threading.Timer(wall_s + START_S, child.kill)
            timer.start()
            try:
                yield child
            finally:
                timer.cancel()

    def _await_start(self, child: Child) -> None:
        said = b""
        while (line := _receive(child)) != b'"started"\n':
            said += line
            if not line:
                message = one_line(said.decode(errors="replace"))[:300] or "no message"
                raise SandboxError(f"{Path(self.tool).name} did not start: {message}")

    def run(self, program: str, tests: Tests = NO_TESTS, cpu_s: float = CPU_S, wall_s: float = WALL_S) -> str:
        """The verdict: "passed", "timed out", "exited early", or "raised" and an exception's name.

        The tests run in a sandbox of their own, and only that one is heard for a verdict. The program never sees them.
        """
        with self._process(cpu_s, wall_s) as solver, self._process(cpu_s, wall_s) as judge:
            self._await_start(solver)
            self._await_start(judge)
            _send(solver, json.dumps({"program": program, "function": tests.function}).encode() + b"\n")
            _send(judge, json.dumps(tests._asdict()).encode() + b"\n")
            while (request := _receive(judge)).endswith(b"\n"):
                if request.startswith(b'"'):
                    return one_line(json.loads(request))[:80]
                _send(solver, request)
                if not (reply := _receive(solver)).endswith(b"\n"):
                    return "raised MemoryError" if len(reply) == LONGEST_LINE else _ending(solver)
                _send(judge, reply)
            return _ending(judge)


def _send(child: Child, line: bytes) -> None:
    assert child.stdin
    with contextlib.suppress(OSError):  # it has ended, as the next read shows
        child.stdin.write(line)
        child.stdin.flush()


def _receive(child: Child) -> bytes:
    assert child.stdout
    return child.stdout.readline(LONGEST_LINE)


def _ending(child: Child) -> str:
    code = child.wait()
    return "timed out" if code < 0 or code - 128 in _TIME_SIGNALS else "exited early"


def find_sandbox() -> Sandbox:
    """The first sandbox that works here. Code is never run without one."""
    faults = []
    for name in (("bwrap",) if sys.platform == "linux" else ()) + ("docker", "podman"):
        if tool := shutil.which(name):
            try:
                if (verdict := Sandbox(tool).run("import collections, hashlib, math, re, typing")) == "passed":
                    return Sandbox(tool)
                faults.append(f" In {name}, importing the standard library {verdict}.")
            except (SandboxError, OSError) as error:
                faults.append(f" {str(error).rstrip('.')}.")
    raise SettingsError(
        f"Model-written code runs only in a sandbox, and none works here.{''.join(faults)} On Linux, install "
        f"bubblewrap and allow it user namespaces. Elsewhere, start Docker or Podman, and pull the image {IMAGE}."
    )
