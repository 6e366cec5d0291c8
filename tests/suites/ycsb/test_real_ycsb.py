"""The real YCSB. METAX_TEST_YCSB names it with its bindings, and METAX_TEST_YCSB_CORE the jars of its core alone."""

import shutil
import signal
import zipfile
from pathlib import Path

import psutil
import pytest
from database_servers import MARKER, files_that_tell, has_ended, in_timed_work, named, serving, wait_for
from replaying import write_workloads

import metax_bench as mb
from metax_bench.suites.ycsb import suite
from metax_bench.suites.ycsb.keys import Redis, record_names

EVERY_WORKLOAD = [word for name in "abcdef" for word in ("--workload", name)]
SMALL = "--records", 300, "--threads", 2, "--runs", 1, "--out", "run"


def check_every_workload(result):
    assert result.code == 0, result.err
    found = {(m["name"], m["group"]): m for m in result.json["measurements"]}
    for workload, operation in zip(
        "abcdef", ("update", "update", "read", "insert", "scan", "read_modify_write"), strict=True
    ):
        assert (found["ycsb.success_rate", workload]["value"], found["ycsb.success_rate", workload]["n"]) == (1, 400)
        assert found["ycsb.ops_per_s.p50", workload]["value"] > 0
        assert (f"ycsb.{operation}_ms.p99", workload) in found
    assert mb.verify("run").verdict == "verified"


@pytest.fixture
def core(monkeypatch):
    """YCSB with its own binding that stores nothing."""
    shutil.copytree(named("METAX_TEST_YCSB_CORE"), "core/lib")
    zipfile.ZipFile("core/lib/redis-binding-0.jar", "w").close()
    write_workloads("core")
    monkeypatch.setitem(suite.BINDINGS, "redis", ("redis", "site.ycsb.BasicDB"))
    with serving("redis") as server:
        yield "run", "ycsb", "--harness", "core", "--database", server.url, *SMALL, "--json"


def test_the_core_runs_every_workload_and_gets_the_password_intact(core, cli, monkeypatch):
    monkeypatch.setattr(Redis, "count", lambda _: 300)
    check_every_workload(cli(*core, *EVERY_WORKLOAD, "--operations", 400))
    load = next(Path("run/observations/harness").glob("*/load.log")).read_text("utf-8")  # this binding prints all
    assert all(f" {name} " in load for name in record_names(300))
    assert '"redis.password"="[redacted]"' in load
    assert files_that_tell("run") == []


@pytest.mark.parametrize(("counts", "cause"), [([], "0 of 300 records are there"), ([300, 299], "Only 299 of 300")])
def test_records_that_were_never_stored_or_have_gone_give_no_figure(core, cli, monkeypatch, counts, cause):
    if counts:
        monkeypatch.setattr(Redis, "count", lambda _: counts.pop(0))
    result = cli(*core, "--workload", "e", "--operations", 20)
    assert result.code == 1 and result.json["measurements"][0]["value"] is None
    assert f"the data was not loaded whole (“{cause}" in result.json["flags"][1]["message"]


@pytest.mark.parametrize("kind", ["redis", "valkey", "postgres"])
def test_every_workload_leaves_the_database_as_it_was(kind, cli):
    harness = named("METAX_TEST_YCSB")
    with serving(kind) as server:
        if kind == "postgres":
            server.ask("CREATE TABLE usertable (x int); CREATE TABLE users (x int)")
        else:
            server.ask("MSET", record_names(1)[0], "theirs", "users", "mine")
        command = "run", "ycsb", "--harness", harness, "--database", server.url, *SMALL, *EVERY_WORKLOAD
        assert (cli(*command).code, len(server.names())) == (2, 2)
        check_every_workload(cli(*command, "--operations", 400, "--replace", "--json"))
        assert server.names() == ["users"]
    assert files_that_tell("run", harness, "tester") == []


@pytest.mark.parametrize(
    ("kind", "blow"), [("redis", "down"), ("postgres", "down"), ("redis", "SIGINT"), ("postgres", "SIGKILL")]
)
def test_a_run_that_is_cut_short_gives_no_figure_and_leaves_no_process(kind, blow, cli):
    def is_at_work():
        if kind == "redis":
            return "cmdstat_hgetall" in server.ask("INFO", "commandstats")
        return server.ask("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'UPDATE usertable%'")

    with serving(kind) as server:
        command = "run", "ycsb", "--harness", named("METAX_TEST_YCSB"), "--database", server.url
        with in_timed_work(*command, *SMALL, "--duration", 6, sign="-t") as (child, java):
            wait_for(is_at_work, "an operation")
            assert MARKER not in str([psutil.Process(child.pid).cmdline(), java.cmdline(), java.environ()])
            server.stop() if blow == "down" else child.send_signal(getattr(signal, blow))
            assert MARKER not in child.communicate()[0] and child.returncode
            wait_for(lambda: has_ended(java), "the harness end")
        assert cli("report", "run", "--json").json["measurements"][0]["value"] is None
        if blow == "down":
            server.start()
        assert server.names() == (["usertable"] if kind == "postgres" else [])
        assert cli(*command, "--resume", "run").code == 0
        assert (server.names(), mb.verify("run").verdict, files_that_tell("run")) == ([], "verified", [])
