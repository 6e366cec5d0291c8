import contextlib
import sqlite3
from pathlib import Path

import pytest

from metax_bench.databases.address import read_address
from metax_bench.databases.stores import Sqlite
from metax_bench.errors import SettingsError


def sqlite_store(name, script=None):
    if script:
        with contextlib.closing(sqlite3.connect(name)) as connection:
            connection.executescript(script)
    return Sqlite(read_address(f"sqlite:///{name}", ("sqlite",)), ["item", "stock"], "3")


def test_only_the_harnesss_tables_are_replaced_and_removed():
    store = sqlite_store("mine.db", "CREATE TABLE ITEM (x); CREATE TABLE items (x); INSERT INTO items VALUES (7)")
    loaded = "CREATE TABLE item (n); CREATE TABLE stock (n); CREATE INDEX i ON item (n); INSERT INTO item VALUES (1)"
    assert store.held() == ["item"]
    assert not store.is_marked("run 1")
    store.clear()
    store.copy_from(sqlite_store("loaded.db", loaded).file, "run 1")
    assert store.is_marked("run 1") and not store.is_marked("run 2")
    assert (store.count("item"), store.rows("SELECT count(*) FROM sqlite_master")) == (1, [(4,)])
    store.leave()
    assert store.rows("SELECT name, x FROM sqlite_master, items") == [("items", 7)]


def test_looking_makes_no_file_and_a_file_of_our_own_is_removed():
    store = sqlite_store("new.db")
    assert (store.held(), store.describe()[0], store.file.exists()) == ([], "sqlite-3", False)
    store.rows("CREATE TABLE item (n)")
    store.leave()
    assert not store.file.exists()


def test_a_file_has_one_run_at_a_time():
    with sqlite_store("new.db").lock() as first:
        for _ in range(2):
            with sqlite_store("./new.db").lock() as second:
                assert first and not second
    assert list(Path().glob("new.db*")) == []


def test_a_file_of_another_kind_is_refused_untouched():
    Path("notes.db").write_text("my notes")
    with pytest.raises(SettingsError, match="not a database"):
        sqlite_store("notes.db").held()
    assert Path("notes.db").read_text() == "my notes"


def test_a_file_that_is_left_empty_gives_its_space_back():
    store = sqlite_store("left.db", "CREATE TABLE item AS SELECT zeroblob(1000000)")
    store.leave()
    assert store.file.stat().st_size < 10_000
