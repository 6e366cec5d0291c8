"""How far an open run has come, and whether a process is still at work on it."""

import dataclasses
import os
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import lock_descriptor, unlock_descriptor

from metax_bench.evidence.flags import Flag, error_flag
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.plan import Block
from metax_bench.report.layout import layout_class
from metax_bench.study.plan import LAUNCH_PHASE, STUDY
from metax_bench.viewer.changes import is_plain
from metax_bench.viewer.tally import Entry, Key, Tally

Stage = Literal["running", "reporting", "waiting", "stopped", "measured"]

MOST_BLOCKS_SHOWN = 16
_PROBING = threading.Lock()  # or one probe could take another for a run


def is_held(folder: RunFolder) -> bool:
    """Whether a process holds a folder's lock. The system frees that of a killed one, and a copy has none."""
    if not is_plain(folder.lock_file):
        return False
    mode = "r+b" if os.access(folder.lock_file, os.W_OK) else "rb"  # NFS locks only what is open for writing
    try:
        with _PROBING, folder.lock_file.open(mode, buffering=0) as file:
            if free := lock_descriptor(file.fileno(), blocking=False):
                unlock_descriptor(file.fileno())
            return not free
    except OSError:
        return False


class BlockProgress(NamedTuple):
    """The figures are medians of its latest lines."""

    model: str
    phase: str
    group: str | None
    done: int
    planned: int | None
    failed: int
    ttft_ms: float | None
    total_ms: float | None
    completion_tokens: float | None


class Failure(NamedTuple):
    target: str | None  # if the run has several
    reason: Flag


@dataclasses.dataclass
class Extent:
    """`total` is None if the plan sets no end, and only a cap if `capped`."""

    done: int
    total: int | None = None
    capped: bool = False
    unit: Literal["lines", "levels", "runs"] = "lines"
    share: float | None = None
    seconds_left: float | None = None


@dataclasses.dataclass
class Progress:
    """A run is "reporting" or "measured" once its last call is made, according to whether its process lives."""

    stage: Stage
    extent: Extent
    phase: str
    blocks: list[BlockProgress]
    made: int
    failed: int
    last_failure: Failure | None
    quiet_s: float | None  # since its latest line
    reasons: list[Flag]  # why it stopped

    @property
    def going(self) -> bool:
        return self.stage in ("running", "reporting")

    def telling(self, *fields: str) -> list[str]:
        """Those of the blocks' fields that are worth a column."""
        return [name for name in fields if any(getattr(each, name) not in (None, "measure") for each in self.blocks)]


def _key(block: Block) -> Key:
    return block.kind, block.model, block.phase, block.group


def _counted(blocks: Sequence[Block], tally: Tally, since: float, capped: bool = False) -> Extent:
    """The pace is that of this sitting: what a resumed run did before says nothing of it."""
    keys, total = set(map(_key, blocks)), sum(block.count for block in blocks)
    done = min(total, sum(block.settled for key, block in tally.blocks.items() if key in keys))
    recent = [began for began, key in tally.settled_at if began >= since and key in keys]
    left = (total - done) * max(0, time.time() - min(recent)) / len(recent) if recent else None
    return Extent(done, total, capped, share=done / (total or 1), seconds_left=left)


def _levels(blocks: Sequence[Block], tally: Tally, since: float, seconds: float | None) -> Extent:
    """Of load that a clock or a search ends. The counts of its blocks are only caps."""
    levels = {(block.model, block.group) for block in blocks}
    begun = {(model, group) for _, model, _, group in tally.blocks} & levels
    if not seconds:
        extent = _counted(blocks, tally, since, capped=True)
        return dataclasses.replace(extent, done=len(begun), total=len(levels), unit="levels")
    at = tally.latest and tally.latest[1::2]
    starts = [block.began for key, block in tally.blocks.items() if key[1::2] == at and at in levels]
    now = time.time() if tally.ended >= since else tally.ended
    left = (len(levels) - len(begun)) * seconds + (max(0, seconds - (now - min(starts))) if starts else 0)
    return Extent(len(begun), len(levels), True, "levels", 1 - left / (len(levels) * seconds), left)


def _extent(folder: RunFolder, tally: Tally, since: float) -> Extent:
    work = folder.plan.work
    if folder.plan.provenance.suite == STUDY:  # its runs differ too much in length to have a pace
        runs = [block for block in work if block.phase == "measure"]
        return dataclasses.replace(_counted(runs, tally, since), unit="runs", seconds_left=None)
    if fixed := [block for block in work if block.fixed and block.phase != "warmup"]:
        extent, phase = _counted(fixed, tally, since), tally.latest and tally.latest[2]
        sequel = [block for block in work if block.phase == phase and not block.fixed and block.items]  # as a judge's
        return _counted(sequel, tally, since, capped=True) if sequel and extent.done == extent.total else extent
    if levels := [block for block in work if block.whole]:
        return _levels(levels, tally, since, layout_class(folder.plan).seconds_a_group(folder.plan))
    return Extent(tally.made)


def _blocks(folder: RunFolder, tally: Tally) -> list[BlockProgress]:
    planned = {_key(block): block.count for block in folder.plan.work if block.fixed}
    latest = sorted(tally.blocks, key=lambda key: tally.blocks[key].recent[-1].timestamp.timestamp())
    shown = set(latest[-MOST_BLOCKS_SHOWN:])
    figures = "ttft_ms", "total_ms", "completion_tokens"
    return [
        BlockProgress(*key[1:], block.settled, planned.get(key), block.failed, *map(block.median, figures))
        for key, block in tally.blocks.items()
        if key in shown
    ]


def _failure(kind: str, entry: Entry) -> Failure:
    if entry.phase == LAUNCH_PHASE:
        return Failure(str(entry.detail.get("target")), Flag.of("text", text=entry.detail.get("cause", entry.error)))
    return Failure(entry.target, error_flag(entry.error_kind if kind == "call" else "", entry.error))


@lru_cache(maxsize=256)
def _tally(path: Path, run_id: str) -> Tally:
    return Tally(RunFolder(path))


def progress_of(folder: RunFolder) -> Progress:
    held, tally = is_held(folder), _tally(folder.path, folder.plan.run_id)
    outcome = folder.observations_dir / "outcome.json"  # it is written anew whenever measuring begins
    begun, reasons = outcome.is_file(), folder.stop_reasons()
    since = outcome.stat().st_mtime if begun and held else float("inf")
    with tally.lock:
        tally.catch_up()
        stage: Stage
        if held:
            stage = "running" if reasons else "reporting"
        else:
            stage = "measured" if not reasons else "stopped" if begun or tally.made else "waiting"
        return Progress(
            stage=stage,
            extent=_extent(folder, tally, since),
            phase=tally.latest[2] if tally.latest else "measure",
            blocks=_blocks(folder, tally),
            made=tally.made,
            failed=tally.failed,
            last_failure=_failure(*tally.last_failure) if tally.last_failure else None,
            quiet_s=time.time() - max(tally.ended, since) if held and begun else None,
            reasons=reasons if stage == "stopped" else [],
        )
