"""What is left of an unfinished run's plan."""

from collections import Counter

import msgspec

from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.plan import Block, Plan
from metax_bench.evidence.record import Operation, Record


def remaining(folder: RunFolder) -> Plan:
    """A plan for quoting, whose blocks count only what resuming may still do. A `whole` block is all or nothing."""
    settled, latest = Counter[tuple[object, ...]](), dict[tuple[str, str | None], int]()
    cut, last = set(), None
    for call in read_lines(folder.calls_file, Record):
        last = call.qualified_model, call.group
        latest[last] = call.attempt
        settled["call", *last, call.phase] += call.settled
        settled["attempt", *last, call.phase, call.attempt] += call.settled
        if not call.settled:
            cut.add((last, call.attempt))
    for done in read_lines(folder.operations_file, Operation):
        settled["operation", done.qualified_model, done.group, done.phase] += done.settled

    def left(block: Block) -> int:
        group = block.model, block.group
        if block.turns:
            return max(0, block.count - block.turns * settled["operation", *group, block.phase])
        if not block.whole:
            return max(0, block.count - settled[block.kind, *group, block.phase])
        if group not in latest or (group, latest[group]) in cut:
            return block.count
        full = settled["attempt", *group, block.phase, latest[group]] >= block.count
        return 0 if (full if block.fixed else group != last) else block.count

    work = [msgspec.structs.replace(block, count=left(block), items=None) for block in folder.plan.work]
    return msgspec.structs.replace(folder.plan, work=work)
