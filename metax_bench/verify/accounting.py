"""Whether the calls and operations are the ones that the plan names, and the saved replies the ones that came."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from metax_bench.evidence.encoding import reply_sha256, sha256
from metax_bench.evidence.folder import RunFolder, whole_lines
from metax_bench.evidence.plan import Block, Plan
from metax_bench.evidence.record import GITEE_HOST, RETRYABLE, UNFINISHED, Operation, Record, SavedReply
from metax_bench.verify.results import Fault

T = TypeVar("T")
Entry = Record | Operation


def _numbered(path: Path, shape: type[T]) -> Iterator[tuple[int, T | str]]:
    """Each line with its number; for a damaged one, what is wrong with it."""
    decode = msgspec.json.Decoder(shape).decode
    for number, line in enumerate(whole_lines(path), start=1):
        try:
            yield number, decode(line)
        except (ValueError, RecursionError) as error:
            yield number, f"It is damaged: {error}."


class _Ledger:
    """What one block has had so far."""

    def __init__(self, block: Block) -> None:
        self.block, self.settled = block, 0
        self._first_attempt = 1
        self._names = set(block.items) if block.items is not None else None
        self._next: dict[str, int | None] = {}  # each item's next attempt; None once it is settled

    def _has(self, item: str) -> bool:
        if self._names is not None:
            return item in self._names
        if not self.block.fixed:
            return True
        return item.isdecimal() and len(item) < 20 and str(int(item)) == item and int(item) < self.block.count

    def enter(self, entry: Entry) -> str | None:
        if self.block.whole and self._first_attempt < entry.attempt <= self.block.attempts:
            self._first_attempt, self._next, self.settled = entry.attempt, {}, 0  # all of it is made again
        item = entry.id if entry.item is None else entry.item
        due = self._next.get(item, self._first_attempt)
        self._next[item] = None if entry.settled else entry.attempt + 1
        self.settled += entry.settled
        if not self._has(item):
            return f"The plan has no item {entry.item!r} for {entry.model}."
        if len(self._next) > self.block.count:
            return f"The plan allows {entry.model} only {self.block.count:,} items here."
        if due is None:
            return f"Item {item!r} was already settled, and was tried again."
        if entry.attempt != due:
            return f"It is attempt {entry.attempt} at item {item!r}, where attempt {due} was due."
        if entry.ok and (entry.error_kind or not entry.settled):
            return "It succeeded, yet is marked as an error or as owed another attempt."
        if isinstance(entry, Record):
            may_retry = entry.error_kind in RETRYABLE and entry.attempt < self.block.attempts and not self.block.whole
            if not entry.settled and not may_retry and entry.error_kind not in UNFINISHED:
                return "It is marked as owed another attempt, which the plan does not allow."
            if entry.settled and entry.error_kind in UNFINISHED:
                return f"It is marked as settled, but ended as {entry.error_kind!r}."
        return None


def _stray(call: Record, plan: Plan, benchmark: str) -> str | None:
    """How a call differs from what the plan says of all calls."""
    target = plan.target
    if call.benchmark != benchmark:
        return "Its benchmark fingerprint is not the plan's."
    if call.attribution not in (target.attribution, "simulated"):
        return f"Its attribution is {call.attribution!r}, and the plan's is {target.attribution!r}."
    # A resumed simulator has another port.
    if target.attribution != "simulated" and not call.endpoint.startswith(f"{target.url}/"):
        return f"It went to {call.endpoint}, and the plan names {target.url}."
    if call.proxy != target.proxy:
        return "Its proxy is not the plan's."
    return None


def _may_be_pinned(url: str | None) -> bool:
    try:
        return (parts := urlsplit(url or "")).scheme == "https" and parts.hostname == GITEE_HOST
    except ValueError:
        return False


def plan_faults(folder: RunFolder, complete: bool = False) -> list[Fault]:
    """The first line that the plan does not allow. A run that claims to be `complete` must also lack nothing."""
    plan, ids = folder.plan, set()
    if plan.target.attribution == "pinned" and not _may_be_pinned(plan.target.url):
        return [Fault(folder.plan_file.name, None, f"It calls a target pinned that is not https://{GITEE_HOST}.")]
    benchmark = plan.fingerprints()["benchmark"][:16]
    for kind, path, shape in (("call", folder.calls_file, Record), ("operation", folder.operations_file, Operation)):
        ledgers = {(b.model, b.phase, b.group): _Ledger(b) for b in plan.work if b.kind == kind}
        for number, entry in _numbered(path, shape):
            if not isinstance(entry, Record | Operation):
                return [Fault(path.name, number, str(entry))]
            if entry.run_id != plan.run_id:
                problem: str | None = "It belongs to another run."
            elif entry.id in ids:
                problem = "An earlier line has the same id."
            elif ledger := ledgers.get((entry.model, entry.phase, entry.group)):
                problem = ledger.enter(entry) or (_stray(entry, plan, benchmark) if isinstance(entry, Record) else None)
            else:
                problem = f"The plan has no work for {entry.model} in phase {entry.phase!r} and group {entry.group!r}."
            if problem:
                return [Fault(path.name, number, problem)]
            ids.add(entry.id)
        for ledger in ledgers.values():
            if complete and (block := ledger.block).fixed and ledger.settled < block.count:
                lack = f"it has {ledger.settled:,} of the {block.count:,} items planned for {block.model}"
                return [Fault(path.name, None, f"The run is called completed, but {lack}.")]
    return []


def reply_faults(folder: RunFolder) -> list[Fault]:
    """The first saved reply that is not the one its call received, or that is missing among its block's.

    A reply without a call is no fault: it is saved first, and a process can die before the call's line.
    """
    name, saved = folder.replies_file.name, dict[str, tuple[int, str]]()
    for number, reply in _numbered(folder.replies_file, SavedReply):
        if isinstance(reply, str) or reply.id in saved:
            return [Fault(name, number, reply if isinstance(reply, str) else "An earlier line has the same id.")]
        saved[reply.id] = number, reply_sha256(reply.content, reply.tool_calls)
    answered, unanswered = set(), dict[object, int]()
    for number, call in _numbered(folder.calls_file, Record) if saved else ():
        if isinstance(call, Record):
            block = call.model, call.phase, call.group
            if call.id not in saved:
                unanswered.setdefault(block, number)
                continue
            answered.add(block)
            line, digest = saved[call.id]
            if digest != (call.reply_sha256 or sha256("")):
                return [Fault(name, line, f"It is not the reply that line {number} of {folder.calls_file.name} names.")]
    lacking = [number for block, number in unanswered.items() if block in answered]
    return [Fault(name, None, f"It lacks the reply to line {n} of {folder.calls_file.name}.") for n in lacking[:1]]
