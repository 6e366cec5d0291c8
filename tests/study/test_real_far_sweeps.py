"""Sweeps in real containers, and over an SSH connection that breaks."""

import json
import shlex
import time
from pathlib import Path

import psutil
from containers import podman  # noqa: F401
from launches import TINY, servers, tag, tiny
from ssh_server import sshd  # noqa: F401

import metax_bench as mb
from metax_bench.launch.server import Server
from metax_bench.study import measuring
from metax_bench.verify import verify


def swept(cli, **launch):
    runs = [{"suite": "capacity", "concurrency": [1], "runs": 2, "limit": ["success_rate=1"]}]
    Path("study.yaml").write_text(json.dumps({"targets": {"s": {"launch": launch}}, "runs": runs}))
    assert (cli("study", "study.yaml", "--out", "out").code, verify("out").verdict) == (0, "verified")
    return mb.RunFolder("out")


def test_each_combination_has_a_container_and_none_is_left(podman, cli, monkeypatch):  # noqa: F811
    for name, value in podman.env.items():
        monkeypatch.setenv(name, value)
    folder = swept(
        cli,
        command=f"python3 -S /tiny.py {{port}} {tag()} dies={{n}}",
        image=podman.image,
        container_engine="podman",
        container_options=f"-v {shlex.quote(str(TINY))}:/tiny.py:ro",
        sweep={"n": [1, 0]},
    )
    assert "The best flags of s under the limits are n=0." in folder.markdown_file.read_text("utf-8")
    assert folder.runs()["capacity-s-n0"].plan.target.launch.image_digest.startswith("sha256:")
    assert (podman.containers(), servers()) == ([], [])


def test_a_broken_connection_is_not_blamed_on_the_flags_and_the_next_start_waits(sshd, cli, monkeypatch):  # noqa: F811
    measure, start, broken_at, started_at = measuring.measure, Server.start, [], []

    def break_once(*arguments, **options):
        if not broken_at:
            broken_at.append(time.time())
            next(child for child in psutil.Process().children(recursive=True) if child.name() == "ssh").kill()
        return measure(*arguments, **options)

    monkeypatch.setattr(measuring, "measure", break_once)
    monkeypatch.setattr(Server, "start", lambda *given: (started_at.append(time.time()), start(*given)))
    folder = swept(cli, command=tiny("n={n}"), ssh=sshd.ssh, silence_s=3, grace_s=1, sweep={"n": [1, 2]})
    assert "| lost its connection: The SSH connection to node1 was lost. |" in folder.markdown_file.read_text("utf-8")
    assert started_at[1] >= broken_at[0] + 4 and not servers()
