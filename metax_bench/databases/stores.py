"""The part of a database that a harness writes to. Only that part is ever looked at, filled or emptied."""

import contextlib
import dataclasses
import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from filelock import FileLock, Timeout

from metax_bench.config.extras import need_extra
from metax_bench.databases.address import PASSWORD_VARIABLE, Address
from metax_bench.errors import SettingsError

if TYPE_CHECKING:
    import psycopg

CONNECT_S, LOCK_S, SILENCE_S = 10, 30, 120
LOCK_KEY = int.from_bytes(b"metax")
CHECK_ADDRESS = f"Check the server, --database and {PASSWORD_VARIABLE}."


class DatabaseError(SettingsError):
    """The database could not be reached, or refused something. `cause` is what it said."""

    def __init__(self, address: Address, cause: object, cure: str = "") -> None:
        said = re.sub("(?s), with args beginning with.*", "", str(cause))  # a Redis that lacks AUTH echoes the password
        self.cause = " ".join(said.split()).rstrip(".")
        super().__init__(f"Cannot use {address}: {self.cause}. {cure}".strip())


def check_installed(*modules: str) -> None:
    need_extra("databases", "Measuring a database", *modules)


@dataclasses.dataclass
class Store(ABC):
    address: Address

    @abstractmethod
    def describe(self) -> tuple[str, str]:
        """The system with its version, and the settings that decide whether a write waits for the disk."""

    @abstractmethod
    def held(self) -> list[str]:
        """The tables or keys that bear the harness's names."""

    @abstractmethod
    def clear(self) -> None:
        """Remove them."""

    @abstractmethod
    def is_marked(self, mark: str) -> bool:
        """Whether all that `clear` would remove bears a run's mark. The mark is in the data, and goes with it."""

    @abstractmethod
    def lock(self) -> contextlib.AbstractContextManager[bool]:
        """Whether we have the database to ourselves. The lock ends with our process, however that ends."""

    def check_harmless(self) -> None:  # noqa: B027
        """Raise SettingsError if clearing or filling would reach anything else."""

    def leave(self) -> None:
        self.clear()


@dataclasses.dataclass
class SqlStore(Store):
    tables: Sequence[str]

    @abstractmethod
    def rows(self, sql: str) -> list[Any]: ...

    def count(self, table: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {table}")[0][0])


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Postgres(SqlStore):
    def __init__(self, address: Address, tables: Sequence[str]) -> None:
        super().__init__(address, tables)
        check_installed("psycopg")
        if not address.name or address.options.keys() - {"sslmode", "sslrootcert"}:
            raise SettingsError("--database must end in /DATABASE, and its only options are sslmode and sslrootcert.")
        with self._connection() as connection:  # the harness needs what libpq found in PGUSER or .pgpass
            self.address = dataclasses.replace(address, user=connection.info.user, password=connection.info.password)

    def _connect(self) -> "psycopg.Connection[Any]":
        import psycopg

        at = self.address
        given = {"user": at.user or None, "password": at.password or None, **at.options}
        # The harness reads no PG variables, so none may lead us to another server or schema than it will write to.
        fixed = {"host": at.host, "hostaddr": "", "port": at.port, "dbname": at.name, "options": ""}
        settings: dict[str, Any] = {**given, **fixed, "connect_timeout": CONNECT_S}
        try:
            return psycopg.connect(**settings)
        except psycopg.Error as error:
            raise DatabaseError(at, str(error).partition("\n")[0].rpartition("failed: ")[2], CHECK_ADDRESS) from None

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        import psycopg

        try:
            yield
        except psycopg.Error as error:
            said = filter(None, [error.diag.message_primary, error.diag.message_detail])
            raise DatabaseError(self.address, ": ".join(said) or error) from None

    @contextlib.contextmanager
    def _connection(self) -> Iterator["psycopg.Connection[Any]"]:
        with self._translated(), self._connect() as connection:
            connection.execute(f"SET LOCAL lock_timeout = '{LOCK_S}s'")
            yield connection

    def rows(self, sql: str) -> list[Any]:
        with self._connection() as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def describe(self) -> tuple[str, str]:
        names = "server_version", "fsync", "synchronous_commit"
        version, fsync, commit = self.rows("SELECT " + ", ".join(f"current_setting('{name}')" for name in names))[0]
        return f"postgresql-{version.split()[0]}", f"fsync={fsync}, synchronous_commit={commit}"

    def held(self) -> list[str]:
        """In every schema of the search path, since the harness's own DROP would find them there."""
        names = ", ".join(f"'{table}'" for table in self.tables)
        found = self.rows(
            "SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
            f"WHERE relname IN ({names}) AND nspname = ANY(current_schemas(false)) ORDER BY 1"
        )
        return [name for (name,) in found]

    def in_other_case(self) -> list[str]:
        """The tables of the schema that is written to whose names differ from the harness's only in case."""
        found = self.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")
        return [name for (name,) in found if name.lower() in self.tables and name not in self.tables]

    def clear(self) -> None:
        if held := self.held():
            self.rows(f"DROP TABLE {', '.join(held)}")  # never CASCADE, which would take the user's views along

    def mark(self, mark: str) -> None:
        self.rows("; ".join(f"COMMENT ON TABLE {table} IS {_quoted(mark)}" for table in self.tables))

    def is_marked(self, mark: str) -> bool:
        comments = (self.rows(f"SELECT obj_description({_quoted(name)}::regclass, 'pg_class')") for name in self.held())
        return all(comment == [(mark,)] for comment in comments)

    @contextlib.contextmanager
    def lock(self) -> Iterator[bool]:
        import psycopg

        with contextlib.closing(self._connect()) as connection:
            connection.autocommit = True  # an open transaction could hold vacuuming back
            with self._translated():
                ((taken,),) = connection.execute("SELECT pg_try_advisory_lock(%s)", [LOCK_KEY]).fetchall()
            try:
                yield taken
            finally:
                with contextlib.suppress(psycopg.Error):  # closing alone frees it later, and behind a pooler never
                    connection.execute("SELECT pg_advisory_unlock(%s)", [LOCK_KEY])

    def check_harmless(self) -> None:
        if held := self.held():
            self.rows(f"DROP TABLE {', '.join(held)}; ROLLBACK")

    def analyse(self) -> None:
        """Or the planner's statistics would arrive at some moment during the timed work."""
        self.rows(f"ANALYZE {', '.join(self.tables)}")

    def jdbc_url(self, with_login: bool = False) -> str:
        at = self.address
        options: dict[str, object] = {**at.options, "reWriteBatchedInserts": "true", "socketTimeout": SILENCE_S}
        if "sslrootcert" in options:
            options["sslrootcert"] = Path(at.options["sslrootcert"]).absolute()
        if with_login:
            options |= {"user": at.user, **({"password": at.password} if at.password else {})}
        return f"jdbc:postgresql://{at.server}/{quote(at.name, safe='')}?{urlencode(options, quote_via=quote)}"


class Sqlite(SqlStore):
    """`version` is that of the harness's driver, which holds the engine that is measured."""

    def __init__(self, address: Address, tables: Sequence[str], version: str) -> None:
        super().__init__(address, tables)
        self.file, self._version = Path(address.name), version
        if not os.access(self.file.parent, os.W_OK) or not self.file.parent.is_dir():
            raise SettingsError(f"Cannot write {self.file}: its folder is missing or read-only. Name another.")
        self._is_ours = not os.path.lexists(self.file)

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.file, LOCK_S, isolation_level=None)) as connection:
                yield connection
        except sqlite3.Error as error:
            raise DatabaseError(self.address, error) from None

    def rows(self, sql: str) -> list[Any]:
        with self._connection() as connection:
            return connection.execute(sql).fetchall()

    def _objects(self) -> list[tuple[str, str]]:
        return self.rows("SELECT type, lower(name) FROM sqlite_master") if self.file.exists() else []

    def describe(self) -> tuple[str, str]:
        journal = self.rows("PRAGMA journal_mode")[0][0] if self.file.exists() else "delete"
        return f"sqlite-{self._version}", f"journal_mode={journal}"

    def held(self) -> list[str]:
        return sorted(name for kind, name in self._objects() if name in self.tables and kind != "trigger")

    def clear(self) -> None:
        for table in self.held():
            self.rows(f"DROP TABLE {table}")

    def is_marked(self, mark: str) -> bool:
        marked = self.rows(f"SELECT lower(name) FROM sqlite_master WHERE instr(sql, {_quoted(mark)})")
        return all((table,) in marked for table in self.held())

    @contextlib.contextmanager
    def lock(self) -> Iterator[bool]:
        """By a file beside it, since the harness needs the database's own locks."""
        try:
            lock = FileLock(path := Path(f"{self.file.resolve()}.metax-lock")).acquire(blocking=False)
        except Timeout:
            yield False
            return
        try:
            with lock:
                yield True
        finally:
            with contextlib.suppress(OSError):
                path.unlink()

    def copy_from(self, source: Path, mark: str) -> None:
        """Take another file's tables and indexes, in one transaction. SQLite keeps a comment in a definition."""
        with self._connection() as connection:
            connection.execute("ATTACH ? AS source", [str(source)])
            connection.execute("BEGIN")
            for (definition,) in connection.execute(
                "SELECT sql FROM source.sqlite_master WHERE sql NOT NULL"
            ).fetchall():
                connection.execute(definition.replace("(", f"(/* {mark} */", 1))
            for table in self.tables:
                connection.execute(f"INSERT INTO main.{table} SELECT * FROM source.{table}")
            connection.execute("COMMIT")

    def leave(self) -> None:
        self.clear()
        if self.file.exists() and not self._objects():
            if self._is_ours:
                self.file.unlink()
            else:
                self.rows("VACUUM")  # or it would keep its size

    def jdbc_url(self) -> str:
        return f"jdbc:sqlite:{self.file.as_uri()}"
