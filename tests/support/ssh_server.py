"""A real sshd on loopback, with keys of its own. Import the fixture into a test file: `from ssh_server import sshd`."""

import contextlib
import os
import socket
import subprocess
import time

import pytest

from metax_bench.launch.way import free_port
from metax_bench.processes import Child


class Sshd:
    """`ssh` is the value for a launch section's `ssh`, and `through(port)` the same by way of another port."""

    def __init__(self, home):
        self.home, self.port = home, free_port()
        self.ssh = self.through(self.port)

    def through(self, port):
        return f"-F {self.home}/ssh_config -p {port} node1"


@contextlib.contextmanager
def running_sshd(home, variables=None, more=""):
    """Its sessions get the `variables`, and `more` is a line for its configuration."""
    if not (program := os.environ.get("METAX_TEST_SSHD")):
        pytest.skip("no sshd: METAX_TEST_SSHD names it")
    server = Sshd(home)
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / name], check=True)
    (home / "known_hosts").write_text(f"node1 {(home / 'host.pub').read_text()}")
    (home / "ssh_config").write_text(
        f"HostName 127.0.0.1\nHostKeyAlias node1\nUserKnownHostsFile {home}/known_hosts\n"
        f"IdentityFile {home}/user\nIdentitiesOnly yes\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n"
    )
    given = " ".join(f"{name}={value}" for name, value in {"HOME": home, **(variables or {})}.items())
    (home / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{server.port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n"
        f"PidFile none\nUsePAM no\nStrictModes no\nPasswordAuthentication no\nSetEnv {given}\n{more}\n"
    )
    with (
        (home / "log").open("wb") as log,
        Child([program, "-D", "-e", "-f", str(home / "sshd_config")], grace_s=1, stderr=log) as child,
    ):
        while True:
            assert child.poll() is None, (home / "log").read_text()
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", server.port)):
                break
            time.sleep(0.02)
        yield server


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server
