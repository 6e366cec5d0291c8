"""What an adapter says of its CLI: how to start it with everything off, and how to read what it prints."""

import contextlib
import dataclasses
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from metax_bench.client.wire.engine import engine
from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError
from metax_bench.suites.clis.process import run_process, scratch_folder
from metax_bench.suites.clis.trial import PACKAGES
from metax_bench.text import one_line

T = TypeVar("T")

START_TIMEOUT_S = 120


@dataclasses.dataclass(kw_only=True)
class Launch:
    """One start of a CLI. Without a recorder's `url`, it goes to its vendor."""

    folder: Path
    model: str
    effort: str | None
    max_tokens: int
    url: str | None = None
    key: str = ""


@dataclasses.dataclass
class Printed:
    """`usage` is in any dialect that client/usage.py reads."""

    answer: str | None = None
    error: str | None = None
    usage: dict[str, Any] | None = None


@dataclasses.dataclass
class SignIn:
    variables: dict[str, str]
    secrets: list[str]


def json_lines(text: bytes, shape: type[T]) -> Iterator[T]:
    """The lines that have this shape. A CLI prints others too."""
    for line in text.splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            yield msgspec.json.decode(line, type=shape)


class Cli(ABC):
    name: ClassVar[str]
    path: ClassVar[str]  # of the API that it speaks
    token_variables: ClassVar[tuple[str, ...]] = ()  # where a sign-in may be

    def __init__(self) -> None:
        self.cure = f"Install it with: {PACKAGES[self.name].install}"
        if not (found := shutil.which(self.name)):
            raise SettingsError(f"The CLI {self.name} is not on the PATH. {self.cure}")
        self.program = str(Path(found).absolute())

    def variables(self, shared: Path) -> dict[str, str]:
        """What every start of it gets. `shared` lasts for the whole run."""
        return {}

    @abstractmethod
    def command(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        """The arguments and variables of a trial. The prompt comes on standard input."""

    @abstractmethod
    def read(self, launch: Launch, stdout: bytes) -> Printed: ...

    @contextlib.contextmanager
    def sign_in(self, folder: Path) -> Iterator[SignIn]:
        """The user's sign-in with the vendor, and nothing else of theirs."""
        if not (name := next(filter(variable, self.token_variables), None)):
            raise SettingsError(f"--sign-in found no token for {self.name}. Set {self.token_variables[0]}.")
        yield SignIn({name: variable(name)}, [variable(name)])

    def version(self, shared: Path) -> str:
        """Asking also makes a CLI unpack itself, which no trial should be charged for."""
        with scratch_folder() as folder:
            asked = run_process([self.program, "--version"], self.variables(shared), folder, "", START_TIMEOUT_S)
            ended = engine().run(asked)
        if ended.code != 0 or not (found := re.search(rb"\d+(\.\d+)+(-[\w.]*\w)?", ended.stdout)):
            cause = one_line(ended.stderr.decode(errors="replace"))[-300:] or "it printed no version"
            raise SettingsError(f"{self.name} --version failed in a fresh home: {cause}. {self.cure}")
        return found[0].decode()
