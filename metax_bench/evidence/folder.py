"""A run's folder: the names of its files, and how it comes to be."""

import contextlib
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from filelock import FileLock, Timeout

from metax_bench.config.settings import log_dir, report_dir, shown
from metax_bench.errors import EvidenceError, SettingsError
from metax_bench.evidence import format1
from metax_bench.evidence.encoding import (
    SCHEMA,
    check_unsealed,
    file_sha256,
    is_torn,
    pretty_json,
    read_json,
    timestamp,
    too_new,
    write_file,
)
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.paths import check_room
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.summary import Summary

if TYPE_CHECKING:
    from metax_bench.evidence.log import DailyLog

T = TypeVar("T")

GIT_ATTRIBUTES = ".gitattributes"
LOCK_PATIENCE_S = 0.5  # the viewer takes the lock for an instant, to see whether a run holds it
# What git, archivers, Jupyter and operating systems leave in a folder, and our own lock. None of it is ever read.
_CLUTTER = re.compile(
    r"\.git|\.lock|\.DS_Store|\._.*|__MACOSX|Thumbs\.db|desktop\.ini|.*Zone\.Identifier|\.ipynb_checkpoints"
)


class Outcome(msgspec.Struct):
    """How measuring ended. If it was cut short, `reasons` says why, and `stopped` says so in English."""

    stopped: str | None = None
    reasons: list[Flag] = []


class Sources(msgspec.Struct):
    """`observations/sources.json`: the logs' names, and what was left out of them."""

    files: list[str]
    runs: int = 0
    repeats: int = 0
    torn: list[str] = []


class Parent(msgspec.Struct):
    """The sealed run whose evidence a folder analyses again."""

    seal_sha256: str


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        self.plan_file = self.path / "plan.json"
        self.calls_file = self.path / "calls.jsonl"
        self.replies_file = self.path / "replies.jsonl"
        self.operations_file = self.path / "operations.jsonl"
        self.observations_dir = self.path / "observations"
        self.runs_dir = self.path / "runs"
        self.notes_dir = self.path / "in-flight"
        self.lock_file = self.path / ".lock"
        self.parquet_file = self.path / "calls.parquet"
        self.items_file = self.path / "items.jsonl"
        self.summary_file = self.path / "summary.json"
        self.markdown_file = self.path / "report.md"
        self.html_file = self.path / "report.html"
        self.figures_dir = self.path / "figures"
        self.extra_dir = self.path / "extra"
        self.seal_file = self.path / "seal.json"
        self.signature_file = self.path / "seal.json.sig"
        self.plan_token_file = self.path / "plan.json.tsr"
        self.seal_token_file = self.path / "seal.json.tsr"

    def __str__(self) -> str:
        return shown(self.path)

    def without_path(self, message: str) -> str:
        """A message that may be published, since it no longer says where the folder is."""
        return message.replace(f"{self.path}{os.sep}", "").replace(f"{self}/", "").replace(f"{self}: ", "")

    @classmethod
    def open(cls, path: Path | str) -> "RunFolder":
        folder = cls(path)
        if not folder.plan_file.is_file():
            raise SettingsError(
                f"{path} is not a run's folder: it has no plan.json. Name the unpacked folder that does.",
                f"{path} 不是某次运行的文件夹：其中没有 plan.json。请指定解压后含有该文件的文件夹。",
            )
        return folder

    @classmethod
    def create(cls, plan: Plan, out: Path | str | None = None) -> "RunFolder":
        """A new folder that holds the plan. An earlier run is never overwritten."""
        folder = cls._claim(plan, out)
        write_file(folder.plan_file, pretty_json(plan))
        return folder

    def check_empty(self) -> None:
        if self.path.is_file() or any(self.path.glob("*")):
            unfinished = self.plan_file.exists() and not self.sealed
            cure = ", or finish the run in it with --resume in place of --out" if unfinished else ""
            raise SettingsError(f"{self} is not empty, and no run is ever overwritten. Name a new folder{cure}.")

    @classmethod
    def _claim(cls, plan: Plan, out: Path | str | None) -> "RunFolder":
        moment = timestamp()[:19].replace("-", "").replace(":", "").replace("T", "-")
        folder = cls(out or report_dir() / f"{plan.provenance.suite}-{moment}-{os.urandom(2).hex()}")
        check_room(folder.path)
        if not folder.sealed:  # a sealed one is not empty, which says it better
            check_unsealed(folder.path)
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            folder.check_empty()
            folder.calls_file.touch(exist_ok=False)  # of two runs that want this folder, one fails here
        except OSError as error:
            raise SettingsError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from None
        write_file(folder.path / GIT_ATTRIBUTES, b"* -text\n")  # or git on Windows would change the line ends
        return folder

    def copy_evidence(self, out: Path | str | None = None) -> "RunFolder":
        """A new folder with this run's plan and evidence, and nothing that was derived from them."""
        if out and Path(out).resolve().is_relative_to(self.path.resolve()):
            raise SettingsError(f"{out} lies inside the run's own folder. Name a folder outside it.")
        self.check_regular()
        copy = self._claim(self.plan, out)
        if self.notes_dir.is_dir() and not self.sealed:  # before the lines, in case the run is still going
            shutil.copytree(self.notes_dir, copy.notes_dir)
        for path in (path for name, path in self.files().items() if self.is_evidence(name)):
            target = copy.path / path.relative_to(self.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        if self.sealed:
            copy.observe("parent", Parent(file_sha256(self.seal_file)))
        copy._log_lost_calls(None)  # the daily log gets them from the run itself
        return copy

    def _log_lost_calls(self, log: "DailyLog | None") -> None:
        from metax_bench.evidence.log import log_lost_calls

        if self.notes_dir.is_dir():
            self.check_regular()
            log_lost_calls(self, log)

    def files(self) -> dict[str, Path]:
        """Everything in the folder but clutter, by its name in the seal. Links are listed, and never followed."""

        def walk(directory: Path) -> Iterator[Path]:
            with contextlib.suppress(FileNotFoundError):  # a run that is going removes its notes
                for path in directory.iterdir():
                    if not _CLUTTER.fullmatch(path.name):
                        yield from walk(path) if path.is_dir() and not path.is_symlink() else [path]

        def name(path: Path) -> str:
            """The same under any locale, and on macOS, which takes accented letters apart."""
            return unicodedata.normalize(
                "NFC", os.fsencode(path.relative_to(self.path).as_posix()).decode(errors="replace")
            )

        return dict(sorted((name(path), path) for path in walk(self.path)))

    def irregular_files(self) -> list[str]:
        """Links, pipes and devices: reading one could lead outside the folder, or never end."""
        files = self.files().items()
        return [name for name, path in files if path.is_symlink() or (not path.is_file() and path.exists())]

    def check_regular(self) -> None:
        if irregular := self.irregular_files():
            raise EvidenceError(f"{self}/{irregular[0]} is a link or a device. Put a plain file in its place.")

    def is_evidence(self, name: str) -> bool:
        """Whether a file of this name is one that measuring writes. All others follow from those."""
        own = self.plan_file, self.plan_token_file, self.calls_file, self.replies_file, self.operations_file
        return self.path / name in own or name.startswith((f"{self.observations_dir.name}/", f"{self.runs_dir.name}/"))

    @cached_property
    def plan(self) -> Plan:
        plan = read_json(self.plan_file, Plan)
        if plan.schema > SCHEMA:
            raise too_new(self, plan.schema)
        plan.stored = read_json(self.plan_file, dict[str, Any])
        return plan

    @property
    def summary(self) -> Summary:
        summary = read_json(self.summary_file, Summary)
        if summary.schema == 1:
            messages = format1.finding_messages(read_json(self.summary_file, dict[str, Any]))
            for finding, message in zip(summary.findings, messages, strict=True):
                finding.message = message
        return summary

    def stop_reasons(self) -> list[Flag]:
        """Why measuring ended early; none if it reached its end."""
        if not (outcome := self.observation("outcome", Outcome)):
            return [Flag("killed")]
        return outcome.reasons or ([format1.stop_reason(outcome.stopped)] if outcome.stopped else [])

    @property
    def sealed(self) -> bool:
        return self.seal_file.exists()

    def check_open(self) -> None:
        if self.sealed:
            raise SettingsError(f"{self} is finished and sealed, so it never changes. Use a new folder.")

    @contextlib.contextmanager
    def exclusive(self, log: "DailyLog | None" = None) -> Iterator[None]:
        """Be the only one to change this open folder. The system frees the lock of a process that is killed.

        The calls that such a process had in flight are first logged as lost, here and in the daily log.
        """
        from metax_bench.evidence.log import DailyLog

        self.check_open()
        lock = FileLock(self.lock_file, timeout=LOCK_PATIENCE_S)
        try:
            lock.acquire()
        except Timeout:
            raise SettingsError(f"{self} is in use by another run. Wait for it to end, or stop it.") from None
        try:
            self.check_open()
            self._log_lost_calls(log or DailyLog(log_dir()))
            yield
        finally:
            with contextlib.suppress(OSError):
                self.lock_file.unlink()
            lock.release()

    def runs(self) -> dict[str, "RunFolder"]:
        """The runs inside a study's folder, by name."""
        inside = sorted(self.runs_dir.glob("*/plan.json"))
        return {unicodedata.normalize("NFC", path.parent.name): RunFolder(path.parent) for path in inside}

    def figure_names(self) -> list[str]:
        return [path.stem for path in self.files().values() if path == self.figures_dir / f"{path.stem}.png"]

    def extra_names(self) -> list[str]:
        return [name for name in self.files() if name.startswith(f"{self.extra_dir.name}/")]

    def figure_file(self, name: str) -> Path:
        """Where to draw a figure, which only an open folder allows."""
        self.check_open()
        return self.figures_dir / f"{name}.png"

    def observe(self, name: str, value: object) -> None:
        """Save something seen while measuring that is not a call."""
        write_file(self.observations_dir / f"{name}.json", pretty_json(value))

    def observation(self, name: str, shape: type[T]) -> T | None:
        path = self.observations_dir / f"{name}.json"
        return read_json(path, shape) if path.is_file() else None


def whole_lines(path: Path) -> Iterator[bytes]:
    """The lines of one of a folder's JSONL files, without their newlines and without a torn last line."""
    if path.is_file():
        with path.open("rb") as file:
            yield from (line.removesuffix(b"\n") for line in file if line.endswith(b"\n") or not is_torn(line))


def drop_torn_lines(folder: RunFolder) -> None:
    """Cut off what a writer that died left of its last line."""
    for path in (folder.calls_file, folder.operations_file, folder.replies_file):
        if path.is_file() and (whole := sum(len(line) + 1 for line in whole_lines(path))) < path.stat().st_size:
            os.truncate(path, whole)


def read_lines(path: Path, shape: type[T]) -> Iterator[T]:
    decode = msgspec.json.Decoder(shape).decode
    for number, line in enumerate(whole_lines(path), start=1):
        try:
            yield decode(line)
        except (ValueError, RecursionError) as error:
            raise EvidenceError(
                f"{shown(path)}, line {number} is damaged: {error}.", f"{shown(path)} 第 {number} 行已损坏。"
            ) from None
