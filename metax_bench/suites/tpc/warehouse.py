"""DuckDB with one of its TPC extensions. It downloads nothing, and opens an existing file only for reading."""

import contextlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from time import perf_counter
from typing import Any

import duckdb

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.processes.folders import temporary_folder

VERSION = duckdb.__version__
SYSTEM = f"duckdb-{VERSION}"
TICK_S = 0.1

Rows = list[tuple[Any, ...]]


class QueryError(MetaXError):
    """DuckDB refused a statement. The message names no folder, so it can be published."""


class Warehouse:
    """An empty database in memory. `tick` is called during a long statement, and ends it by raising."""

    def __init__(self, scratch: Path, worker: ThreadPoolExecutor, tick: Callable[[], None]) -> None:
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.connection = duckdb.connect(config={**offline, "temp_directory": str(scratch)})
        self.connection.execute("SET enable_progress_bar = false")
        self._worker, self._tick, self._folders = worker, tick, [scratch]

    def timed(self, sql: str, *parameters: object) -> tuple[Rows, float]:
        """A statement's rows, and the milliseconds from sending it to holding the last of them."""

        def fetch() -> tuple[Rows, float]:
            began = perf_counter()
            rows = self.connection.execute(sql, parameters).fetchall()
            return rows, (perf_counter() - began) * 1e3

        running = self._worker.submit(fetch)
        try:
            while not wait([running], TICK_S).done:
                self._tick()
            return running.result()
        except duckdb.Error as error:
            message = str(error).partition("\n")[0]
            for folder in self._folders:
                message = message.replace(f"{folder}{os.sep}", "").replace(f'"{folder}"', '"…"')
            raise QueryError(message.rstrip(".")) from None
        finally:
            while not running.done():
                self.connection.interrupt()
                wait([running], TICK_S)

    def rows(self, sql: str, *parameters: object) -> Rows:
        return self.timed(sql, *parameters)[0]

    def load(self, name: str, file: Path | None) -> dict[int, str]:
        """Load an extension, and return its queries by number."""
        try:
            self.rows(f"LOAD {_literal(file) if file else name}")
            return dict(self.rows(f"SELECT query_nr, query FROM {name}_queries() ORDER BY 1"))
        except QueryError as error:
            raise SettingsError(
                f"Cannot load DuckDB's {name} extension: {error}. Install it once with "
                f"""python -c "import duckdb; duckdb.install_extension('{name}')", """
                f"or give --extension a {name}.duckdb_extension file for DuckDB {duckdb.__version__}."
            ) from None

    def answers(self, name: str, scale: float) -> dict[int, str]:
        try:
            return dict(self.rows(f"SELECT query_nr, answer FROM {name}_answers() WHERE scale_factor = ?", scale))
        except QueryError:  # in DuckDB 1.5.5, tpcds_answers() fails whichever scale is wanted
            return {}

    def open(self, file: Path, writable: bool = False) -> None:
        self._folders.insert(0, file.absolute().parent)
        self.rows(f"ATTACH {_literal(file)} AS warehouse (TYPE duckdb{'' if writable else ', READ_ONLY'})")
        self.rows("USE warehouse")

    def generate(self, generator: str, scale: float, file: Path | None) -> None:
        """Fill the memory, or a new file. The file appears only once it is whole."""
        if file is None:
            self.rows(f"CALL {generator}(sf = {scale!r})")
            return
        with temporary_folder(f"{file.name}.", file.parent) as drafts:
            self.open(draft := drafts / file.name, writable=True)
            self.generate(generator, scale, None)
            self.rows("CHECKPOINT; USE memory; DETACH warehouse")
            file.touch(exist_ok=False)  # another program may have taken the name meanwhile
            draft.replace(file)

    def count(self, table: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {table}")[0][0])


def _literal(path: Path) -> str:
    """A path in SQL. Being absolute, it cannot be taken for an address such as md: or s3://."""
    return "'" + str(path.absolute()).replace("'", "''") + "'"


@contextlib.contextmanager
def warehouse(tick: Callable[[], None] = lambda: None) -> Iterator[Warehouse]:
    with temporary_folder() as scratch, ThreadPoolExecutor(1) as worker:
        opened = Warehouse(scratch, worker, tick)
        with opened.connection:
            yield opened
