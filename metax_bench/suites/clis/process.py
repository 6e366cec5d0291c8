"""A fresh process that sees nothing of the user's: its own folders, a bare environment, and an end to all it starts."""

import asyncio
import contextlib
import dataclasses
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from time import perf_counter as now

from metax_bench.errors import SettingsError
from metax_bench.processes import Child
from metax_bench.processes.folders import temporary_folder

_WINDOWS_NEEDS = ("PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PROGRAMFILES")
INHERITED = ("PATH", *_WINDOWS_NEEDS, "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
FOLDERS = {"home": ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), "tmp": ("TMPDIR", "TEMP", "TMP")}


@dataclasses.dataclass
class Exit:
    """`code` is None if the process had to be ended."""

    code: int | None
    seconds: float
    stdout: bytes
    stderr: bytes


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that holds an empty `home`, `tmp` and `work`."""
    base = Path(tempfile.gettempdir()).resolve()
    if repository := next((path for path in (base, *base.parents) if (path / ".git").exists()), None):
        raise SettingsError(
            f"Temporary folders are made inside the repository {repository}, which a CLI would read. "
            "Point TMPDIR at a folder outside it."
        )
    with temporary_folder(inside=base) as scratch:  # it may hold a copy of the user's sign-in
        for folder in (*FOLDERS, "work"):
            (scratch / folder).mkdir()
        yield scratch


def _start(command: Sequence[str], variables: Mapping[str, str], folder: Path) -> Child:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    own = {name: str(folder / part) for part, names in FOLDERS.items() for name in names}
    # Files, not pipes: a grandchild that outlives the process would hold a pipe open, and the clock with it.
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        return Child(
            command,
            grace_s=0,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            cwd=folder / "work",
            env={**inherited, **own, "LANG": "C.UTF-8", "NO_COLOR": "1", **variables},
        )


async def run_process(
    command: Sequence[str],
    variables: Mapping[str, str],
    folder: Path,
    stdin: str,
    timeout_s: float,
    halt: asyncio.Event | None = None,
) -> Exit:
    """Run a command in a `scratch_folder` until it ends, the time is up or `halt` is set."""
    began = now()
    try:
        child = _start(command, variables, folder)
    except OSError as error:
        return Exit(127, now() - began, b"", str(error.strerror).encode())

    def ended() -> float:
        child.communicate(stdin.encode())  # with a time-out it would poll, and be late by up to 50 ms
        return now()

    end, halted = asyncio.create_task(asyncio.to_thread(ended)), asyncio.create_task((halt or asyncio.Event()).wait())
    try:
        await asyncio.wait([end, halted], timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
        code = child.returncode
    finally:
        halted.cancel()
        child.end()
        seconds = await end - child.started
    return Exit(code, seconds, (folder / "stdout").read_bytes(), (folder / "stderr").read_bytes())
