"""Finding the questions that a run asked. Its folder has their digest, and only a file with that digest is shown."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from metax_bench.config import places
from metax_bench.config.settings import project_root, shown
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.report.explanation import Questions, QuestionSource
from metax_bench.report.layout import layout_class
from metax_bench.viewer.changes import Mark, stamp
from metax_bench.viewer.runs import ListedRun

MOST_TRIED, LARGEST_TRIED = 20, 32 << 20  # of the files that merely have the data's ending


@dataclasses.dataclass
class Found:
    """`lack` says why there are none. A `file` that has "changed" has the name of the run's data, and not its digest."""

    questions: Questions = dataclasses.field(default_factory=dict)
    lack: Literal["withheld", "missing", "changed"] | None = None
    file: str = ""


def _source(run: ListedRun) -> QuestionSource | None:
    kind = run.plan and layout_class(run.plan).question_source
    return kind(run.folder) if kind else None


@lru_cache(maxsize=4)
def _included(run: ListedRun, _: Mark) -> Questions | None:
    try:
        return source.included() if (source := _source(run)) else {}
    except Exception:  # a stranger's folder can upset a plug-in in any way
        return None


@lru_cache(maxsize=3)
def _read(run: ListedRun, path: Path, _: Mark) -> tuple[str, Questions]:
    source = _source(run)
    assert source
    return source.read(path)


@lru_cache(maxsize=4096)
def _objection(run: ListedRun, path: Path, version: Mark) -> str:
    """Why a file is not a run's data; empty if it is."""
    assert run.plan
    wanted = run.plan.provenance.data_sha256 or ""
    try:
        digest = _read(run, path, version)[0]
    except Exception as error:  # any file may be tried
        return str(error) if isinstance(error, MetaXError) else "It cannot be read as its questions."
    return "" if digest == wanted else f"Its digest is {digest[:12]}…, and the run's plan names {wanted[:12]}…."


def _version(path: Path) -> Mark:
    return stamp(path.resolve())


def _data_name(run: ListedRun) -> str:
    name = run.plan and run.plan.settings.get("data")
    return name if isinstance(name, str) and name.isprintable() and Path(name).name == name != ".." else ""


def _likely(run: ListedRun, source: QuestionSource) -> Iterator[Path]:
    """The place that the run read, its suite's cache, and what has the data's name or ending in the usual folders."""
    yield from places.recalled(source.plan.provenance.data_sha256 or "")
    yield from source.usual_places()
    if name := _data_name(run):
        folders = dict.fromkeys([run.folder.extra_dir, Path.cwd(), Path.cwd() / "data", project_root() / "data"])
        yield from (folder / name for folder in (*folders, *run.folder.path.parents[:2]))
        for folder in folders if Path(name).suffix else ():
            renamed = (path for path in sorted(folder.glob("*")) if path.suffix == Path(name).suffix and path.is_file())
            yield from [path for path in renamed if path.stat().st_size <= LARGEST_TRIED][:MOST_TRIED]


@dataclasses.dataclass(frozen=True)
class QuestionFinder:
    """`data` are the user's own suggestions. If `withheld`, only the questions in a run's folder are shown."""

    data: Sequence[Path] = ()
    withheld: bool = False

    def find(self, run: ListedRun) -> Found:
        observed = tuple(map(stamp, sorted(run.folder.observations_dir.glob("*.json"))))
        if (included := _included(run, observed)) is not None:
            return Found(included)
        if self.withheld:
            return Found(lack="withheld")
        changed = False
        for path in (*self.data, *(_likely(run, source) if (source := _source(run)) else ())):
            if _version(path) and (path.is_file() or path.is_dir()):
                if not _objection(run, path, _version(path)):
                    return Found(_read(run, path, _version(path))[1])
                changed |= path.name == _data_name(run)
        return Found(lack="changed" if changed else "missing", file=_data_name(run))

    def check(self, runs: Sequence[ListedRun]) -> None:
        """Refuse a suggestion that no run asked its questions from."""
        asking = {(run.suite, run.plan.provenance.data_sha256): run for run in runs if run.plan and _source(run)}
        for path in self.data:
            if not path.exists():
                raise SettingsError(f"--data names {shown(path)}, and there is no such file.")
            if not asking:
                raise SettingsError("None of these runs asked questions from a file. Leave out --data.")
            nearest = sorted(asking.values(), key=lambda run: _data_name(run) != path.name)
            if all(_objection(run, path, _version(path)) for run in nearest):
                raise SettingsError(
                    f"{shown(path)} does not hold the questions of any of these runs. For {nearest[0].name}: "
                    f"{_objection(nearest[0], path, _version(path))} Give --data the file as it was when the run was made."
                )
