"""TPC-C's transactions, run by BenchBase."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from metax_bench.config.options import option
from metax_bench.databases.address import Address
from metax_bench.databases.repeats import SAMPLE_SETTINGS, Repeat, Repeats
from metax_bench.databases.stores import Postgres, Sqlite, Store
from metax_bench.errors import SettingsError
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.java import JavaProgram, from_jar, properties
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.tpcc import output

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup

ITEMS = 100_000
ROWS_A_WAREHOUSE = {  # at least: an order has from 5 to 15 lines
    "warehouse": 1,
    "district": 10,
    "customer": 30_000,
    "history": 30_000,
    "oorder": 30_000,
    "new_order": 9_000,
    "order_line": 290_000,
    "stock": ITEMS,
}
TABLES = (*ROWS_A_WAREHOUSE, "item")
DRIVERS = {  # BenchBase's profile, and the driver's class and jar
    "postgresql": ("postgres", "org.postgresql.Driver", "postgresql-*.jar"),
    "sqlite": ("sqlite", "org.sqlite.JDBC", "sqlite-jdbc-*.jar"),
}
CREATE, LOAD = "--create=true", "--load=true"
UNSAFE = "journal_mode=OFF&synchronous=OFF&locking_mode=EXCLUSIVE"
RETRIES = 1_000_000  # after its usual 3, BenchBase gives a conflict up, and still counts it as throughput


@dataclasses.dataclass(kw_only=True)
class Tpcc(Repeats, Suite):
    """TPC-C on PostgreSQL or SQLite, by BenchBase. It writes to the database. Not an audited TPC result."""

    name = evaluator = "tpcc"
    example = "--database sqlite:///tpcc.db --harness DIR"
    needs_target = False
    sample_settings = SAMPLE_SETTINGS
    kinds = "postgresql", "sqlite"
    read = staticmethod(output.read)
    harness_variable = "METAX_BENCHBASE"
    how_to_get = (
        "With Java 23, clone https://github.com/cmu-db/benchbase, run ./mvnw package -DskipTests -P postgres "
        "(or -P sqlite) in it, and unpack target/benchbase-postgres.tgz (or benchbase-sqlite.tgz)."
    )

    harness: Path | None = option(None, "BenchBase's unpacked folder. Default: METAX_BENCHBASE.")
    warehouses: int = option(1, "The scale. Each is about 100 MB, and is loaded before each repeat.", least=1)
    terminals: int | None = option(None, "Clients at once. Default: one a warehouse; SQLite takes only one.", least=1)
    duration: int = option(30, "A repeat's measured seconds.", least=1)
    warmup: int = option(10, "Seconds before those, which are not measured.", least=0)

    @classmethod
    def find_program(cls, folder: Path, kind: str | None) -> tuple[JavaProgram, str]:
        for needed in ("benchbase.jar", "config/plugin.xml", *([f"lib/{DRIVERS[kind][2]}"] if kind else [])):
            if not any(folder.glob(needed)):
                built = f"BenchBase as built for {kind}" if kind else "BenchBase"
                raise SettingsError(f"{folder} is not {built}: it has no {needed}. {cls.how_to_get}")
        jars = [folder / "benchbase.jar", *sorted(folder.glob("lib/*.jar"))]
        commit = properties(from_jar(jars[0], "git.properties", missing_ok=True).decode()).get("git.commit.id.full", "")
        program = JavaProgram.find("BenchBase", folder, jars, "com.oltpbenchmark.DBWorkload")
        return program, f"BenchBase {commit[:10]}".strip()

    def open_store(self, address: Address) -> Store:
        if address.kind == "postgresql":
            if alike := (store := Postgres(address, TABLES)).in_other_case():
                raise SettingsError(
                    f'{address} has the table "{alike[0]}", which BenchBase would take for its own {alike[0].lower()}. '
                    "Nothing was changed. Name another database."
                )
            return store
        driver = next(jar for jar in self.program[0].jars if jar.match(DRIVERS["sqlite"][2]))
        return Sqlite(address, TABLES, ".".join(driver.stem.rpartition("-")[2].split(".")[:3]))

    @property
    def _terminals(self) -> int:
        if self.address.kind != "sqlite":
            return self.terminals or self.warehouses
        if self.terminals not in (None, 1):
            raise SettingsError("SQLite has one writer, and BenchBase does not wait for it. Leave out --terminals.")
        return 1

    def settings(self) -> dict[str, Any]:
        terminals = self._terminals
        return {**super().settings(), "terminals": terminals}

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        names = self.measurement_names(output.RATES, output.TRANSACTIONS)
        return Work(blocks=self.blocks(models, ["repeat"]), measurements=names, scaffold={"harness": self.program[1]})

    def measure(self, repeat: Repeat) -> None:
        store, folder = self.store, repeat.space.folder
        assert isinstance(store, Postgres | Sqlite)
        (folder / "tpcc.xml").write_bytes(self._configuration())
        if isinstance(store, Postgres):
            self._step(repeat, "create", store.jdbc_url(with_login=True), CREATE)
            store.mark(repeat.mark)
            self._step(repeat, "load", store.jdbc_url(with_login=True), LOAD)
        else:
            # BenchBase would wait for the disk after each row, for many minutes. So it fills a scratch file, unsafely.
            if not (loaded := folder / "loaded.db").exists():
                self._step(repeat, "load", f"jdbc:sqlite:{loaded.as_uri()}?{UNSAFE}", CREATE, LOAD)
            store.copy_from(loaded, repeat.mark)
        least = {"item": ITEMS} | {table: rows * self.warehouses for table, rows in ROWS_A_WAREHOUSE.items()}
        if any(store.count(table) < rows for table, rows in least.items()):  # its loader only logs an error
            raise AttemptError("load")
        if isinstance(store, Postgres):
            store.analyse()
        url = store.jdbc_url(with_login=True) if isinstance(store, Postgres) else store.jdbc_url()
        timed = "--execute=true", "-d", folder, "-jh", folder / "histograms.json"
        self._step(repeat, "run", url, *timed, timed_s=self.warmup + self.duration)
        # Not params.json or metrics.json, which tell of the server's paths and of other tables.
        repeat.collect("summary.json", "*.summary.json")
        repeat.collect("histograms.json", "histograms.json")
        repeat.collect("raw.csv.gz", "*.raw.csv")

    @staticmethod
    def _step(repeat: Repeat, name: str, url: str, *flags: str | Path, timed_s: int | None = None) -> None:
        """The password goes in a variable, and inside the URL: unencoded, BenchBase would expand any ${…} in it."""
        arguments = "-b", "tpcc", "-c", repeat.space.folder / "tpcc.xml", *flags
        repeat.step(name, *arguments, timed_s=timed_s, variables={"TPCC_URL": url})

    def _configuration(self) -> bytes:
        profile, driver, _ = DRIVERS[self.address.kind]
        weights = ",".join(str(share) for _, share in output.TRANSACTIONS.values())
        work = {"time": self.duration, "warmup": self.warmup, "rate": "unlimited", "weights": weights}
        root = ElementTree.Element("parameters")

        def add(parent: ElementTree.Element, **values: object) -> None:
            for name, value in values.items():
                ElementTree.SubElement(parent, name).text = str(value)

        add(root, type=profile.upper(), driver=driver, isolation="TRANSACTION_SERIALIZABLE", retries=RETRIES)
        add(root, url="${env:TPCC_URL}", scalefactor=self.warehouses, terminals=self._terminals)
        if profile == "sqlite":
            add(root, loaderThreads=1)
        add(ElementTree.SubElement(ElementTree.SubElement(root, "works"), "work"), **work)
        types = ElementTree.SubElement(root, "transactiontypes")
        for name, _ in output.TRANSACTIONS.values():
            add(ElementTree.SubElement(types, "transactiontype"), name=name)
        return bytes(ElementTree.tostring(root))
