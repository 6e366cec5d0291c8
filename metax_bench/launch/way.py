"""What the ways of starting a server share."""

import contextlib
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any

import httpx2
import msgspec

from metax_bench.client.targets import parse_url, port_of
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Launch
from metax_bench.launch.commands import MARKER
from metax_bench.launch.errors import LaunchError, Remains, cause
from metax_bench.launch.log import ServerLog
from metax_bench.launch.secrets import resolved
from metax_bench.launch.section import LaunchSpec
from metax_bench.processes import Child

POLL_S = 0.05
_DELEGATES = re.compile(r"\b(docker|podman|nerdctl|sudo)\b")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


class Way:
    """`start` puts whatever must be undone on `stack`, and returns the address to call."""

    def __init__(self, spec: LaunchSpec, launch_id: str, record: Launch, log: ServerLog, ends_at: float) -> None:
        self.spec, self.id, self.log, self.ends_at = spec, launch_id, log, ends_at
        self.record, self.section = msgspec.structs.replace(record), spec.section()
        self.stack, self.port = contextlib.ExitStack(), 0
        self.ready_by = time.monotonic() + self.section.ready_timeout_s
        self.remains = Remains()

    def start(self) -> httpx2.URL:
        raise NotImplementedError

    def ended(self) -> Flag | None:
        """Why the server is gone, if it is."""
        raise NotImplementedError

    def is_cut_off(self) -> bool:
        """Whether it was the way to the server that ended."""
        return False

    def holds_port(self) -> bool:
        """Whether what listens on the port is what we started, as far as can be told."""
        return True

    @property
    def fixed_port(self) -> bool:
        return bool(self.spec.endpoint()) and self.spec.endpoint(1) == self.spec.endpoint(2)

    @property
    def delegates(self) -> bool:
        """Whether the command has another program, which is no child of ours, hold the port."""
        return bool(_DELEGATES.search(self.section.command))

    def take_port(self, choose: Callable[[], int] = free_port) -> httpx2.URL | None:
        """Fill in the commands, and give the endpoint if the file has one."""
        self.port = port_of(parse_url(self.spec.endpoint(1, self.id), "The endpoint")) if self.fixed_port else choose()
        self.section = self.spec.section(self.port, self.id)
        return parse_url(text, "The endpoint") if (text := self.spec.endpoint(self.port, self.id)) else None

    def busy(self) -> LaunchError:
        return LaunchError(cause("fixed_port_taken" if self.fixed_port else "port_taken", port=self.port))

    def check_port_free(self, url: httpx2.URL) -> None:
        with contextlib.suppress(OSError), socket.create_connection((url.host, port_of(url)), timeout=2):
            raise self.busy()

    def environment(self) -> dict[str, str]:
        for_the_log = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
        return {**os.environ, **for_the_log, **resolved(self.section.env), MARKER: self.id}

    def child(self, arguments: Sequence[str], **options: Any) -> Child:
        """A program on this machine, whose output goes to the log."""
        try:
            child = Child(arguments, cwd=self.spec.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        except OSError as error:
            raise LaunchError(cause("no_program", program=arguments[0], error=error.strerror)) from None
        self.stack.enter_context(child)
        assert child.stdout
        self.log.follow(child.stdout)
        return child

    def failure(self, why: Flag) -> LaunchError:
        self.log.settle()
        return LaunchError(why, self.log.end(), self.is_cut_off())

    def wait_for(self, done: Callable[[], object], pause_s: float = POLL_S) -> None:
        while not done():
            if time.time() > self.ends_at:
                raise self.failure(cause("not_ready_in_life"))
            if why := self.ended():
                self.log.settle()
                if done():
                    return
                raise self.failure(cause("never_ready", cause=why))
            if time.monotonic() > self.ready_by:
                raise self.failure(cause("not_ready", seconds=self.section.ready_timeout_s))
            time.sleep(pause_s)


def exit_cause(code: int) -> Flag:
    if code == 0:
        return cause("in_background")
    return cause("killed", signal=-code) if code < 0 else cause("exited", code=code)
