"""What `up` commands have brought up, written down before they run and struck out once `down` has succeeded."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from platformdirs import user_state_path

from metax_bench.client.targets import redact
from metax_bench.errors import MetaXError
from metax_bench.evidence.encoding import pretty_json, read_json, timestamp
from metax_bench.launch.commands import MARKER, arguments_for
from metax_bench.launch.log import tell
from metax_bench.launch.secrets import resolved, secrets_of
from metax_bench.processes import Child
from metax_bench.text import number, one_line

DOWN_TIMEOUT_S = 1800
# With other values of these, `down` would look in another cluster or account, find nothing, and succeed.
CONTEXT = (
    *("KUBECONFIG", "HELM_KUBECONTEXT", "HELM_NAMESPACE", "TF_WORKSPACE", "TF_DATA_DIR", "DOCKER_HOST"),
    *("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "ALIBABA_CLOUD_PROFILE", "CLOUDSDK_CORE_PROJECT"),
)


def ledger_dir() -> Path:
    """Never from `.env`: a project that someone else wrote could then choose the commands that `down` runs."""
    return Path(os.environ.get("METAX_LEDGER_DIR") or user_state_path("metax-bench") / "ledger").absolute()


class Entry(msgspec.Struct, kw_only=True):
    id: str
    down: str
    shown: str  # `down` without its secrets
    folder: str
    env: dict[str, str]  # as the file has it, so a secret that it names is not here
    since: float
    until: float
    price_per_hour: float = 0
    currency: str = ""
    leaving: bool = False  # its run is over, and `down` is next

    @property
    def file(self) -> Path:
        return ledger_dir() / f"{self.id}.json"

    def write(self) -> None:
        draft = self.file.with_suffix(".part")
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(pretty_json(self))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.file)

    @contextlib.contextmanager
    def held(self, patience_s: float = 0) -> Iterator[None]:
        """Be the one who answers for it. Raises Timeout while another process does."""
        ledger_dir().mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(lock := self.file.with_suffix(".lock"), timeout=patience_s):
            yield
        if not self.file.exists():
            with contextlib.suppress(OSError):
                lock.unlink()

    @property
    def in_use(self) -> bool:
        with contextlib.suppress(Timeout), self.held():
            return False
        return True

    def __str__(self) -> str:
        cost = self.price_per_hour * (time.time() - self.since) / 3600
        so_far = f", about {number(cost)} {self.currency} so far" if cost else ""
        overdue = ", past its `max_hours`" if time.time() > self.until else ""
        return one_line(f"{self.id}, up since {timestamp(self.since)[:16]}Z{overdue}{so_far}: `{self.shown}`")

    def take_down(self, environment: Mapping[str, str]) -> tuple[bool, bytes]:
        """Run `down`, and strike the entry out if it succeeds. Gives also what it printed."""
        with tempfile.TemporaryFile() as said:
            try:
                with Child(
                    arguments_for(self.down), cwd=self.folder, env=environment, stdout=said, stderr=said
                ) as child:
                    done = child.wait(DOWN_TIMEOUT_S) == 0
            except subprocess.TimeoutExpired:
                return False, f"`down` did not end within {DOWN_TIMEOUT_S} s.".encode()
            except OSError as error:
                return False, f"Cannot run `down` in {self.folder}: {error.strerror}.".encode(errors="replace")
            if done:
                self.file.unlink(missing_ok=True)
            said.seek(0)
            return done, said.read()

    def remove(self) -> str | None:
        """Take down a leftover. Says why that failed, if it did."""
        with self.held(patience_s=-1):
            if not self.file.exists():
                return None
            inherited = {name: value for name, value in os.environ.items() if name not in CONTEXT}
            try:
                done, said = self.take_down({**inherited, **resolved(self.env), MARKER: self.id})
            except MetaXError as error:
                return f"{self.id}: {error}"
        if done:
            return None
        words = redact(said.decode(errors="replace"), secrets_of([self.down], self.env, ())).strip()[-2000:]
        return f"`down` failed for {self.id}. If it is gone, use: metax-bench down {self.id} --forget\n{words}"

    def forget(self) -> None:
        with self.held(patience_s=-1):
            self.file.unlink(missing_ok=True)


def wait_for_downs(folder: Path) -> None:
    """The `down` of a run that was just killed could remove what the next `up` brings up under the same name."""
    for entry in entries()[0]:
        if entry.leaving and entry.folder == str(folder) and entry.in_use:
            tell(f"Waiting for the `down` of an earlier run: {entry}")
            with entry.held(patience_s=-1):
                pass


def entries() -> tuple[list[Entry], list[str]]:
    """The ledger, oldest first, and what is wrong with any file that cannot be read."""
    found, problems = [], []
    for file in ledger_dir().glob("*.json"):
        try:
            found.append(msgspec.structs.replace(read_json(file, Entry), id=file.stem))
        except MetaXError as error:
            problems += [str(error)] if file.exists() else []
    return sorted(found, key=lambda entry: entry.since), problems
