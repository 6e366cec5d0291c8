"""The hash chain: each line of calls.jsonl and operations.jsonl names the one before, and the first names the plan."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from metax_bench.evidence.encoding import file_sha256, sha256
from metax_bench.evidence.flags import Fault
from metax_bench.evidence.folder import RunFolder, whole_lines

End = tuple[int, str]  # how many lines a chained file has, and the hash that the next must name


class _Link(msgspec.Struct, gc=False):
    seq: int
    prev: str


def chain_end(path: Path, plan_file: Path) -> End:
    count, last = 0, None
    for line in whole_lines(path):
        count, last = count + 1, line
    return count, file_sha256(plan_file) if last is None else sha256(last)


def _links(path: Path, end: End | None) -> Iterator[tuple[_Link | None, str | None]]:
    """Each line's link (None if it is damaged) and own hash. The seal's end follows, as a link without a line."""
    decode = msgspec.json.Decoder(_Link).decode
    for line in whole_lines(path):
        try:
            yield decode(line), sha256(line)
        except (ValueError, RecursionError):
            yield None, sha256(line)
    if end:
        yield _Link(*end), None


def _first_break(path: Path, plan_file: Path, end: End | None) -> Fault | None:
    before, links = file_sha256(plan_file), _links(path, end)
    for seq, (link, own) in enumerate(links):
        if link is None:
            return Fault(
                path.name,
                seq + 1,
                "It is damaged: it is not JSON with a seq and a prev.",
                "该行已损坏：不是带有 seq 和 prev 的 JSON。",
            )
        if link.seq != seq and own is None:
            return Fault(
                path.name,
                min(seq, link.seq) + 1,
                f"The file has {seq:,} lines, and the seal {link.seq:,}.",
                f"文件有 {seq:,} 行，而封印记录的是 {link.seq:,} 行。",
            )
        if link.seq != seq:
            return Fault(
                path.name,
                seq + 1,
                f"Its seq is {link.seq}, not {seq}: a line was dropped, added or moved.",
                f"该行的 seq 是 {link.seq} 而不是 {seq}：有行被删除、添加或移动。",
            )
        if link.prev != before:
            after, _ = next(links, (None, None))
            if own and after and after.prev != own:  # both its links are broken, so the change is in this line
                return Fault(
                    path.name,
                    seq + 1,
                    "It was changed: its prev is not the hash of what comes before.",
                    "该行被改动过：其 prev 不是前一行的哈希。",
                )
            if seq == 0:
                return Fault(
                    plan_file.name,
                    None,
                    f"It was changed: {path.name} was begun under another plan.",
                    f"该文件被改动过：{path.name} 是按另一份计划开始的。",
                )
            witness, chinese = ("the next line", "下一行") if own else ("the seal", "封印")
            return Fault(
                path.name,
                seq,
                f"It was changed: its hash is not the one that {witness} names.",
                f"该行被改动过：其哈希与{chinese}记录的不符。",
            )
        before = own or before
    return None


def chain_faults(folder: RunFolder, calls_end: End | None = None, operations_end: End | None = None) -> list[Fault]:
    """The first break in each chain. Without the ends that a seal gives, a change to the last lines does not show."""
    calls = _first_break(folder.calls_file, folder.plan_file, calls_end)
    operations = _first_break(folder.operations_file, folder.plan_file, operations_end)
    return [fault for fault in (calls, operations) if fault]
