"""A command over SSH, in a container, or both. No signal of ours reaches it, so it ends when it stops hearing us."""

import contextlib
import ipaddress
import math
import re
import secrets
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx2

from metax_bench.evidence.flags import Flag
from metax_bench.launch.commands import arguments_for, words_of
from metax_bench.launch.errors import LaunchError, Remains, cause
from metax_bench.launch.log import mark, tell
from metax_bench.launch.secrets import resolved
from metax_bench.launch.way import Way, exit_cause, free_port
from metax_bench.processes import Child

SSH_FAILED = 255
PORT_TRIES = 5
FAR_PORTS = range(20_000, 30_000)  # below those that Linux and Kubernetes hand out
METAX_DEVICE = "/dev/mxcd"
METAX_OPTIONS = f"--device={METAX_DEVICE} --device=/dev/dri --group-add=video --ulimit=memlock=-1"
SHARED_MEMORY = "--shm-size=100g"  # a limit, and not a reservation; tensor parallelism needs far more than the default


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified
    return host == "localhost"


class Far(Way):
    _engine = _image_id = ""
    _has_metax = False

    def start(self) -> httpx2.URL:
        if self.section.image:
            self._find_image()
        for _ in range(1 if self.fixed_port else PORT_TRIES):
            url = self._connect()
            self.wait_for(lambda: {"started", "busy"} & {*self.log.marks})
            if self.log.marks.pop("busy", None) is None:
                threading.Thread(target=self._beat, daemon=True).start()
                return url
            self.stack.close()
        raise self.busy()

    def _ssh(self, line: str, *more: str) -> list[str]:
        """The first value of an option holds, so the user's own come first."""
        *own, host = words_of(self.section.ssh)
        patience_s = math.ceil(self.section.silence_s / 3)
        ours = ["BatchMode=yes", "ExitOnForwardFailure=yes", "ControlPath=none", "ConnectTimeout=30"]
        ours += [f"ServerAliveInterval={patience_s}", "ServerAliveCountMax=3"]
        return ["ssh", *own, "-T", *(f"-o{option}" for option in ours), *more, "--", host, line]

    def _on_host(self, *command: str) -> tuple[bool, str]:
        """Whether a short command succeeded where the container will run, and what it printed."""
        arguments = self._ssh(shlex.join(command)) if self.section.ssh else list(command)
        pipe = subprocess.PIPE
        try:
            with Child(arguments, cwd=self.spec.folder, stdout=pipe, stderr=pipe) as child:
                said, complaint = child.communicate(timeout=self.section.ready_timeout_s)
        except subprocess.TimeoutExpired:
            raise self.failure(cause("slow_command", command=shlex.join(command))) from None
        except OSError as error:
            if self.section.ssh:
                raise LaunchError(cause("no_program", program="ssh", error=error.strerror)) from None
            return False, ""
        self.log.add(complaint if child.returncode else b"")
        if self.section.ssh and child.returncode == SSH_FAILED:
            raise self.failure(cause("ssh_failed", host=self.record.ssh))
        return child.returncode == 0, said.decode(errors="replace")

    def _find_image(self) -> None:
        image, chosen = self.section.image, self.section.container_engine
        engines = [chosen] if chosen else ["docker", "podman"]
        self._engine = next((engine for engine in engines if self._on_host(engine, "version")[0]), "")
        if not self._engine:
            raise self.failure(cause("no_engine", engines=" or ".join(engines)))
        inspect = self._engine, "image", "inspect", "--format", "{{.Id}} {{.RepoDigests}}", image
        if not (found := self._on_host(*inspect))[0]:
            tell(f"Pulling {image}.")
            found = self._on_host(*inspect) if self._on_host(self._engine, "pull", image)[0] else found
        if not (digests := re.findall("[0-9a-f]{64}", found[1])):
            raise self.failure(cause("no_image", image=image))
        self._image_id = digests[0]  # what runs is what was recorded, even if the tag moves
        self.record.image_digest = f"sha256:{digests[:2][-1]}"  # the registry's, where it has one
        self._has_metax = (
            self._on_host("test", "-e", METAX_DEVICE)[0] if self.section.ssh else Path(METAX_DEVICE).exists()
        )

    def _container_line(self) -> str:
        own, ours = self.section.container_options.strip(), []
        if not re.search(r"(?<!\S)(--net|--publish|-p)", own):
            # Docker Desktop's host is a virtual machine.
            shares_network = self.section.ssh or sys.platform == "linux"
            ours.append("--network=host" if shares_network else "--publish=127.0.0.1:{port}:{port}")
        if self._has_metax:
            ours += [METAX_OPTIONS] if re.search("--ipc|--shm-size", own) else [METAX_OPTIONS, SHARED_MEMORY]
        self.record.container = " ".join([self._engine, *ours])
        run = f"{self._engine} run -i --rm --name {self.id} --label metax-bench.launch={self.id} --entrypoint sh"
        return " ".join([run, *(each.format(port=self.port) for each in ours), own, self._image_id, "-s"])

    def _connect(self) -> httpx2.URL:
        url = self.take_port((lambda: secrets.choice(FAR_PORTS)) if self.section.ssh else free_port)
        assert url
        line, cleanup = self._container_line() if self.section.image else "sh -s", []
        if not self.section.ssh:
            self.check_port_free(url)
            arguments, cleanup = arguments_for(line), [self._engine, "rm", "-f", self.id]
        elif _is_loopback(url.host):
            near, there = free_port(), f"[{url.host}]" if ":" in url.host else url.host
            arguments = self._ssh(line, "-L", f"127.0.0.1:{near}:{there}:{self.port}")
            url = url.copy_with(host="localhost" if url.host == "localhost" else "127.0.0.1", port=near)
            self.record.tunnel = f"ssh -L {near}:{there}:{self.port} {self.record.ssh}"
        else:
            arguments = self._ssh(line)
        self._leaving, grace_s = threading.Event(), self.section.grace_s + 5
        self._child = self.child(arguments, stdin=subprocess.PIPE, bufsize=0, grace_s=grace_s, cleanup=cleanup)
        self.stack.callback(self._hang_up)
        self._send(self._script())
        return url

    def _script(self) -> str:
        """It goes by stdin, so that no secret is in a list of processes. In braces, sh reads all before it runs any."""
        section = self.section
        limits = {"grace": math.ceil(section.grace_s), "silence": math.ceil(section.silence_s)}
        variables = {"PYTHONUNBUFFERED": "1", **resolved(section.env)}
        own = {"command": section.command, "id": self.id, "mark": mark(self.id), "port": self.port, **limits}
        lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        lines += [f"{name}={shlex.quote(str(value))}" for name, value in own.items()]
        return "\n".join(["{", *lines, Path(__file__).with_name("lifeline.sh").read_text("utf-8"), "exit", "}"])

    def _send(self, line: str) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError, ValueError):  # `ended` says why
            self._child.stdin.write(f"{line}\n".encode())

    def _beat(self) -> None:
        while not self._leaving.wait(self.section.silence_s / 6):
            self._send("alive")

    def _hang_up(self) -> None:
        """Wait until the far side has ended, so that the next server finds the cards free."""
        assert self._child.stdin
        self._leaving.set()
        self._child.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(self.section.grace_s + 15)
        if self.section.ssh and "started" in self.log.marks and self._lost(self._child.poll()):
            limit_s = self.section.silence_s + self.section.grace_s
            self.remains = Remains(gone_at=time.time() + limit_s)
            tell(f"{self.record.ssh} did not confirm the stop. The server there ends by itself within {limit_s:g} s.")

    @staticmethod
    def _lost(code: int | None) -> bool:
        return code is None or code < 0 or code == SSH_FAILED

    def is_cut_off(self) -> bool:
        if not (self.section.ssh and "started" in self.log.marks):
            return False
        return (code := self._child.poll()) is not None and self._lost(code)

    def ended(self) -> Flag | None:
        if "forbidden" in self.log.marks:
            return cause("no_tunnels", host=self.record.ssh)
        if (code := self._child.poll()) is None:
            return None
        if self.section.ssh and self._lost(code):
            return cause("ssh_lost" if "started" in self.log.marks else "ssh_failed", host=self.record.ssh)
        return exit_cause(code)

    def holds_port(self) -> bool:
        self._send("whose")
        self.wait_for(lambda: "port" in self.log.marks)
        return self.delegates or self.log.marks["port"] == "ours"
