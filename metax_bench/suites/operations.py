"""For suites whose work is not LLM calls, such as SQL queries or the runs of an outside program."""

import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING

from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.record import Operation

if TYPE_CHECKING:
    from metax_bench.load.job import Job


def owed_operations(job: "Job") -> Iterator[Operation]:
    """The planned operations that the run still lacks, in order. Do each, fill it in, and `job.write_operation` it."""
    for block in job.plan.work:
        for item in block.names() if block.kind == "operation" else ():
            job.tick()
            attempt = job.next_attempt(block.model, item, block.phase, block.group)
            if attempt and not job.stopped:
                yield Operation(
                    id=uuid.uuid4().hex,
                    timestamp=timestamp(),
                    model=block.model,
                    ok=False,
                    item=item,
                    attempt=attempt,
                    phase=block.phase,
                    group=block.group,
                )
