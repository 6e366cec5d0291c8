"""YCSB's core workloads, run by YCSB itself."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from metax_bench.config.files import read_text
from metax_bench.config.options import option
from metax_bench.databases.address import Address
from metax_bench.databases.repeats import SAMPLE_SETTINGS, Repeat, Repeats
from metax_bench.databases.results import PERCENTILES
from metax_bench.databases.stores import SILENCE_S, Postgres, Store
from metax_bench.errors import SettingsError
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.java import JavaProgram, as_properties, complaint, from_jar, properties
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.ycsb import output
from metax_bench.suites.ycsb.keys import Redis
from metax_bench.suites.ycsb.workloads import RATES, WORKLOADS

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup

TABLE, FIELDS = "usertable", 10
BINDINGS = {"redis": ("redis", "site.ycsb.db.RedisClient"), "postgresql": ("jdbc", "site.ycsb.db.JdbcDBClient")}
LARGEST_COUNT = 2**31 - 1  # Java's int
# For workload E, YCSB draws keys from among all that so many operations might insert, until it finds one that exists.
# With the largest count, it would spend its time drawing.
MOST_SCANS_A_SECOND = 50_000


@dataclasses.dataclass(kw_only=True)
class Ycsb(Repeats, Suite):
    """YCSB's workloads A to F on Redis, Valkey or PostgreSQL. It writes to the database."""

    name = evaluator = "ycsb"
    example = "--database redis://127.0.0.1:6379 --harness DIR --workload a"
    needs_target = False
    sample_settings = (*SAMPLE_SETTINGS, "workloads")
    kinds = "redis", "postgresql"
    read = staticmethod(output.read)
    harness_variable = "METAX_YCSB"
    how_to_get = (
        "Unpack ycsb-0.17.0.tar.gz from https://github.com/brianfrankcooper/YCSB/releases/tag/0.17.0. For PostgreSQL, "
        "put the driver's jar from https://jdbc.postgresql.org into its lib folder. It needs Java 8 or later."
    )

    harness: Path | None = option(None, "YCSB's unpacked folder. Default: METAX_YCSB.")
    workloads: tuple[Literal["a", "b", "c", "d", "e", "f"], ...] = option(
        ("a",), "A core workload; repeat it for several.", flag="--workload"
    )
    records: int = option(100_000, "Records of 1 kB that are loaded before each repeat.", least=1)
    threads: int = option(4, "Clients at once, each with its own connection.", least=1)
    duration: int = option(60, "A repeat's seconds, which include Java's warming up.", least=1)
    operations: int | None = option(None, "End a repeat after so many operations, if it has time left.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.workloads = tuple(sorted(set(self.workloads or ["a"])))
        for name, count in (("records", self.records), ("operations", self.operations)):
            if count and not self.threads <= count <= LARGEST_COUNT:
                raise SettingsError(f"--{name} is {count}. Give from {self.threads} (--threads) to {LARGEST_COUNT}.")

    @classmethod
    def find_program(cls, folder: Path, kind: str | None) -> tuple[JavaProgram, str]:
        """The whole release keeps each binding's jars apart. One binding's own archive has them all in lib."""
        if not (cores := sorted(folder.glob("lib/core-*.jar"))):
            raise SettingsError(f"{folder} is not YCSB's folder: it has no lib/core-*.jar. {cls.how_to_get}")
        jars = [cores[0], *sorted({*folder.glob("lib/*.jar")} - {*cores})]
        if kind:
            binding = BINDINGS[kind][0]
            jars += sorted(folder.glob(f"{binding}-binding/lib/*.jar"))
            for needed in (f"{binding}-binding-*.jar", *(["postgresql*.jar"] if kind == "postgresql" else [])):
                if not any(jar.match(needed) for jar in jars):
                    raise SettingsError(f"{folder} has no {needed}, which YCSB needs for {kind}. {cls.how_to_get}")
        version = properties(from_jar(cores[0], "project.properties").decode()).get("version")
        return JavaProgram.find("YCSB", folder, jars, "site.ycsb.Client"), f"YCSB {version}"

    def open_store(self, address: Address) -> Store:
        store = Redis(address, self.records) if address.kind == "redis" else Postgres(address, [TABLE])
        if store.address.password and sys.platform == "win32":
            raise SettingsError("On Windows, YCSB takes a password only in a file or its command line. Run it in WSL.")
        return store

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        program, title = self.program
        for workload in self.workloads:
            said = properties(read_text(file := program.folder / f"workloads/workload{workload}"))
            if {name: value for name, value in said.items() if name not in ("recordcount", "operationcount")} != (
                WORKLOADS[workload].properties()
            ):
                raise SettingsError(f"{file} has been edited, so it is not workload {workload}. Put YCSB's own back.")
        operations = dict.fromkeys(name for each in self.workloads for name in WORKLOADS[each].operations())
        names = self.measurement_names(RATES, operations)
        return Work(blocks=self.blocks(models, self.workloads), measurements=names, scaffold={"harness": title})

    def measure(self, repeat: Repeat) -> None:
        store, workload = self.store, str(repeat.operation.item)
        assert isinstance(store, Redis | Postgres)
        if isinstance(store, Postgres):
            fields = ", ".join(f"field{n} text" for n in range(FIELDS))
            store.rows(f"CREATE TABLE {TABLE} (ycsb_key varchar(255) PRIMARY KEY, {fields})")
        store.mark(repeat.mark)
        self._step(repeat, "load", "-load", {"operationcount": 0, "db.batchsize": 500, "jdbc.batchupdateapi": "true"})
        if (count := self._count(store)) != self.records:
            said = complaint(repeat.output)
            raise AttemptError("load", f"{count:,} of {self.records:,} records are there. YCSB said: {said}")
        if isinstance(store, Postgres):
            store.analyse()
        most = min(self.duration * MOST_SCANS_A_SECOND, LARGEST_COUNT) if workload == "e" else LARGEST_COUNT
        timed = {
            "operationcount": self.operations or most,
            "maxexecutiontime": self.duration,
            "hdrhistogram.percentiles": ",".join(map(str, PERCENTILES)),
            "exportfile": repeat.space.folder / "results.txt",
        }
        self._step(repeat, "run", "-t", timed, self.duration)
        repeat.collect("results.txt", "results.txt")
        self.read(repeat.file, repeat.job.plan.settings)  # a failure that YCSB saw is the better cause
        if (count := self._count(store)) < self.records:  # a scan that finds nothing succeeds, and quickly
            raise AttemptError("load", f"Only {count:,} of {self.records:,} records were left after the repeat.")

    @staticmethod
    def _count(store: Redis | Postgres) -> int:
        return store.count(TABLE) if isinstance(store, Postgres) else store.count()

    def _step(self, repeat: Repeat, name: str, flag: str, own: dict[str, Any], timed_s: int | None = None) -> None:
        """The properties go through a pipe, since YCSB prints its command line, and a file could be left behind."""
        common = {"recordcount": self.records, "threadcount": self.threads, "db": BINDINGS[self.address.kind][1]}
        content, file = as_properties({**self._connection(), **common, **own}), Path("/dev/stdin")
        if sys.platform == "win32":
            (file := repeat.space.folder / "properties").write_bytes(content)
        arguments = flag, "-P", f"workloads/workload{repeat.operation.item}", "-P", file
        repeat.step(name, *arguments, timed_s=timed_s, stdin=content)

    def _connection(self) -> dict[str, object]:
        at = self.store.address
        if isinstance(self.store, Postgres):
            url = self.store.jdbc_url()
            return {"db.driver": "org.postgresql.Driver", "db.url": url, "db.user": at.user, "db.passwd": at.password}
        password = {"redis.password": at.password} if at.password else {}
        return {"redis.host": at.host, "redis.port": at.port, "redis.timeout": SILENCE_S * 1000, **password}
