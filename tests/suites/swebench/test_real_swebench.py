"""The real mini-swe-agent and harness, in real containers, in a network that has only loopback."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import swe_toy as toy
from containers import podman as podman

from metax_bench.verify import verify

KEY = "target-key-MARKER-0123456789"
NO_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SCRIPTS = {"fixes": ["env; false", *toy.FIX], "no-image": toy.FIX, "waits": ["touch /tmp/begun; sleep 50"]}


@pytest.fixture(scope="session")
def harness():
    if not (folder := os.environ.get("METAX_TEST_SWEBENCH")):
        pytest.skip("no harness: METAX_TEST_SWEBENCH names a virtual environment that has the extra swebench")
    return folder


@pytest.fixture(scope="session")
def toy_image(harness, podman, tmp_path_factory):
    home = tmp_path_factory.mktemp("image")
    (testbed := home / "testbed").mkdir()
    (testbed / "limits.py").write_text(toy.SOURCE)
    (testbed / "test_limits.py").write_text(toy.TESTS)
    commit = "git init -q && git add . && git -c user.name=toy -c user.email=toy@example.org commit -qm toy"
    subprocess.run(commit, shell=True, cwd=testbed, check=True)
    base = podman("create", podman.image, "true").strip()
    podman("cp", testbed, f"{base}:/testbed")
    podman("commit", "-q", base, toy.IMAGE)
    podman("rm", base)


@pytest.fixture
def start(harness, podman, toy_image, tmp_path):
    """A function that starts `run swebench` in the namespace of a scripted model, whose address is its `url`."""
    serve = [*NO_NETWORK, sys.executable, toy.__file__, json.dumps(SCRIPTS)]
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as model:

        def run(*flags, **variables):
            ours = [
                sys.executable,
                "-m",
                "metax_bench",
                "run",
                "swebench",
                "--data",
                "data.jsonl",
                "--harness",
                harness,
            ]
            env = os.environ | podman.env | {"KEY": KEY} | variables
            return subprocess.Popen(["nsenter", "-n", "-t", str(model.pid), *ours, "--yes", *flags], env=env)

        run.url = model.stdout.readline().strip()
        yield run


def processes_of(podman):
    """Those that use this Podman's own storage."""
    home = str(Path(podman.env["CONTAINERS_CONF"]).parent)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if home in " ".join([*process.cmdline(), *process.environ().values()]):
                yield process


def leftovers(podman):
    return [*podman.containers(), *processes_of(podman)]


def eventually(holds):
    for _ in range(300):
        if holds():
            return True
        time.sleep(0.2)
    return False


def test_the_agent_resolves_an_instance_and_a_missing_image_is_not_its_fault(start, podman):
    toy.write_lines("data.jsonl", [toy.instance("fixes"), toy.instance("no-image", image="localhost/absent:1")])
    flags = "--target", start.url, "--api-key-env", "KEY", "--engine", "podman", "--out", "run"
    assert start(*flags, http_proxy=f"http://me:{KEY}@127.0.0.1:9", all_proxy="socks5://127.0.0.1:9").wait() == 1

    items = toy.items("run")
    assert (items["fixes"]["status"], items["fixes"]["calls"], items["fixes"]["input_tokens"]) == ("resolved", 4, 400)
    assert (items["no-image"]["status"], items["no-image"]["error_kind"]) == ("unscored", "image")
    assert verify("run").verdict == "unsealed" and not leftovers(podman)
    (trajectory,) = Path("logs/trajectories").rglob("fixes.*")
    assert "PAGER=cat" in trajectory.read_text() and KEY not in trajectory.read_text()
    published = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert b"MARKER" not in published and bytes(Path.cwd()) not in published


def test_a_right_patch_resolves_and_a_wrong_or_inapplicable_one_does_not(start, podman):
    patches = {"right": toy.RIGHT, "wrong": toy.WRONG, "inapplicable": toy.INAPPLICABLE}
    toy.write_lines("data.jsonl", map(toy.instance, patches))
    toy.write_predictions("patches.jsonl", patches)
    assert start("--predictions", "patches.jsonl", "--engine", "podman", "--out", "run").wait() == 0

    assert toy.statuses("run") == {"right": "resolved", "wrong": "tests_failed", "inapplicable": "inapplicable"}
    assert verify("run").verdict == "verified" and not leftovers(podman)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_the_run_is_ended_while_the_agent_and_the_tests_run(start, podman, sent):
    slow = toy.instance("fixes", eval_script=toy.SCRIPT.replace("cd /testbed", "touch /tmp/begun; sleep 50"))
    toy.write_lines("data.jsonl", [slow, toy.instance("waits")])

    def both_are_busy():
        with contextlib.suppress(AssertionError):  # a container may come or go meanwhile
            return ["begun" in podman("exec", name, "ls", "/tmp") for name in podman.containers()] == [True, True]

    with start("--target", start.url, "--engine", "podman", "--no-tools", "--out", "run") as run:
        busy = eventually(both_are_busy)
        run.send_signal(sent)
    assert busy and eventually(lambda: not leftovers(podman)), leftovers(podman)


def test_dockers_client_serves_as_well(start, podman):
    if not shutil.which("docker"):
        pytest.skip("no docker command")
    toy.write_lines("data.jsonl", [toy.instance("fixes")])
    socket = Path(podman.env["CONTAINERS_CONF"]).with_name("api.sock")
    serve = [*NO_NETWORK, "podman", "system", "service", "--time", "0", f"unix://{socket}"]
    with subprocess.Popen(serve, env=os.environ | podman.env):
        try:
            assert eventually(socket.exists)
            run = start("--target", start.url, "--engine", "docker", "--out", "run", DOCKER_HOST=f"unix://{socket}")
            assert run.wait() == 0
        finally:
            for process in processes_of(podman):  # the service, and the monitors that it would keep for five minutes
                with contextlib.suppress(psutil.Error):
                    process.kill()
    assert toy.statuses("run") == {"fixes": "resolved"} and not podman.containers()
