"""The runs under some folders, as they are at this moment. A stranger may have written any of them."""

import dataclasses
import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from metax_bench.errors import EvidenceError, MetaXError, SettingsError
from metax_bench.evidence.edits import edited_files
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary
from metax_bench.study.plan import STUDY
from metax_bench.text import one_line
from metax_bench.verify import verify
from metax_bench.verify.results import Verification
from metax_bench.viewer.changes import Mark, mark
from metax_bench.viewer.progress import Progress, is_held, progress_of

DEEPEST = 4  # levels of folders that are searched for runs
ANALYSING = threading.RLock()  # matplotlib's style is global, and one analysis at a time bounds the memory


@dataclasses.dataclass(eq=False)
class ListedRun:
    """A folder with one version of its plan and summary. `damage` says why they cannot be read.

    `members` are the runs in a study's folder, the oldest first. Their `parent` is its name.
    """

    name: str
    folder: RunFolder
    plan: Plan | None = None
    summary: Summary | None = None
    damage: str | None = None
    sealed: bool = False
    parent: str | None = None
    members: "Sequence[ListedRun]" = ()
    _verified: tuple[Mark, Verification] | None = None
    _edited: tuple[Mark, bool] | None = None

    @classmethod
    def read(cls, name: str, folder: RunFolder) -> "ListedRun":
        run = cls(name, folder)
        try:
            folder.check_regular()
            run.plan, run.sealed = folder.plan, folder.sealed
            run.summary = folder.summary if run.sealed or folder.summary_file.exists() else None
        except (EvidenceError, OSError, RecursionError) as error:
            run.damage = run.explain(error)
        return run

    @property
    def started(self) -> str:
        return self.plan.created if self.plan else ""

    @property
    def simulated(self) -> bool:
        """That a study's launched server is a simulator shows first in one of its runs."""
        known = self.plan and self.plan.target.attribution, self.summary and self.summary.attribution
        return "simulated" in known or any(member.simulated for member in self.members)

    @property
    def suite(self) -> str | None:
        return self.plan.provenance.suite if self.plan else None

    @property
    def is_study(self) -> bool:
        return self.suite == STUDY

    @property
    def is_running(self) -> bool:
        return is_held(self.folder)

    @property
    def is_open(self) -> bool:
        """Whether it may yet change. The report of a bare log is never sealed, and never goes on."""
        return bool(self.plan and self.plan.work and not self.damage and (not self.sealed or self.is_running))

    def progress(self) -> Progress | None:
        """Of an open run, if its files allow."""
        try:
            return progress_of(self.folder) if self.is_open else None
        except (MetaXError, OSError, ArithmeticError, TypeError):  # a stranger's plan may hold any settings
            return None

    def is_reported(self, progress: Progress | None) -> bool:
        """Whether its summary tells of all that it has done. That of a resumed run does not."""
        if not (self.summary and progress):
            return self.summary is not None
        return not progress.going and self.summary.counts.made == progress.made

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
        """A verdict of `verify`, "damaged" or "running". Unless told to wait for the verdict, it may be "unchecked"."""
        if self.damage:
            return "damaged"
        if self.is_running:
            return "running"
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


def _entries(path: Path) -> dict[str, bool]:
    """By name, whether each is a folder to search. No link or junction is, and nothing hidden."""

    def searched(entry: os.DirEntry[str]) -> bool:
        plain = entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".")
        return plain and (os.name != "nt" or (path / entry.name).resolve() == path / entry.name)

    try:
        return dict(sorted((entry.name, searched(entry)) for entry in os.scandir(path)))
    except OSError:
        return {}


def _run_folders(path: Path, levels: int = DEEPEST) -> Iterator[Path]:
    if (entries := _entries(path)).keys() & {"plan.json", "seal.json"}:
        yield path
    elif levels:
        for name in filter(entries.get, entries):
            yield from _run_folders(path / name, levels - 1)


def _members(run: Path) -> list[Path]:
    """The runs inside a study."""
    inside = run / "runs"
    return list(_run_folders(inside, 1)) if inside.is_dir() and inside.resolve() == inside else []


class RunIndex:
    """Each of `folders` is a run, or holds runs."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = [folder.resolve() for folder in folders]
        self._paths: dict[str, Path] = {}
        self._parents: dict[str, str] = {}
        self._members: dict[str, dict[str, Path]] = {}
        self._known: dict[tuple[str, Path], tuple[Mark, ListedRun]] = {}

    def _search(self) -> dict[str, Path]:
        paths: dict[str, Path] = {}

        def named(way: str, path: Path) -> str:
            name = plain = one_line(way.encode(errors="surrogateescape").decode(errors="backslashreplace"))
            copies = itertools.count(2)
            while name in paths:
                name = f"{plain} ({next(copies)})"
            paths[name] = path
            return name

        members: dict[str, dict[str, Path]] = {}
        found = {path: top for top in self.folders for path in _run_folders(top)}
        inside = {path: _members(path) for path in found}
        in_a_study = set(itertools.chain(*inside.values()))
        for path, top in found.items():
            if path not in in_a_study:
                name = named(path.name if path == top else path.relative_to(top).as_posix(), path)
                members[name] = {named(f"{name}/runs/{own.name}", own): own for own in inside[path]}
        self._parents = {name: parent for parent, own in members.items() for name in own}
        self._paths, self._members = paths, members
        return paths

    def _read(self, name: str, path: Path) -> ListedRun:
        marks = tuple(mark(path / file) for file in ("plan.json", "summary.json", "seal.json"))
        known = self._known.get((name, path))
        if not known or known[0] != marks or known[1].damage:
            known = self._known[name, path] = marks, ListedRun.read(name, RunFolder(path))
        run, members = known[1], itertools.starmap(self._read, self._members.get(name, {}).items())
        run.parent, run.members = self._parents.get(name), sorted(members, key=lambda member: member.started)
        return run

    def runs(self) -> list[ListedRun]:
        """The newest first, those inside studies too."""
        runs = [self._read(name, path) for name, path in self._search().items()]
        return sorted(runs, key=lambda run: run.started, reverse=True)

    def _has_other_members(self, name: str, path: Path) -> bool:
        """A study that is going gains runs, and renames those whose server failed."""
        return name not in self._parents and list(self._members.get(name, {}).values()) != _members(path)

    def run(self, name: str) -> ListedRun:
        """A request only ever chooses among the folders that were found; no path is made from it."""
        path = self._paths.get(name)
        moved = not (path and path.is_dir() and path.resolve() == path)  # it is new, gone, or now behind a link
        if moved or (path and self._has_other_members(name, path)):
            path = self._search().get(name)
        if not path:
            raise SettingsError(f"There is no run {name!r} here.", f"这里没有名为 {name!r} 的运行。")
        return self._read(name, path)
