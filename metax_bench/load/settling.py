"""Calls whose replies are scored: each is asked until it is settled, or the server stays down."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable

from metax_bench.client.request import Request
from metax_bench.client.result import ChatResult
from metax_bench.evidence.flags import Flag, error_flag
from metax_bench.evidence.record import Record
from metax_bench.load.closed import closed_loop
from metax_bench.load.job import Job

MOST_FAILURES_IN_A_ROW = 32


def still_owed(job: Job, requests: Iterable[Request]) -> list[Request]:
    """Those that have failed most go last, so that they cannot hold up the rest."""

    def attempt(request: Request) -> int:
        return job.next_attempt(request.model, request.item, request.phase, request.group) or 0

    return sorted((each for each in requests if attempt(each) and each.model not in job.refused), key=attempt)


def settle(
    job: Job,
    requests: Iterable[Request],
    concurrency: int,
    retries: int,
    is_result: Callable[[Record], bool] = lambda record: record.ok,
) -> None:
    """Make the calls, and go round again for those that the service failed, for as long as that settles any.

    If the server stays down, stop, so that the items left do not all wait for it. `is_result` says whether a
    call shows that it is up.
    """
    in_a_row, errors = Counter[str | None](), list[Flag]()

    def watch(_: Request, result: ChatResult) -> None:
        record = result.record
        in_a_row[record.target] = 0 if is_result(record) else in_a_row[record.target] + 1
        if not record.settled:
            errors[:] = [error_flag(record.error_kind, record.error)]
        waited = retries and not record.settled  # the loop has twice as many items under way as calls
        most = 2 * concurrency if waited else max(MOST_FAILURES_IN_A_ROW, concurrency + 1)
        if in_a_row[record.target] >= most and record.qualified_model not in job.refused:
            job.stop(Flag.of("failing", n=most, error=error_flag(record.error_kind, record.error)))

    owed = still_owed(job, requests)
    while owed and not job.stopped:
        job.wait(closed_loop(job, map(dataclasses.replace, owed), concurrency, watch))
        asked, owed = len(owed), still_owed(job, owed)
        if len(owed) == asked or not retries:
            break
    if owed and errors:
        job.owed.append(Flag.of("owed", count=len(owed), error=errors[0]))
