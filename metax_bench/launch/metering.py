"""Watching a run's launched servers: each start goes into the evidence, and their time counts against the budget."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from metax_bench.client.targets import public_url
from metax_bench.client.wire.engine import engine
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.launches import LAUNCHES, Start, read_starts, rent_of
from metax_bench.launch.log import tell

if TYPE_CHECKING:
    from metax_bench.client.group import ClientGroup
    from metax_bench.launch.server import Server
    from metax_bench.load.job import Job

LOOK_S, SAVE_S = 0.1, 1.0


def servers_of(clients: "ClientGroup | None") -> dict[str | None, "Server"]:
    targets = {name: client.target for name, client in clients.clients.items()} if clients else {}
    if not all(target.started for target in targets.values()):
        raise SettingsError("A target's server has not been started, so it can be planned but not measured.")
    return {name: target.server for name, target in targets.items() if target.server}


def check_same_images(folder: RunFolder, servers: dict[str | None, "Server"]) -> None:
    for start in read_starts(folder):
        if (server := servers.get(start.target)) and server.record.image_digest != start.image_digest:
            raise SettingsError(
                f"Cannot resume {folder}: {server.record.image} is no longer the image {start.image_digest}. "
                "Restore it, or start a new run."
            )


class _Meter:
    def __init__(self, job: "Job", servers: dict[str | None, "Server"]) -> None:
        self._job, self._servers, self._earlier = job, servers, read_starts(job.folder)
        self._starts = {
            name: Start(
                target=name,
                url=public_url(server.url),
                started=timestamp(server.started),
                ready_s=server.record.ready_s,
                image_digest=server.record.image_digest,
                tunnel=server.record.tunnel,
                container=server.record.container,
            )
            for name, server in servers.items()
        }
        self.charge(sum(rent_of(job.plan, self._earlier).values()))

    def charge(self, amount: float) -> None:
        def add() -> None:
            assert self._job.budget
            self._job.budget.spent += amount

        if self._job.budget and amount:
            engine().loop.call_soon_threadsafe(add)  # where calls are charged

    def count(self) -> None:
        for name, server in self._servers.items():
            start, seconds = self._starts[name], server.unbilled_s()
            start.seconds, start.left_up = start.seconds + seconds, bool(server.remains.left_up)
            self.charge(seconds / 3600 * (server.record.price_per_hour or 0))

    def look(self) -> None:
        self.count()
        budget = self._job.budget
        for server in self._servers.values():
            if time.time() > server.last_call_at:
                spent = Flag.of("budget", limit=budget.limit) if budget and server.limited_by_budget else None
                self._job.stop(spent or Flag("lifetime"))
        self.look_for_failures(probe=False)

    def look_for_failures(self, probe: bool) -> None:
        job = self._job
        for name, server in self._servers.items():
            if not self._starts[name].ended and (failure := server.failure(probe)):
                job.stop(Flag.of("server_ended", cause=failure.cause, **({"target": name} if name else {})))
                self._starts[name].ended = failure.reason
                tell(str(failure))

    def save(self) -> None:
        own = (msgspec.structs.replace(each, seconds=round(each.seconds, 3)) for each in self._starts.values())
        self._job.folder.observe(LAUNCHES, [*self._earlier, *own])

    def watch(self, over: threading.Event) -> None:
        priced, saved = any(server.record.price_per_hour for server in self._servers.values()), time.monotonic()
        while not over.wait(LOOK_S):
            self.look()
            if priced and time.monotonic() - saved > SAVE_S:  # so that a killed run still knows what it has spent
                saved = time.monotonic()
                with contextlib.suppress(MetaXError):
                    self.save()

    def after_stop(self) -> None:
        """Stopping is paid for too. A folder that has been sealed meanwhile stays as it is."""
        self.count()
        with contextlib.suppress(MetaXError, OSError):
            if self._job.folder.plan_file.exists():
                with self._job.folder.exclusive():
                    self.save()


@contextlib.contextmanager
def metered(job: "Job", servers: dict[str | None, "Server"]) -> Iterator[None]:
    if not servers:
        yield
        return
    meter, over = _Meter(job, servers), threading.Event()
    meter.look()
    meter.save()
    (watcher := threading.Thread(target=meter.watch, args=[over], daemon=True)).start()
    try:
        try:
            yield
        finally:
            over.set()
            watcher.join()
        meter.look_for_failures(probe=not job.stopped)
    finally:
        meter.count()
        meter.save()
        for server in servers.values():
            server.after_stop = meter.after_stop
