"""The runs under some folders, as they are at this moment. A stranger may have written any of them."""

import dataclasses
import itertools
import os
import stat
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from metax_bench.errors import EvidenceError, MetaXError, SettingsError
from metax_bench.evidence.edits import edited_files
from metax_bench.evidence.encoding import file_sha256
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.text import one_line
from metax_bench.verify import verify
from metax_bench.verify.results import Verification

DEEPEST = 4  # levels of folders that are searched for runs
ANALYSING = threading.RLock()  # matplotlib's style is global, and one analysis at a time bounds the memory

Mark = tuple[object, ...]


def mark(path: Path) -> Mark:
    """What changes whenever a file does, even if its size and date are put back. Empty if there is no such file."""
    try:
        found = path.lstat()
        # Windows does not report the time of the last change, which no program can set.
        hashed = os.name == "nt" and stat.S_ISREG(found.st_mode) and file_sha256(path)
    except OSError:
        return ()
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns, hashed


@dataclasses.dataclass(eq=False)
class ListedRun:
    """A folder with one version of its plan and summary. `damage` says why they cannot be read."""

    name: str
    folder: RunFolder
    plan: Plan | None = None
    summary: Summary | None = None
    damage: str | None = None
    _verified: tuple[Mark, Verification] | None = None
    _edited: tuple[Mark, bool] | None = None

    @classmethod
    def read(cls, name: str, folder: RunFolder) -> "ListedRun":
        run = cls(name, folder)
        try:
            folder.check_regular()
            run.plan = folder.plan
            run.summary = folder.summary if folder.sealed or folder.summary_file.exists() else None
        except (EvidenceError, OSError, RecursionError) as error:
            run.damage = run.explain(error)
        return run

    @property
    def started(self) -> str:
        return self.plan.created if self.plan else ""

    @property
    def simulated(self) -> bool:
        planned = self.plan and self.plan.target.attribution
        return "simulated" in (planned, self.summary and self.summary.attribution)

    def explain(self, error: Exception) -> str:
        """An error's message without the folder's path, since it may be published."""
        return self.folder.without_path(str(error))

    def marks(self) -> Mark:
        return tuple((name, mark(path)) for name, path in self.folder.files().items())

    def edited(self) -> bool:
        """Whether its files differ from its seal, which is known far sooner than the outcome of `verify`."""
        try:
            marks = self.marks()
            if not self._edited or self._edited[0] != marks:
                self._edited = marks, bool(self.folder.irregular_files() or edited_files(self.folder))
        except (MetaXError, OSError, RecursionError):
            return True
        return self._edited[1]

    def verification(self) -> Verification:
        """The outcome of `verify`, which is taken again whenever any file has changed."""
        with ANALYSING:
            marks = self.marks()
            if not self._verified or self._verified[0] != marks:
                found = verify(self.folder.path)
                if self.marks() != marks:
                    raise EvidenceError("The folder changed while it was being checked. Look again when it is still.")
                self._verified = marks, found
            return self._verified[1]

    def state(self, wait: bool = False) -> str:
        """A verdict of `verify`, or "damaged". Unless told to wait for the verdict, it may be "unchecked"."""
        if self.damage:
            return "damaged"
        if not (wait or self._verified):
            return "unchecked" if self.folder.sealed else "unsealed"
        try:
            if self._verified and self._verified[0] == self.marks():
                return self._verified[1].verdict
            if self.folder.irregular_files():
                return "damaged"
            return self.verification().verdict if wait else "unchecked"
        except MetaXError:
            return "unchecked"
        except (OSError, RecursionError):
            return "damaged"


def _run_folders(path: Path, depth: int = 0) -> Iterator[Path]:
    """No link is followed, and nothing hidden is searched."""
    try:
        entries = {entry.name: entry for entry in os.scandir(path)}
    except OSError:
        return
    if entries.keys() & {"plan.json", "seal.json"}:
        yield path
    elif depth < DEEPEST:
        for name, entry in sorted(entries.items()):
            if entry.is_dir(follow_symlinks=False) and not name.startswith("."):
                junction = os.name == "nt" and (path / name).resolve() != path / name
                yield from () if junction else _run_folders(path / name, depth + 1)


class RunIndex:
    """Each of `folders` is a run, or holds runs."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [folder.resolve() for folder in folders]
        self._paths: dict[str, Path] = {}
        self._known: dict[tuple[str, Path], tuple[Mark, ListedRun]] = {}

    def _search(self) -> dict[str, Path]:
        paths: dict[str, Path] = {}
        found = {path: top for top in self.folders for path in _run_folders(top)}
        for path, top in found.items():
            way = path.name if path == top else path.relative_to(top).as_posix()
            name = plain = one_line(way.encode(errors="surrogateescape").decode(errors="backslashreplace"))
            copies = itertools.count(2)
            while name in paths:
                name = f"{plain} ({next(copies)})"
            paths[name] = path
        self._paths = paths
        return paths

    def _read(self, name: str, path: Path) -> ListedRun:
        marks = tuple(mark(path / file) for file in ("plan.json", "summary.json", "seal.json"))
        known = self._known.get((name, path))
        if not known or known[0] != marks or known[1].damage:
            known = self._known[name, path] = marks, ListedRun.read(name, RunFolder(path))
        return known[1]

    def runs(self) -> list[ListedRun]:
        """The newest first."""
        runs = [self._read(name, path) for name, path in self._search().items()]
        return sorted(runs, key=lambda run: run.started, reverse=True)

    def run(self, name: str) -> ListedRun:
        """A request only ever chooses among the folders that were found; no path is made from it."""
        path = self._paths.get(name)
        if not (path and path.is_dir() and path.resolve() == path):  # it is new, gone, or now behind a link
            path = self._search().get(name)
        if not path:
            raise SettingsError(f"There is no run {name!r} here.")
        return self._read(name, path)
