"""The queries of TPC-H and TPC-DS on DuckDB, timed in rounds and held against reference answers."""

import dataclasses
import math
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from metax_bench.config.extras import need_extra
from metax_bench.config.options import option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Block
from metax_bench.load.job import owed_operations
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.tpc.answers import difference

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup
    from metax_bench.load.job import Job
    from metax_bench.suites.tpc.warehouse import Warehouse

DEFAULT_SCALE = 0.01
SCALE_TOLERANCE = 0.02  # the generators draw the number of rows at random
MEASUREMENTS = (
    "correct",
    "success_rate",
    "total_ms.p50",
    "geomean_ms.p50",
    *(f"query_ms.{part}" for part in ("p50", "min", "max")),
)


@dataclasses.dataclass
class Workload:
    """The queries and their reference answers by item, and what the defaults came to."""

    queries: dict[str, str]
    answers: dict[str, str]
    scale: float
    threads: int
    extensions_answers: int  # those from elsewhere may be out of reach, which must not make runs incomparable


@dataclasses.dataclass(kw_only=True)
class Tpc(Suite):
    evaluator = "tpc"
    example = "--scale 0.01"
    needs_target = False
    sample_settings: ClassVar[tuple[str, ...]] = ("runs", "warmup", "threads", "database", "extension")
    generator: ClassVar[str]
    sized_table: ClassVar[tuple[str, int]]  # one that grows with the scale, and its rows at scale 1

    scale: float | None = option(None, "The scale factor; 1 is about 1 GB. Default: the file's, else 0.01.", least=0.01)
    runs: int = option(6, "Measured rounds, each of every query. An interval needs 6.", least=1)
    warmup: int = option(1, "Rounds that come first and are not measured.", least=0)
    queries: tuple[int, ...] = option((), "The queries' numbers, such as 1,6. Default: all.", flag="--query")
    database: Path | None = option(None, "A DuckDB file: only read if it exists, else generated. Default: memory.")
    threads: int | None = option(None, "DuckDB's threads. Default: one a core.", least=1)
    extension: Path | None = option(None, "The extension's file, where DuckDB has not installed it.")

    def settings(self) -> dict[str, Any]:
        found = self._workload
        chosen = sorted(set(self.queries))
        return {**super().settings(), "scale": found.scale, "threads": found.threads, "queries": chosen}

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        items = list(self._workload.queries)
        from metax_bench.suites.tpc.warehouse import SYSTEM

        if models not in ([], [SYSTEM]):
            raise SettingsError(f"{self.name} measures {SYSTEM} here, not {', '.join(models)}. Leave out --model.")
        return Work(
            blocks=[
                Block(
                    model=SYSTEM, kind="operation", phase=phase, group=f"round {n + 1}", count=len(items), items=items
                )
                for phase, rounds in (("warmup", self.warmup), ("measure", self.runs))
                for n in range(rounds)
            ],
            measurements=[f"{self.name}.{name}" for name in MEASUREMENTS],
            data_sha256=json_sha256(self._workload.queries),
            scaffold={"queries": len(items), "reference_answers": self._workload.extensions_answers},
        )

    def _other_answers(self, scale: float) -> dict[int, str]:
        return {}

    @cached_property
    def _workload(self) -> Workload:
        need_extra("tpc", self.name, "duckdb")
        from metax_bench.suites.tpc.warehouse import warehouse

        with warehouse() as duck:
            offered = duck.load(self.name, self.extension)
            if unknown := [number for number in self.queries if number not in offered]:
                raise SettingsError(f"--query is {unknown[0]!r}. Give a number from 1 to {len(offered)}.")
            items = {number: f"q{number:02}" for number in offered if not self.queries or number in self.queries}
            queries = {item: offered[number] for number, item in items.items()}
            scale = self._scale_of_file(duck, queries) or float(self.scale or DEFAULT_SCALE)
            own, other = (
                {items[number]: text for number, text in answers.items() if number in items}
                for answers in (duck.answers(self.name, scale), self._other_answers(scale))
            )
            threads = self.threads or duck.rows("SELECT current_setting('threads')")[0][0]
            return Workload(queries, other | own, scale, threads, len(own))

    def _scale_of_file(self, duck: "Warehouse", queries: dict[str, str]) -> float | None:
        """The scale of the user's database, once it is known to serve; None if the data is yet to be generated."""
        from metax_bench.suites.tpc.warehouse import QueryError

        if not self.database:
            return None
        if not os.path.lexists(self.database):
            if not self.database.parent.is_dir() or not os.access(self.database.parent, os.W_OK):
                raise SettingsError(f"Cannot make {self.database}: its folder is missing or read-only. Name another.")
            return None
        table, at_scale_1 = self.sized_table
        cure = "An existing file is never changed: name a new one, and the data is generated into it."
        try:
            duck.open(self.database)
            size = duck.count(table) / at_scale_1
            for sql in queries.values():
                duck.rows(f"DESCRIBE {sql}")
        except QueryError as error:
            raise SettingsError(f"Cannot run {self.name} on {self.database}: {error}. {cure}") from None
        found = float(f"{size:.2g}")
        if found < DEFAULT_SCALE or not math.isclose(size, self.scale or size, rel_tol=SCALE_TOLERANCE):
            wanted = f"{self.scale:g}" if self.scale else f"{DEFAULT_SCALE} or more"
            raise SettingsError(f"{self.database} holds data of scale {found:g}, not {wanted}. {cure}")
        return float(self.scale or found)

    def run(self, job: "Job") -> None:
        from metax_bench.suites.tpc.warehouse import QueryError, warehouse

        with warehouse(job.tick) as duck:
            try:
                duck.load(self.name, self.extension)
                duck.rows(f"SET threads = {self._workload.threads}")
                if not (self.database and self.database.exists()):
                    duck.generate(self.generator, self._workload.scale, self.database)
                if self.database:
                    duck.open(self.database)
            except QueryError as error:
                job.stop(Flag.of("no_data", cause=str(error)))
            self._query(job, duck)

    def _query(self, job: "Job", duck: "Warehouse") -> None:
        from metax_bench.suites.tpc.warehouse import QueryError

        verdicts: dict[tuple[str, str], str | None] = {}  # a result that was seen before is not compared again
        for operation in owed_operations(job):
            item = str(operation.item)
            try:
                rows, elapsed_ms = duck.timed(self._workload.queries[item])
            except QueryError as error:
                operation.error, operation.error_kind = str(error), "query"
            else:
                digest = sha256(msgspec.json.encode(rows))
                operation.ok, operation.total_ms = True, round(elapsed_ms, 3)
                operation.detail = {"rows": len(rows), "result_sha256": digest}
                if (answer := self._workload.answers.get(item)) is not None:
                    if (item, digest) not in verdicts:
                        verdicts[item, digest] = difference(rows, answer)
                    operation.detail |= {"correct": not verdicts[item, digest], "difference": verdicts[item, digest]}
            job.write_operation(operation)


@dataclasses.dataclass(kw_only=True)
class Tpch(Tpc):
    """The 22 queries of TPC-H on DuckDB, timed and checked. Not an audited TPC result."""

    name = "tpch"
    generator = "dbgen"
    sized_table = "lineitem", 6_000_000


@dataclasses.dataclass(kw_only=True)
class Tpcds(Tpc):
    """The 99 queries of TPC-DS on DuckDB, timed and checked. Not an audited TPC result."""

    name = "tpcds"
    generator = "dsdgen"
    sized_table = "store_sales", 2_880_000
    sample_settings = (*Tpc.sample_settings, "data")

    data: Path | None = option(None, "DuckDB 1.5.5's source, archive or folder, for its answers. Default: downloaded.")

    def _other_answers(self, scale: float) -> dict[int, str]:
        from metax_bench.suites.tpc.published import published_answers
        from metax_bench.suites.tpc.warehouse import VERSION

        return published_answers(scale, VERSION, self.data)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale and self.scale > 1 and self.scale % 1:  # dsdgen would drop the fraction without a word
            raise SettingsError(f"--scale is {self.scale:g}. Above 1, TPC-DS has only whole scale factors.")
