"""However a launcher ends, and wherever its server runs, nothing is left. The server ignores SIGTERM and has a worker."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from containers import podman as podman
from kernel import opened
from launches import HELLO, eventually, holder, servers, tag, target_file, tiny
from ssh_server import running_sshd

import metax_bench as mb
from metax_bench.client.targets import open_target, spec_of
from metax_bench.evidence.launches import read_starts
from metax_bench.launch.section import combinations
from metax_bench.launch.way import free_port

pytestmark = pytest.mark.linux
FAR = ["ssh", "podman", "ssh podman"]


@pytest.fixture(scope="module")
def sshd(tmp_path_factory, podman):
    with running_sshd(tmp_path_factory.mktemp("sshd"), podman.env) as server:
        yield server


@pytest.fixture
def launch(way, sshd, podman, monkeypatch):
    """A function that writes the target file for this test's way."""
    for name, value in podman.env.items():
        monkeypatch.setenv(name, value)

    def write(words="stubborn workers", beside=None, **more):
        section = {"command": tiny(words, "python3" if "podman" in way else sys.executable), "grace_s": 1}
        if "ssh" in way:
            section["ssh"] = sshd.ssh
        if "podman" in way:
            section |= {"image": podman.image, "container_engine": "podman"}
            section["container_options"] = f"-v {Path.cwd()}:{Path.cwd()}"
        return target_file(beside, **section | more)

    yield write
    eventually(lambda: not servers() and not podman.containers())


@pytest.mark.parametrize("way", ["local", *FAR])
@pytest.mark.parametrize("ending", ["error", signal.SIGINT, signal.SIGKILL], ids=["error", "ctrl-c", "kill-9"])
def test_nothing_outlives_its_launcher(launch, ending, podman):
    launch()
    with holder() as launcher:
        assert len(servers()) >= 2
        helpers = psutil.Process(launcher.pid).children(recursive=True)
        launcher.stdin.write("\n") if ending == "error" else launcher.send_signal(ending)
        assert launcher.wait(60)
        if ending != signal.SIGKILL:  # it waited, so that the next server finds the cards free
            assert not servers() and not podman.containers()
        eventually(lambda: not any(map(_is_running, helpers)))


def _is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("way", ["local", "ssh podman"])
def test_ctrl_c_twice_while_the_server_loads_leaves_nothing(launch):
    command = [sys.executable, "-m", "metax_bench", "--target", launch("stubborn workers loading=99", grace_s=2)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as launcher:
        eventually(lambda: any(log.stat().st_size for log in Path("logs/servers").glob("*.log")))
        for _ in range(2):
            launcher.send_signal(signal.SIGINT)
            time.sleep(0.3)
        assert launcher.communicate()[1].endswith("Stopping the server.\n") and launcher.returncode


class Cable:
    """Carries connections to a port, until it is `cut`, or goes `silent` and leaves both ends open."""

    def __init__(self, port):
        self.listener, self.ends, self.silent = socket.create_server(("127.0.0.1", 0)), [], False
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                self.ends += (pair := [self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))])
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and not self.silent:
                sink.sendall(data)
            if not self.silent:
                sink.shutdown(socket.SHUT_WR)

    def cut(self):
        for end in (self.listener, *self.ends):
            with contextlib.suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("way", ["ssh", "ssh podman"])
@pytest.mark.parametrize("silent", [False, True], ids=["reset", "silent"])
def test_a_lost_connection_ends_the_server_and_is_reported(launch, sshd, podman, silent):
    cable = Cable(sshd.port)
    launch(ssh=sshd.through(cable.port), silence_s=3 if silent else 600)
    try:
        with holder() as launcher:
            launcher.stdin.write("watch\n")
            cable.silent = True if silent else cable.cut()
            assert launcher.stdout.readline() == "The SSH connection to node1 was lost.\n"
            eventually(lambda: not servers() and not podman.containers())
    finally:
        cable.cut()


@pytest.mark.parametrize("way", ["podman"])
def test_a_container_lives_while_it_hears_its_launcher_and_no_longer(launch, podman):
    launch("loading=4", silence_s=3)
    with holder() as launcher:
        launcher.send_signal(signal.SIGSTOP)
        eventually(lambda: not servers() and not podman.containers())


@pytest.mark.parametrize("way", FAR)
def test_the_evidence_has_the_way_and_no_secret(launch, way, cli, podman, monkeypatch):
    monkeypatch.setenv("MINE", "it's a $secret `value`")
    file = launch("{text}", env={"SERVER_KEY": "env:MINE"}, sweep={"text": ["a b; touch hacked"]})

    with open_target(combinations(spec_of(file))[0][1]) as target:
        assert not [p for p in psutil.process_iter(["cmdline"]) if "a $secret" in " ".join(p.info["cmdline"] or ())]
        assert target.server.log == f"arguments: ['{tag()}', 'a b; touch hacked'] key: [redacted]"
        assert target.indirect == ("ssh" in way)
    assert cli("run", "latency", "--target", launch(""), "--runs", 2, "--out", "run").code == 0
    recorded, report = mb.RunFolder("run").plan.target.launch, Path("run/report.md").read_text("utf-8")
    assert bool(recorded.tunnel) == ("ssh -L" in report) == ("ssh" in way)
    if "podman" in way:
        assert json.loads(podman("image", "inspect", podman.image))[0]["Digest"] == recorded.image_digest
        assert recorded.image_digest in report
    assert mb.verify("run").verdict == "verified"


@pytest.mark.parametrize("way", FAR)
def test_a_server_that_dies_while_starting_gives_the_end_of_its_log(launch):
    with pytest.raises(mb.LaunchError) as raised:
        mb.MetaXClient(launch(command="echo {port} >/dev/null; echo no memory left >&2; exit 7"))
    assert "exit code 7" in raised.value.reason and raised.value.log == "no memory left"


@pytest.mark.parametrize("way", ["ssh"])
def test_a_far_port_that_is_taken_is_never_measured(launch, server):
    with pytest.raises(mb.LaunchError, match=f"Another program listens on port {server.port}"):
        mb.MetaXClient(launch(beside={"endpoint": server.url}))
    assert not server.requests
    port = free_port()  # taken only after the check, by a program that is not of the launch
    late = f"{tiny().replace('{port}', str(port))}"
    command = f"(env -i setsid timeout 60 {late} >/dev/null 2>&1 &); sleep 60"
    with pytest.raises(mb.LaunchError, match=f"Another program listens on port {port}"):
        mb.MetaXClient(launch(beside={"endpoint": f"http://127.0.0.1:{port}/v1"}, command=command))
    (stranger,) = (process for process in servers() if process.name() != "timeout")
    stranger.kill()


@pytest.mark.parametrize("way", ["ssh"])
def test_a_host_that_cannot_be_reached_is_named(launch, sshd):
    with pytest.raises(mb.LaunchError, match=r"(?s)connection to node1 failed.*Connection refused"):
        mb.MetaXClient(launch(ssh=sshd.through(free_port()))).chat(HELLO)


@pytest.mark.parametrize("way", ["ssh"])
def test_a_host_that_forbids_tunnels_is_not_waited_for(launch, tmp_path):
    with running_sshd(tmp_path, more="AllowTcpForwarding no") as strict, pytest.raises(mb.LaunchError, match="forbids"):
        mb.MetaXClient(launch(ssh=strict.ssh))


@pytest.mark.parametrize("way", ["local"])
def test_a_notebook_stops_its_server_when_interrupted_and_when_its_kernel_is_killed(launch, project, logged):
    with opened("benchmark") as notebook:
        notebook.set(target=launch("slow"), runs=5000, out=str(project / "run"))
        notebook.run(*notebook.cells[2 : notebook.place(".measure()")])
        for starts, act in enumerate([notebook.manager.interrupt_kernel, lambda: notebook.manager.signal_kernel(9)], 1):
            made = len(logged())
            notebook.client.execute(notebook.cell(".measure()"), stop_on_error=False)
            eventually(lambda made=made: len(logged()) > made)
            act()
            eventually(lambda: not servers())
            assert len(read_starts(mb.RunFolder("run"))) == starts


@pytest.mark.parametrize("way", ["podman"])
def test_a_run_is_not_resumed_on_another_image(launch, podman, cli):
    podman("tag", podman.image, moving := "localhost/moving:1")
    assert cli("run", "latency", "--target", launch("slow dies=2", image=moving), "--out", "run").code == 1
    podman("create", "--name", "changed", moving, "true")
    podman("commit", "--quiet", "changed", moving)
    podman("rm", "changed")
    resumed = cli("run", "latency", "--target", "target.yaml", "--resume", "run")
    assert resumed.code == 2 and "no longer the image" in resumed.err
