"""A run of repeats. Each loads the data afresh, so that none inherits another's rows, and any can be made again."""

import contextlib
import dataclasses
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from metax_bench.client.result import SURELY_SECRET
from metax_bench.config.options import Options, option
from metax_bench.config.settings import variable
from metax_bench.databases.address import PASSWORD_VARIABLE, URL_VARIABLE, Address, read_address
from metax_bench.databases.results import PERCENTILES, Files, Result
from metax_bench.databases.stores import DatabaseError, Store, check_installed
from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Block, Plan
from metax_bench.evidence.record import Operation
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.java import JavaProgram, complaint
from metax_bench.harness.kept import kept
from metax_bench.harness.running import Workspace, attempt, workspace
from metax_bench.load.job import owed_operations
from metax_bench.text import one_line

if TYPE_CHECKING:
    from metax_bench.load.job import Job

SAMPLE_SETTINGS = "runs", "database", "harness", "replace", "java", "durability"
OVERTIME_S = 180  # what a harness gets, beyond its timed work, to start and to write its results
MOST_NAMED = 3


@dataclasses.dataclass
class Repeat:
    """One repeat while it is made."""

    job: "Job"
    space: Workspace
    operation: Operation
    program: JavaProgram
    output: str = ""  # of the latest step

    @property
    def mark(self) -> str:
        return _mark(self.job.plan)

    def file(self, name: str) -> str | None:
        return kept(self.job.folder, self.operation, name)

    def step(self, name: str, *arguments: str | Path, timed_s: int | None = None, **given: Any) -> None:
        """Run the harness, and keep what it printed as NAME.log. `given` goes to `Workspace.run`."""
        if timed_s:
            self.job.against_the_clock(self.operation.model, str(self.operation.group), timed_s)
        command, limit_s = self.program.command(self.space.folder, *arguments), timed_s and timed_s + OVERTIME_S
        ended = self.job.wait(self.space.run(command, cwd=self.program.folder, timeout_s=limit_s, **given))
        self.output = ended.output
        self.space.keep(self.operation, f"{name}.log", ended.output)
        if ended.code != 0:
            raise AttemptError("timeout" if ended.code is None else "harness")
        if timed_s:
            self.operation.total_ms = round(ended.seconds * 1e3, 3)

    def collect(self, name: str, pattern: str) -> None:
        """Keep a file of figures that the harness wrote, and take it out of the next repeat's way."""
        for path in self.space.folder.glob(pattern):
            self.space.keep(self.operation, name, path.read_bytes(), verbatim=True)
            path.unlink()


@dataclasses.dataclass(kw_only=True)
class Repeats(Options, ABC):
    """The settings and steps that a suite takes from here."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]]  # of database
    harness_variable: ClassVar[str]
    how_to_get: ClassVar[str]
    closed_settings: ClassVar[tuple[str, ...]] = ("replace",)

    database: str = option("", f"Its URL. Default: {URL_VARIABLE}. Put a password in {PASSWORD_VARIABLE}.", secret=True)
    replace: bool = option(False, "Delete tables or keys that bear the harness's names, if the database holds any.")
    harness: Path | None = option(None, "The harness's folder.")
    runs: int = option(6, "Repeats, each on freshly loaded data. An interval needs 6.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._marks: set[str] = set()  # of the run under way and, in a study that is resumed, of its fellows

    def resuming(self, plan: Plan) -> None:
        self._marks.add(_mark(plan))
        with contextlib.suppress(SettingsError):  # the variable has the user and the folder, which the plan lacks
            if self.database == str(read_address("", self.kinds)):
                self.database = ""

    @abstractmethod
    def open_store(self, address: Address) -> Store: ...

    @classmethod
    @abstractmethod
    def find_program(cls, folder: Path, kind: str | None) -> tuple[JavaProgram, str]:
        """The harness in a folder, and its name with its version. It must serve this kind of database, if one is named."""

    @abstractmethod
    def measure(self, repeat: Repeat) -> None:
        """Load the empty store under the repeat's mark, run the timed work and keep its files."""

    @staticmethod
    @abstractmethod
    def read(files: Files, settings: Mapping[str, Any]) -> Result:
        """The function that its evaluator uses too."""

    @classmethod
    def _harness_folder(cls, given: Path | None = None) -> Path:
        if not (named := given or variable(cls.harness_variable)):
            raise SettingsError(
                f"{cls.name} needs its harness: give its folder as --harness, or set {cls.harness_variable}. "
                + cls.how_to_get
            )
        return Path(named).expanduser().resolve()

    @classmethod
    def requirements(cls) -> Mapping[str, Callable[[], str]]:
        return {cls.name: cls.check_machine}

    @classmethod
    def check_machine(cls) -> str:
        program, title = cls.find_program(cls._harness_folder(), None)
        check_installed("psycopg", "redis", "setproctitle")
        return f"{title} runs on Java {program.java_version}."

    @cached_property
    def address(self) -> Address:
        _hide_passwords_from_process_list()
        return read_address(self.database, self.kinds)

    @cached_property
    def program(self) -> tuple[JavaProgram, str]:
        kind = self.address.kind
        return self.find_program(self._harness_folder(self.harness), kind)

    @cached_property
    def store(self) -> Store:
        return self.open_store(self.address)

    @cached_property
    def _described(self) -> tuple[str, str]:
        return self.store.describe()

    def settings(self) -> dict[str, Any]:
        """`replace` is left out, so that no plan can say it for the user who resumes."""
        program, _ = self.program
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.name != "replace"}
        found = {"harness": program.folder.name, "java": program.java_version, "durability": self._described[1]}
        return {**own, "database": str(self.address), **found}

    def blocks(self, models: list[str], items: Sequence[str]) -> list[Block]:
        """The items take turns, so that a machine's slow spell does not fall on one of them."""
        _ = self.program  # a missing harness is named before the database is asked anything
        if models not in ([], [system := self._described[0]]):
            raise SettingsError(
                f"{self.address} is {system}, not {', '.join(models)}. Name that, or leave out --model."
            )
        with self._guarded():
            pass
        return [
            Block(model=system, kind="operation", group=f"{item} {n + 1}", count=1, items=[item])
            for n in range(self.runs)
            for item in items
        ]

    def measurement_names(self, rates: Iterable[str], operations: Iterable[str]) -> list[str]:
        spreads = [f"{rate}.{part}" for rate in rates for part in ("p50", "min", "max")]
        latencies = [f"{operation}_ms.p{percentile}" for operation in operations for percentile in PERCENTILES]
        return [f"{self.name}.{name}" for name in (*spreads, "success_rate", *latencies)]

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        with self.store.lock() as alone:
            if not alone:
                raise SettingsError(f"Another run is using {self.address}. Wait for its end, or name another database.")
            self._check_names()
            self.store.check_harmless()
            yield

    def _check_names(self) -> None:
        if not self.replace and (held := self.store.held()) and not any(map(self.store.is_marked, self._marks)):
            more = f" and {len(held) - MOST_NAMED:,} more" if len(held) > MOST_NAMED else ""
            raise SettingsError(
                f"{self.address} already holds {', '.join(held[:MOST_NAMED])}{more}, under names that {self.name} "
                "uses. Nothing was changed. If a run that was cut short left them, --resume it. Otherwise name "
                "another database or, if they may be deleted, give --replace."
            )

    def run(self, job: "Job") -> None:
        self._marks.add(_mark(job.plan))
        places = {"<harness>": self.program[0].folder, "<java>": self.program[0].java.resolve().parents[1]}
        if self.address.kind == "sqlite":
            places["<folder>"] = Path(self.address.name).parent
        # Guarded again, since a notebook or an assistant may have planned long ago.
        with self._guarded(), workspace(job, _secrets(self.store.address), places) as space, self._left_empty():
            for operation in owed_operations(job):
                with attempt(job, operation):
                    self._repeat(Repeat(job, space, operation, self.program[0]))

    def _repeat(self, repeat: Repeat) -> None:
        operation = repeat.operation
        try:
            self.store.clear()
            self.measure(repeat)
            self.read(repeat.file, repeat.job.plan.settings)
            operation.ok = True
        except DatabaseError as error:
            repeat.space.fail(operation, "database", error.cause)
        except AttemptError as error:
            repeat.space.fail(operation, error.kind, str(error) or complaint(repeat.output))
        if not operation.ok:
            repeat.job.stop(Flag("repeat_failed"))

    @contextlib.contextmanager
    def _left_empty(self) -> Iterator[None]:
        try:
            yield
        finally:
            try:
                self.store.leave()
            except DatabaseError as error:
                print(one_line(f"The benchmark's data may still be in {self.address}: {error.cause}."), file=sys.stderr)


def _mark(plan: Plan) -> str:
    """It goes into SQL, and anyone may have written a plan."""
    return "metax-bench run " + re.sub(r"[^0-9a-z]", "", plan.run_id)


def _secrets(address: Address) -> list[str]:
    """A harness prints a login only within a URL. To blank out a short password everywhere would give it away."""
    login = {"user": address.user, "password": address.password}
    in_url = [f"{name}={quote(value, safe='')}" for name, value in login.items() if value]
    return [*in_url, *([address.password] if len(address.password) >= SURELY_SECRET else [])]


def _hide_passwords_from_process_list() -> None:
    shown = [re.sub(r"(?s)(://[^:]*:).*@", r"\1***@", argument) for argument in sys.orig_argv]
    if shown != sys.orig_argv:
        check_installed("setproctitle")
        from setproctitle import setproctitle

        setproctitle(" ".join(shown).encode(errors="replace").decode())
