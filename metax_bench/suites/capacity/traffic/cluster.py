"""A level spread over Dask workers, whose records come back to the run's one writer as they are made.

Nothing here is a Dask task. Dask runs a lost task again, which would repeat paid calls; what `Client.run` starts
is run once, on the worker that is named.
"""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from metax_bench.client.group import ClientGroup
from metax_bench.client.targets import Target
from metax_bench.clocks import wall_time
from metax_bench.config.extras import need_extra
from metax_bench.errors import EvidenceError, MetaXError, SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.notes import Note, logged_ids
from metax_bench.evidence.record import Record
from metax_bench.load.job import Job
from metax_bench.suites.capacity.attempts import Clock, last_attempts, read_attempts
from metax_bench.suites.capacity.traffic import worker
from metax_bench.suites.capacity.traffic.level import Level
from metax_bench.suites.capacity.traffic.worker import Access, Orders, Report

POLL_S = 0.1
LEAD_S = 0.3  # from choosing the common start to that start
CONNECT_S, PATIENCE_S = 10.0, 60.0
CLOCK_READINGS = 9
LOCAL_SETTINGS = {
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # it would interrupt the timing a hundred times a second
}

_decode = msgspec.json.Decoder(Record).decode
_decode_note = msgspec.json.Decoder(Note).decode


class LostError(Exception):
    """A worker, or the scheduler, no longer answers. Its argument is the reason for stopping."""


def access_to(clients: ClientGroup) -> Access:
    """What workers are told of the targets, once it is sure that they can be used and that no secret is among it."""
    targets = [client.target for client in clients.clients.values()]
    need_extra("cluster", "Load from --workers or --scheduler", "distributed")
    if any(map(_holds_a_secret, targets)):
        raise SettingsError(
            "Workers are never sent a secret, so the target's and the proxy's URLs may hold no password or query. "
            "Name variables with --api-key-env and --header NAME=env:VARIABLE, and set them on each worker."
        )
    return Access([(each.published(), each.key_env, each.options.header) for each in targets], clients.first.timeout_s)


def _holds_a_secret(target: Target) -> bool:
    by_variable = all(value.strip().startswith("env:") for value in target.options.headers.values())
    in_urls = target.url.userinfo or target.url.query or (target.proxy and target.proxy.userinfo)
    unnamed = (target.key and not target.key_env) or len(target.headers) > len(target.options.headers)
    return bool(in_urls or unnamed or not by_variable)


@contextlib.contextmanager
def open_cluster(access: Access, scheduler: str | None, workers: int | None, streams: int = 1) -> Iterator["Cluster"]:
    """The scheduler's workers, or else new ones on this machine, each found able to reach the target."""
    import dask.config
    from distributed import Client, LocalCluster

    with contextlib.ExitStack() as stack:
        log = logging.getLogger("distributed")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)  # what matters is reported in our own words
        address: Any = scheduler
        if not scheduler:
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            # A worker runs whatever it is sent, so throwaway certificates keep this machine's other users out.
            local = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
            address = stack.enter_context(local)
        try:
            dask_client = stack.enter_context(Client(address, timeout=CONNECT_S, set_as_default=False))  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError):
            raise SettingsError(
                "No Dask scheduler answers at --scheduler. Start one (dask scheduler), and give it as tcp://host:8786."
            ) from None
        addresses = sorted(dask_client.nthreads())[:workers]
        if len(addresses) < (workers or 1):
            raise SettingsError(f"The scheduler has {len(addresses)} workers. Start {workers or 1} with: dask worker")
        if not scheduler:
            dask_client.run(worker.ignore_interrupts)
        found = dask_client.run(
            worker.check, access, -(-streams // len(addresses)), workers=addresses, on_error="return"
        )
        for number, name in enumerate(addresses):
            if fault := found[name]:
                cure = "" if isinstance(fault, MetaXError) else f" Install metax-bench {access.version} there."
                raise SettingsError(f"Worker {number} ({name}) cannot take part. {fault}{cure}")
        yield Cluster(dask_client, addresses, access)


def _log_left_over(job: Job, lines: list[bytes]) -> None:
    """Log the calls that the folder lacks, unless their level has since been begun again."""
    calls = [_decode_note(line).as_lost()[0] if line.startswith(b"[") else _decode(line) for line in lines]
    logged = logged_ids(job.folder.calls_file)
    latest = {(each.model, each.group, each.attempt) for each in last_attempts(read_attempts(job.folder))}
    for call in {call.id: call for call in calls}.values():  # a line follows its note, and replaces it
        if call.id not in logged and (call.qualified_model, call.group, call.attempt) in latest:
            job.write(call)


class Cluster:
    """Its coroutines run on the engine's loop, which has nothing to time in the writer's process."""

    def __init__(self, dask_client: Any, addresses: list[str], access: Access) -> None:
        self._dask, self._addresses, self._access = dask_client, addresses, access
        self.size = len(addresses)

    async def _on_dask_loop(self, method: Callable[..., Any], *arguments: object, **keywords: object) -> Any:
        async def call() -> Any:
            return await method(*arguments, asynchronous=True, **keywords)

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), self._dask.loop.asyncio_loop))

    async def _ask(self, number: int, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function on one worker. Dask would try a dead one for half a minute, so look whether it has left."""
        address = self._addresses[number]
        asking = asyncio.create_task(self._on_dask_loop(self._dask.run, function, *arguments, workers=[address]))
        try:
            async with asyncio.timeout(PATIENCE_S):
                while not (await asyncio.wait([asking], timeout=0.5))[0]:
                    if address not in await self._on_dask_loop(self._dask.nthreads):
                        raise ConnectionError
            return asking.result()[address]
        except Exception as error:
            raise LostError(Flag.of("worker_lost", worker=number, cause=type(error).__name__)) from None
        finally:
            asking.cancel()

    async def _clock(self, number: int) -> Clock:
        """The worker read its clock at some moment of a round trip, so the shortest trip says most."""
        readings = []
        for _ in range(CLOCK_READINGS):
            before, theirs, after = wall_time(), await self._ask(number, worker.clock), wall_time()
            readings.append(((after - before) / 2, theirs - (before + after) / 2))
        within, offset = min(readings)
        return Clock(number, round(offset * 1e3, 3), round(within * 1e3, 3))

    async def clocks(self, job: Job, level: Level) -> list[Clock]:
        """Those of the workers that this level can keep busy; none if one is lost.

        First, each hands in what it still holds for a writer that died.
        """
        try:
            for number in range(self.size):
                if lines := await self._ask(number, worker.left_over, job.plan.run_id):
                    _log_left_over(job, lines)
            return [await self._clock(number) for number in range(min(self.size, level.width, level.count))]
        except LostError as error:
            job.stop(*error.args)
            return []

    async def run_level(self, job: Job, level: Level, clocks: list[Clock]) -> None:
        """Start all shares at one instant, and write what they report. Each may spend its part of what is left."""
        waiting, start, cancelled = {clock.worker for clock in clocks}, 0.0, False
        level.begin(job)

        async def follow(clock: Clock) -> None:
            nonlocal start
            share, orders = dataclasses.replace(level, worker=clock.worker, workers=len(clocks)), Orders()
            budget = job.budget and job.budget.left * share.own_width / level.width
            notes = str(job.note_file_for_worker())
            await self._ask(clock.worker, worker.begin, self._access, job.plan, share, budget, notes)
            while True:
                orders.stop, orders.cancel = job.stopped or job.refused.get(level.model), cancelled
                orders.start = start + clock.offset_ms / 1e3 if start else None
                report: Report = await self._ask(clock.worker, worker.report, job.plan.run_id, orders)
                for line in report.lines:
                    with contextlib.suppress(EvidenceError):  # the job stops, and the call's note remains
                        job.note(_decode_note(line)) if line.startswith(b"[") else job.write(_decode(line))
                orders.received += len(report.lines)
                if report.stopped and report.stopped != job.refused.get(level.model):
                    spent = job.budget if report.stopped.code == "budget" else None
                    share_of = {"case": "budget", "limit": spent.limit} if spent else {}
                    job.stop(Flag.of("worker_stopped", worker=clock.worker, reason=report.stopped, **share_of))
                if report.ready:
                    waiting.discard(clock.worker)
                    start = start or (0.0 if waiting else wall_time() + LEAD_S)
                if report.done and not report.lines:
                    return
                await asyncio.sleep(0 if report.done else POLL_S)

        async def follow_or_stop(clock: Clock) -> None:
            try:
                await follow(clock)
            except LostError as error:
                job.stop(*error.args)

        following = asyncio.gather(*map(follow_or_stop, clocks))
        try:
            await asyncio.shield(following)
        except asyncio.CancelledError:
            cancelled = True
            job.stop(Flag("interrupted"))
            await following
            raise
