"""Load from Dask workers: a real scheduler with two worker processes, and the local cluster of --workers."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
import types

import psutil
import pytest
from load_runs import Measured, after
from mock_server import Response, said

import metax_bench as mb
from metax_bench.client.group import ClientGroup
from metax_bench.suites.capacity.attempts import read_attempts
from metax_bench.suites.capacity.levels import measured_levels
from metax_bench.suites.capacity.traffic import worker
from metax_bench.suites.capacity.traffic.cluster import access_to

distributed = pytest.importorskip("distributed", reason="the extra `cluster` is not installed")

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
SLOW_CLOCK = "import time; true = time.time; time.time = lambda: true() - 100\n"


@pytest.fixture(scope="module")
def dask_processes(tmp_path_factory, no_real_service):
    """Each worker has a key of its own, and the second's clock is 100 s behind."""
    folder = tmp_path_factory.mktemp("dask")
    shared = [*LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
    with contextlib.ExitStack() as stack:

        def start(*arguments, first="", **variables):
            command = [sys.executable, "-c", f"{first}from dask.__main__ import main; main()", *arguments, *shared]
            child = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stderr=subprocess.DEVNULL)
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        def complete():
            for number in (0, 1):
                if number not in workers or workers[number].poll() is not None:
                    key = f"key-of-worker-{number}"
                    workers[number] = start("worker", "--no-nanny", first=SLOW_CLOCK * number, LOAD_KEY=key)
            client.wait_for_workers(2, timeout=120)
            return types.SimpleNamespace(address=client.scheduler.address, workers=workers)

        start("scheduler", "--port", "0")
        workers = {}
        with distributed.Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False) as client:
            yield complete


@pytest.fixture
def scheduler(dask_processes):
    """With both of its workers, even if an earlier test killed one."""
    return dask_processes()


def test_workers_make_one_chain_with_their_own_keys_and_clocks(server, scheduler, cli, monkeypatch):
    monkeypatch.setenv("LOAD_KEY", "key-of-the-writer")
    server.reply = after(0.2)
    run = Measured(server.url, api_key_env="LOAD_KEY", scheduler=scheduler.address, concurrency=(1, 5), runs=10)
    assert (server.peak, len(server.calls)) == (5, 20)
    assert {seen.headers["authorization"] for seen in server.calls} == {f"Bearer key-of-worker-{n}" for n in (0, 1)}
    assert list(run.calls.seq) == list(range(20))
    assert run.calls[run.calls.group == "concurrency=5"].worker.value_counts().to_dict() == {0: 6, 1: 4}
    offsets = sorted(clock.offset_ms for clock in read_attempts(run.folder)[1].clocks)
    assert offsets == pytest.approx([-100_000, 0], abs=10_000)
    assert 0.2 < run("calls_per_s", "concurrency=5") < 30  # a clock that is 100 s off would give under 0.1
    mb.analyse(run.folder)
    assert cli("verify", run.folder.path).code == 0
    published = b"".join(path.read_bytes() for path in run.folder.path.rglob("*.*"))
    assert b"key-of" not in published and scheduler.address.encode() not in published


def test_workers_share_one_schedule(server, scheduler):
    run = Measured(server.url, scheduler=scheduler.address, rate=20, runs=20, arrivals="constant")
    due = measured_levels(mb.Evidence.load(run.folder))[0].calls.sort_values("due_s")
    assert due.due_s.diff().median() == pytest.approx(0.05, abs=0.04) and due.due_s.max() - due.due_s.min() < 1.2
    assert sorted(due.item.astype(int)) == list(range(20))


def test_one_workers_refusal_stops_them_all(server, scheduler, monkeypatch):
    monkeypatch.setenv("LOAD_KEY", "key-of-the-writer")
    server.reply = lambda seen: Response(402) if seen.headers["authorization"].endswith("1") else after(0.1)
    run = Measured(server.url, api_key_env="LOAD_KEY", scheduler=scheduler.address, concurrency=2, duration=600)
    assert len(run.calls) == len(server.calls) < 50 and "no credit" in run.flags["partial"]


def test_a_budget_holds_across_workers(server, scheduler, tmp_path):
    price = {"per_call": 1, "currency": "CNY", "source": "a test", "date": "2026-01-01"}
    (tmp_path / "prices.yaml").write_text(json.dumps({"127.0.0.1": {"mock": price}}))
    suite = mb.Capacity(scheduler=scheduler.address, concurrency=4, runs=100)
    with mb.MetaXClient(server.url) as client:
        folder = mb.start(mb.make_plan(suite, client, prices=tmp_path / "prices.yaml", budget=10))
        assert "budget of 10" in mb.measure(folder, suite, client).stopped
    assert 5 <= len(server.calls) <= 10


def test_an_interrupt_logs_every_workers_calls_in_flight(server, scheduler):
    cancel = threading.Event()
    server.reply = lambda _: (len(server.calls) == 4 and cancel.set(), after(20))[1]
    run = Measured(server.url, cancel=cancel, scheduler=scheduler.address, concurrency=4)
    assert list(run.calls.error_kind) == ["cancelled"] * 4


@pytest.mark.parametrize("sees_folder", [True, False])
def test_calls_that_workers_made_for_a_dead_writer_are_logged_on_resuming(server, scheduler, cli, sees_folder):
    unseen = "import metax_bench.load.job as j; j.Job.note_file_for_worker = lambda _: 'absent/notes'; "
    program = f"{'' if sees_folder else unseen}from metax_bench.cli import main; main()"
    flags = "run", "capacity", "--scheduler", scheduler.address, "--target", server.url, "--out", "run"
    reached = threading.Event()
    server.reply = lambda _: (len(server.calls) >= 6 and reached.set(), after(0.05))[1]
    with subprocess.Popen([sys.executable, "-c", program, *flags, "--concurrency", "2", "--runs", "20"]) as writer:
        assert reached.wait(120)
        writer.kill()
    summary = cli(*flags, "--resume", "run", "--json").json
    assert summary["status"] == "completed" and 26 <= len(server.calls) <= summary["counts"]["made"]
    assert summary["counts"]["made"] <= len(server.calls) + 2  # a call that was noted need not have been sent
    assert cli("verify", "run", "--log", "logs").code == 0


def test_what_would_fail_on_a_worker_stops_before_any_call(server, scheduler, cli, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "key-of-the-writer")
    for flags, cause in {
        ("--target", server.url, "--api-key-env", "ONLY_HERE"): "ONLY_HERE",
        ("--target", server.url, "--workers", 3): "has 2 workers",
        ("--target", f"{server.url}?key=secret"): "never sent a secret",
    }.items():
        done = cli("run", "capacity", "--scheduler", scheduler.address, *flags)
        assert (done.code, server.calls) == (2, []) and cause in done.err


def test_a_worker_that_dies_leaves_a_partial_run_and_no_call_is_repeated(server, scheduler):
    server.reply = lambda _: (len(server.calls) == 12 and scheduler.workers[1].kill(), after(0.3))[1]
    run = Measured(server.url, scheduler=scheduler.address, concurrency=2, runs=200)
    prompts = [seen.json["messages"][0]["content"][13:] for seen in server.calls]
    assert 12 <= len(set(prompts)) == len(prompts) <= len(run.calls) < 100
    assert run.calls[run.calls.error_kind == "lost"].worker.nunique() == 1
    assert run.summary.status == "partial" and "was lost" in run.flags["partial"]
    assert run("calls_per_s", "concurrency=2") is None


def test_a_worker_that_hears_nothing_stops_calling(server, monkeypatch):
    monkeypatch.setattr(worker, "SILENCE_S", 0.5)
    server.reply, suite = after(0.05), mb.Capacity(concurrency=1, runs=1000)
    with mb.MetaXClient(server.url) as client:
        share = worker.Share(
            access_to(ClientGroup.of(client)), mb.make_plan(suite, client), suite._level("mock", 1), None
        )
    share.report(worker.Orders(start=time.time()))
    share._running.result(30)
    report = share.report(worker.Orders())
    assert (report.stopped.code, report.done) == ("worker_cut_off", True)
    assert len(server.calls) < 20 and [line[:1] for line in report.lines] == [b"[", b"{"] * len(server.calls)


def test_workers_keep_the_request_options_and_read_headers_for_themselves(server, scheduler, cli, monkeypatch):
    monkeypatch.setenv("LOAD_KEY", "key-of-the-writer")
    flags = "--target", server.url, "--scheduler", scheduler.address, "--concurrency", 2, "--runs", 2
    assert "never sent a secret" in cli("run", "capacity", *flags, "--header", "x-team=literal").err
    cli("run", "capacity", *flags, "--header", "x-team=env:LOAD_KEY", "--temperature", 0.5)
    sent = {(seen.headers["x-team"], seen.json["temperature"]) for seen in server.calls}
    assert sent >= {("key-of-worker-0", 0.5), ("key-of-worker-1", 0.5)}


def test_a_missing_scheduler_is_explained(server, cli, monkeypatch):
    monkeypatch.setattr("metax_bench.suites.capacity.traffic.cluster.CONNECT_S", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = cli("run", "capacity", "--target", server.url, "--scheduler", f"127.0.0.1:{unused.getsockname()[1]}")
    assert done.code == 2 and "No Dask scheduler" in done.err


def test_the_local_cluster_listens_only_on_loopback_and_leaves_nothing_behind(server):
    me, listening = psutil.Process(), set()
    before = set(me.children(recursive=True))

    def reply(_):
        for process in {me, *me.children(recursive=True)} - before:
            listening.update(link.laddr for link in process.net_connections() if link.status == "LISTEN")
        return said()

    server.reply = reply
    run = Measured(server.url, workers=2, concurrency=2, runs=2)
    assert sorted(run.calls.worker) == [0, 1] and run.calls.ok.all()
    assert {address.ip for address in listening} == {"127.0.0.1"} and len(listening) > 3
    assert 8787 not in {address.port for address in listening}
    assert not [child for child in set(me.children()) - before if "spawn_main" in " ".join(child.cmdline())]
