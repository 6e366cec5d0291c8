"""Where a soak test that was cut short goes on."""

from datetime import datetime

from metax_bench.evidence.folder import RunFolder, read_lines
from metax_bench.evidence.record import Record
from metax_bench.suites.capacity.attempts import LevelAttempt, counted_attempts, is_soak
from metax_bench.suites.capacity.traffic.level import Level


def go_on(folder: RunFolder, level: Level, attempts: list[LevelAttempt]) -> bool:
    """Shorten a long level by what its earlier attempts measured. False if it must be measured whole."""
    own = level.model, level.group
    earlier = {attempt.attempt for attempt in counted_attempts(attempts).get(own, ())}
    in_one_go = any(block.fixed for block in folder.plan.work if (block.model, block.group) == own)
    if not earlier or in_one_go or not is_soak(level.duration_s):
        return False
    sending: dict[int, tuple[float, float]] = {}
    for call in read_lines(folder.calls_file, Record):
        if (call.qualified_model, call.group) == own and call.attempt in earlier and call.phase == "measure":
            sent = datetime.fromisoformat(call.timestamp).timestamp()
            first, last = sending.get(call.attempt, (sent, sent))
            sending[call.attempt] = min(first, sent), max(last, sent)
            level.first = max(level.first, int(call.item or 0) // level.workload.turns + 1)
    level.measured_s = sum(last - first for first, last in sending.values())
    return bool(sending)
