"""The guard on a user's data, against real servers."""

import pytest
from database_servers import MARKER, serving

import metax_bench as mb
from metax_bench.databases.address import read_address
from metax_bench.databases.stores import Postgres
from metax_bench.errors import SettingsError
from metax_bench.suites.ycsb.keys import Redis, record_names

KINDS = "redis", "postgresql"


def test_postgres_loses_only_the_named_tables_and_never_a_view_of_them(monkeypatch):
    with serving("postgres") as server:
        server.ask('CREATE SCHEMA tester; CREATE SCHEMA other; CREATE TABLE other.item (x int); CREATE TABLE "Item" ()')
        server.ask("CREATE TABLE public.item (x int); CREATE TABLE item (x int); CREATE VIEW mine AS TABLE public.item")
        with monkeypatch.context() as patch:
            patch.setenv("PGOPTIONS", "-c search_path=other")  # which the harness would not see
            store = Postgres(read_address(server.url, KINDS), ["item", "stock"])
            assert store.held() == ["public.item", "tester.item"]
        for action in (store.check_harmless, store.clear):
            with pytest.raises(SettingsError, match="view mine depends on table"):
                action()
        server.ask("DROP VIEW mine")
        store.check_harmless()
        assert server.names() == ["Item", "item", "item", "item"]
        store.clear()
        assert server.names() == ["Item", "item"]
        assert store.in_other_case() == ["Item"]
        with pytest.raises(SettingsError, match='"Item", which BenchBase would take for its own item'):
            mb.Tpcc(replace=True).open_store(store.address)
        assert store.describe()[1] == "fsync=off, synchronous_commit=on"
        with pytest.raises(SettingsError, match="password authentication failed") as refusal:
            Postgres(read_address(server.url.replace(MARKER, f"{MARKER}x"), KINDS), [])
        assert MARKER not in str(refusal.value)


def test_a_redis_that_echoes_the_password_is_not_quoted():
    with serving("redis") as server:
        store = Redis(read_address(server.url, KINDS), 10)
        with pytest.raises(SettingsError, match="unknown command") as refusal, store._connection() as connection:
            connection.execute_command("NOT-AUTH", MARKER)
        assert MARKER not in str(refusal.value)


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_redis_loses_only_keys_that_ycsb_writes_and_none_to_eviction(kind):
    with serving(kind) as server:
        store, others = Redis(read_address(server.url, KINDS), 10), ["user42", "user:1", "user7x", "username"]
        server.ask("MSET", *(word for key in ("_indices", *record_names(12_000), *others) for word in (key, "value")))
        assert store.describe()[0].startswith(f"{kind}-")
        assert len(store.held()) == 12_002
        store.check_harmless()
        store.clear()
        assert server.names() == sorted(others)
        server.ask("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
        with pytest.raises(SettingsError, match="could push out"):
            store.check_harmless()
        with pytest.raises(SettingsError, match="METAX_DATABASE_PASSWORD"):
            Redis(read_address(server.bare_url, KINDS), 10).describe()


@pytest.mark.parametrize("kind", ["redis", "postgres"])
def test_one_run_has_the_database_and_its_mark_goes_with_its_data(kind):
    with serving(kind) as server:
        address = read_address(server.url, KINDS)
        store = Redis(address, 10) if kind == "redis" else Postgres(address, ["item"])
        for _ in range(2):
            with store.lock() as first, store.lock() as second:
                assert first and not second and server.names() == []
        create = ["ZADD", "_indices", 1, "x"] if kind == "redis" else ["CREATE TABLE item (x int)"]
        server.ask(*create)
        store.mark("run 1")
        assert store.is_marked("run 1") and not store.is_marked("run 2")
        if kind == "redis":  # the mark is no record, and nor is a name whose record is gone
            assert store.count() == 0
            server.ask("MSET", *(word for key in record_names(2) for word in (key, "value")))
            assert store.count() == 1
        store.clear()
        server.ask(*create)
        assert not store.is_marked("run 1")
