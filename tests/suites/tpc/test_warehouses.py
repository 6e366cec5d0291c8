"""TPC-H and TPC-DS on a real DuckDB. The extensions come from files, and nothing may download one."""

import contextlib
import datetime
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from decimal import Decimal
from pathlib import Path

import pytest
from duckdb_extensions import extension
from hypothesis import given, strategies as st

import metax_bench as mb
from metax_bench.suites.tpc.answers import difference
from metax_bench.suites.tpc.suite import Tpch

duckdb = pytest.importorskip("duckdb", reason="needs the tpc extra")
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
SYSTEM = f"duckdb-{duckdb.__version__}"
ONCE = "--runs", 1, "--warmup", 0


def lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def files_in(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """A default run that has generated its database file."""
    folder = tmp_path_factory.mktemp("it's 仓库")
    suite = Tpch(extension=extension("tpch"), database=folder / "a'b.duckdb")
    return mb.benchmark(suite, mb.RunOptions(out=tmp_path_factory.mktemp("run"))), suite.database


@pytest.fixture
def database(generated, tmp_path):
    (tmp_path / "mine").mkdir()
    return Path(shutil.copy(generated[1], tmp_path / "mine/sales.duckdb"))


@pytest.fixture
def tpch(cli):
    return lambda *flags: cli("run", "tpch", "--extension", extension("tpch"), *flags)


def change(database, sql):
    with duckdb.connect(database, config=OFFLINE) as connection:
        connection.execute(sql)


def test_every_query_is_logged_timed_and_correct(generated):
    run, database = generated
    operations = lines(run.folder.operations_file)
    assert run.summary.passed and run.seal_sha256
    assert [line["item"] for line in operations] == [f"q{n:02}" for n in range(1, 23)] * 7
    correct = run.summary.find("tpch.correct", SYSTEM)
    assert (correct.value, correct.n, correct.official) == (1, 22, False)
    measured = [line["total_ms"] for line in operations if line["phase"] == "measure"]
    totals = sorted(sum(measured[start : start + 22]) for start in range(0, 132, 22))
    total = run.summary.find("tpch.total_ms.p50", SYSTEM)
    assert (total.value, *total.ci) == pytest.approx(((totals[2] + totals[3]) / 2, totals[0], totals[5]))
    assert run.summary.find("tpch.query_ms.max", SYSTEM, "q02").value == max(measured[1::22])
    assert "not audited TPC results" in run.folder.markdown_file.read_text("utf-8")
    assert list(database.parent.iterdir()) == [database]
    assert database.parent.name not in run.folder.plan_file.read_text("utf-8")


def test_a_run_verifies_without_duckdb(generated):
    code = "import sys; sys.modules['duckdb'] = None; from metax_bench.cli import main; main()"
    verified = subprocess.run([sys.executable, "-c", code, "verify", generated[0].folder.path], capture_output=True)
    assert verified.returncode == 0, verified


def test_an_existing_file_is_only_read_and_wrong_answers_miss_the_gate(tpch, database):
    change(database, "UPDATE lineitem SET l_tax = l_tax + 0.01 WHERE l_orderkey = 1")
    before = files_in(database.parent)
    Path("limits.yaml").write_text("tpch.correct: {min: 1}\ntpch.query_ms.p50: {max: 600000}")
    result = tpch("--database", database, *ONCE, "--assert", "limits.yaml", "--out", "run", "--json")
    assert files_in(database.parent) == before
    assert result.code == 1 and "tpch.correct" in result.err
    assert [gate["passed"] for gate in result.json["gates"]] == [False] + [True] * 22
    assert result.json["gates"][0]["value"] == pytest.approx(21 / 22)
    (wrong,) = [item for item in lines("run/items.jsonl") if item["status"] != "correct"]
    assert (wrong["item"], wrong["scores"], wrong["reason"]) == ("q01", {"tpch.correct": 0}, "row 3, column 6")


def test_a_failed_query_stays_in_the_denominator_and_leaves_no_total(tpch, database):
    change(database, "ALTER TABLE region RENAME TO r; CREATE VIEW region AS FROM r WHERE r_name::INT > 0")
    result = tpch("--database", database, *ONCE, "--query", 5, "--query", 6, "--json")
    values = {m["name"]: m["value"] for m in result.json["measurements"] if not m["group"]}
    assert values == {
        "tpch.correct": 0.5,
        "tpch.success_rate": 0.5,
        "tpch.total_ms.p50": None,
        "tpch.geomean_ms.p50": None,
    }
    assert "q05 (Conversion Error" in result.json["flags"][0]["message"]


def as_sqlite(database):
    database.unlink()
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE lineitem (x)")


@pytest.mark.parametrize(
    ("spoil", "flags", "cause"),
    [
        (lambda file: None, ["--scale", 1], "scale 0.01, not 1"),
        (lambda file: change(file, "DROP TABLE region"), [], "region does not exist"),
        (lambda file: change(file, "DELETE FROM lineitem"), [], "scale 0,"),
        (lambda file: file.write_text("my notes"), [], "not a valid DuckDB"),
        (lambda file: file.write_text(""), [], "not a valid DuckDB"),
        (as_sqlite, [], "not a valid DuckDB"),
    ],
)
def test_a_file_that_will_not_do_is_refused_untouched(tpch, database, spoil, flags, cause):
    spoil(database)
    before = files_in(database.parent)
    result = tpch("--database", database, "--out", "run", *flags)
    assert result.code == 2 and cause in result.err
    assert files_in(database.parent) == before and not Path("run").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--query", 23], "from 1 to 22"),
        (["--scale", 0], "at least 0.01"),
        (["--model", "postgres"], "Leave out --model"),
        (["--database", "absent/new.duckdb"], "folder is missing"),
    ],
)
def test_wrong_settings_are_named(tpch, flags, cause):
    result = tpch(*flags)
    assert result.code == 2 and cause in result.err


def test_a_scale_that_the_generator_would_round_is_refused(cli):
    assert "only whole scale factors" in cli("run", "tpcds", "--scale", 1.5).err


def test_an_installed_extension_is_found_and_a_missing_one_is_not_fetched(cli, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    missing = cli("run", "tpch", "--dry-run")
    assert missing.code == 2 and "install_extension('tpch')" in missing.err
    assert not list(tmp_path.iterdir())
    with duckdb.connect(config=OFFLINE) as connection:
        (platform,) = connection.execute("PRAGMA platform").fetchone()
    (home := tmp_path / f".duckdb/extensions/v{duckdb.__version__}/{platform}").mkdir(parents=True)
    shutil.copy(extension("tpch"), home)
    assert cli("run", "tpch", "--dry-run", "--json").json["plan"]["settings"]["scale"] == 0.01


def test_a_cancelled_run_resumes_with_each_query_once(tpch, database):
    cancel, suite = threading.Event(), Tpch(extension=extension("tpch"), database=database, runs=2, warmup=0)

    def progress(done, total):
        if done >= 25:
            cancel.set()

    run = mb.benchmark(suite, mb.RunOptions(out=Path("run")), progress=progress, cancel=cancel)
    assert (run.summary.status, run.summary.counts.made) == ("partial", 25)
    assert run.summary.find("tpch.total_ms.p50", SYSTEM).n == 1
    assert tpch("--resume", "run", "--database", database).code == 0
    done = [(line["group"], line["item"]) for line in lines("run/operations.jsonl")]
    assert len(done) == len(set(done)) == 44


def test_an_interrupt_ends_a_long_statement_and_leaves_no_half_made_file(tmp_path):
    from metax_bench.suites.tpc.warehouse import warehouse

    def tick():
        if list(tmp_path.glob("*/new.duckdb")):
            raise KeyboardInterrupt

    with warehouse(tick) as duck:
        duck.rows("CREATE TEMP MACRO endless(sf) AS TABLE SELECT sum(range) FROM range(10000000000000)")
        with pytest.raises(KeyboardInterrupt):
            duck.generate("endless", 1.0, tmp_path / "new.duckdb")
    assert not list(tmp_path.iterdir())


def test_tpcds_runs_all_its_queries_and_says_that_none_was_checked_if_the_answers_are_out_of_reach(cli):
    result = cli("run", "tpcds", "--extension", extension("tpcds"), *ONCE, "--lang", "zh", "--json")
    assert result.code == 0 and result.json["counts"] == {
        "planned": 99,
        "made": 99,
        "failed": 0,
        "missing": 0,
        "lost": 0,
    }
    assert (result.json["measurements"][0]["name"], result.json["measurements"][0]["value"]) == ("tpcds.correct", None)
    assert {"unchecked", "empty_results", "not_audited"} <= {flag["code"] for flag in result.json["flags"]}
    assert "The answers will not be checked. Cannot download" in result.err


@pytest.mark.parametrize("name", ["tpch", "tpcds"])
def test_the_suites_conform(cli, name):
    result = cli("conformance", name, "--extension", extension(name), "--query", "1,6", *ONCE)
    assert result.code == 0, result.out


@pytest.mark.parametrize(
    ("rows", "answer", "found"),
    [
        ([(Decimal("380456.00"), 0.1 + 0.2, datetime.date(1995, 3, 5))], "a|b|c\n380456|0.3|1995-03-05\n", None),
        ([(None,)], "a\n\n", None),
        ([(None, "")], "a|b\nNULL|(empty)\n", None),
        ([], "a\n", None),
        ([], "a\n\n", "rows: 0, not 1"),
        ([(0,)], "a\n\n", "row 1, column 1"),
        ([(Decimal("56586554400.74"),)], "a\n56586554400.73\n", "row 1, column 1"),
        ([(0.300001,)], "a\n0.3\n", "row 1, column 1"),
        ([(2,), (1,)], "a\n1\n2\n", "row 1, column 1"),
        ([("013",)], "a\n13\n", "row 1, column 1"),
        ([(1, 2)], "a\n1\n", "columns: 2, not 1"),
    ],
)
def test_rows_are_compared_by_value_and_in_order(rows, answer, found):
    assert difference(rows, answer) == found


@given(st.lists(st.tuples(st.integers(), st.floats(allow_nan=False), st.text("ab ,中")), min_size=1))
def test_rows_match_their_own_print_and_no_other(rows):
    answer = "".join("|".join(map(str, row)) + "\n" for row in ["abc", *rows])
    assert difference(rows, answer) is None
    assert difference([*rows[:-1], (rows[-1][0] + 1, *rows[-1][1:])], answer) == f"row {len(rows)}, column 1"


def test_answers_from_elsewhere_count_only_if_every_query_was_held_against_them(cli, monkeypatch):
    def correct(answers):
        monkeypatch.setattr("metax_bench.suites.tpc.warehouse.Warehouse.answers", lambda *_: {})
        monkeypatch.setattr(Tpch, "_other_answers", lambda *_: answers)
        result = cli("run", "tpch", "--extension", extension("tpch"), "--query", "6,14", *ONCE, "--json").json
        assert result["provenance"]["scaffold"]["reference_answers"] == 0  # or older runs would not be comparable
        return result["measurements"][0]["value"]

    assert correct({6: "revenue\n1193053.2253\n", 14: "promo_revenue\n0\n"}) == 0.5
    assert correct({6: "revenue\n1193053.2253\n"}) is None
