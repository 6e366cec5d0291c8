"""The real BenchBase. METAX_TEST_BENCHBASE names a folder whose lib holds the drivers of PostgreSQL and SQLite."""

from pathlib import Path

import psutil
from database_servers import MARKER, files_that_tell, has_ended, in_timed_work, named, serving, wait_for

import metax_bench as mb

SHORT = "--runs", 1, "--warmup", 1, "--duration", 6, "--out", "run"


def check_finished(result):
    assert result.code == 0, result.err
    values = {m["name"]: m["value"] for m in result.json["measurements"]}
    assert 0.3 < values["tpcc.new_orders_per_min.p50"] / 60 / values["tpcc.transactions_per_s.p50"] < 0.6
    assert values["tpcc.success_rate"] > 0.99 and mb.verify("run").verdict == "verified"
    assert files_that_tell("run", named("METAX_TEST_BENCHBASE"), "tester") == []


def test_on_sqlite_in_a_file_that_is_then_removed(cli):
    flags = "--harness", named("METAX_TEST_BENCHBASE"), "--database", "sqlite:///it's #1 仓库%20.db"
    check_finished(cli("run", "tpcc", *flags, *SHORT, "--json"))
    assert list(Path().glob("*.db*")) == []


def test_on_postgres_a_restart_spoils_the_repeat_and_resuming_makes_it_again(cli):
    command = "run", "tpcc", "--harness", named("METAX_TEST_BENCHBASE"), "--terminals", 2
    with serving("postgres") as server:
        server.ask("CREATE TABLE customers (x int)")
        with in_timed_work(*command, "--database", server.url, *SHORT, sign="--execute=true") as (child, java):
            wait_for(lambda: server.ask("SELECT 1 FROM district WHERE d_next_o_id > 3005"), "new orders")
            assert MARKER not in str([psutil.Process(child.pid).cmdline(), java.cmdline()])
            server.stop()
            server.start()
            said = child.communicate()[0]
        assert child.returncode == 1 and "finished no repeat" in said and MARKER not in said and has_ended(java)
        check_finished(cli(*command, "--database", server.url, "--resume", "run", "--json"))
        assert server.names() == ["customers"]
