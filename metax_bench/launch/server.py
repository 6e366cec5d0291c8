"""A launched server's life: started once however many use it, waited for, and stopped when the last lets go."""

import contextlib
import dataclasses
import math
import os
import threading
import time
from collections.abc import Callable, Iterator

from metax_bench.client.chat import MetaXClient
from metax_bench.client.targets import Target
from metax_bench.config.settings import shown
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Launch
from metax_bench.launch.errors import LaunchError, Remains, cause
from metax_bench.launch.far import Far
from metax_bench.launch.ledger import wait_for_downs
from metax_bench.launch.local import Local
from metax_bench.launch.log import ServerLog, tell
from metax_bench.launch.permission import UNNAMED_MODEL, check_agreed, check_source, permission
from metax_bench.launch.provisioned import Provisioned
from metax_bench.launch.record import record_of
from metax_bench.launch.secrets import secrets_of
from metax_bench.launch.section import LaunchSpec
from metax_bench.text import clipped, number, one_line

PROBE_TIMEOUT_S, PROBE_PAUSE_S = 10.0, 0.1

_running: dict[str, "Server"] = {}
_counting = threading.RLock()


def _is_ready(client: MetaXClient, path: str) -> bool:
    """/health comes first, since llama.cpp lists its model while it is still loading. Not every server has it."""

    def status(address: str) -> int:
        return client.engine.run(client.get(address)).status or 503

    root = client.target.url.copy_with(userinfo=b"", query=None)
    if path:
        return 200 <= status(str(root.join(path))) < 300
    health = status(client.target.base_url.removesuffix("/v1") + "/health")
    return health < 500 and status("/models") < 500


class Server:
    def __init__(self, spec: LaunchSpec, record: Launch, secrets: list[str]) -> None:
        section, launch_id = spec.section(), f"metax-bench-{os.urandom(5).hex()}"
        paid_s = 3600 * (permission().hours or math.inf) if section.price_per_hour else math.inf
        paid_s -= min(30, paid_s / 20)  # stopping takes time too
        longest_s = 3600 * (section.max_hours or math.inf)
        self.started, self.limited_by_budget = time.time(), paid_s < longest_s
        life_s = min(paid_s, longest_s)
        self.last_call_at = self.started + life_s - min(30, life_s / 20)  # so that calls in flight can finish
        kind = Provisioned if section.up else Far if section.ssh or section.image else Local
        self._way = kind(spec, launch_id, record, ServerLog(launch_id, secrets), self.started + life_s)
        self.record, self.users = self._way.record, 0
        self.after_stop: Callable[[], None] = lambda: None
        self._billed_to, self._stopping, self._stopped = self.started, threading.Lock(), threading.Event()

    @property
    def remains(self) -> Remains:
        return self._way.remains

    @property
    def log(self) -> str:
        return self._way.log.end()

    def start(self, target: Target) -> None:
        way, began = self._way, time.monotonic()
        command = one_line(self.record.command)
        tell(f"Starting `{clipped(command, 200)}`. Its log: {shown(way.log.path)}")
        try:
            self.url = way.start()
            self._reached = dataclasses.replace(target, url=self.url, launch=None)
            with MetaXClient(self._reached, timeout_s=PROBE_TIMEOUT_S) as client:
                way.wait_for(lambda: _is_ready(client, way.section.ready_path), PROBE_PAUSE_S)
            self.record.ready_s = round(time.monotonic() - began, 3)
            if not way.holds_port():
                raise way.busy()
            if why := way.ended():
                raise way.failure(why)
        except BaseException as error:
            self.stop(quietly=isinstance(error, LaunchError) and not self.record.down)
            if isinstance(error, LaunchError):
                error.seconds, error.remains = self.unbilled_s(), self.remains
            raise
        tell(f"Ready after {number(self.record.ready_s)} s.")
        if way.ends_at < math.inf:
            threading.Thread(target=self._expire, daemon=True).start()

    def _expire(self) -> None:
        while not self._stopped.wait(0.25):
            if time.time() > self._way.ends_at:
                self.stop()

    def _answers(self) -> bool:
        until = time.monotonic() + PROBE_TIMEOUT_S
        with MetaXClient(self._reached, timeout_s=PROBE_TIMEOUT_S) as client:
            while not _is_ready(client, self._way.section.ready_path):
                if self.failure() or time.monotonic() > until:
                    return False
                time.sleep(PROBE_PAUSE_S)
        return True

    def failure(self, probe: bool = False) -> LaunchError | None:
        """Why the server is gone, if it is. That is cheap to learn while it runs, unless it is also to be `probe`d.

        A dying server fails its calls before its end is seen, and the end of what `up` started is never seen.
        """
        if probe and not self.failure() and not self._answers():
            return self.failure() or self._way.failure(cause("silent"))
        if time.time() > self._way.ends_at:
            return LaunchError(cause("life_over"))
        return self._way.failure(why) if (why := self._way.ended()) else None

    def unbilled_s(self) -> float:
        """The seconds since this was last asked, so that each is charged to one run."""
        with _counting:
            since, self._billed_to = self._billed_to, self._stopped_at if self._stopped.is_set() else time.time()
            return max(0.0, self._billed_to - since)

    def stop(self, quietly: bool = False) -> None:
        with self._stopping:
            if not self._stopped.is_set():
                try:
                    if not quietly:
                        tell("Running `down`." if self.record.down else "Stopping the server.")
                    self._way.stack.close()
                finally:
                    self._stopped_at = time.time()
                    self._stopped.set()


@contextlib.contextmanager
def _shared(spec: LaunchSpec, start: Callable[[], Server]) -> Iterator[Server]:
    """A second copy would find the cards taken: as when a cell is run twice, or an agent's tool opens its target."""
    key = repr([os.getpid(), spec.file and spec.file.resolve(), spec.endpoint(), spec.section()])
    with _counting:
        if server := _running.get(key):
            server.users += 1
    if server and server.failure():
        server.stop()
        server = None
    if not server:
        server = start()
        server.users, _running[key] = 1, server
    try:
        yield server
    finally:
        with _counting:
            server.users -= 1
            if (last := not server.users) and _running.get(key) is server:
                del _running[key]
        if last:
            server.stop()
            server.after_stop()


@contextlib.contextmanager
def launched(spec: LaunchSpec, target: Target, by_setting: bool) -> Iterator[Target]:
    """A target whose key and options have been checked, with its server running."""
    if spec.sweep:
        raise SettingsError(
            "This target has a `sweep`, which makes it several servers, and only one can be used here. "
            "Measure them all with `metax-bench run` or `metax-bench study`, or take the sweep out."
        )
    if spec.file:
        check_source(spec.file)
    section = spec.section()
    secrets = secrets_of([*section.lines, spec.endpoint()], section.env, target.secrets)
    record = record_of(spec, secrets)

    def start() -> Server:
        check_agreed(record, by_setting, spec.file)
        if record.down:
            wait_for_downs(spec.folder)
        server = Server(spec, record, secrets)
        server.start(target)
        return server

    if not permission().start:
        yield dataclasses.replace(target, launch=record, default_model=target.default_model or UNNAMED_MODEL)
        return
    with _shared(spec, start) as server:
        yield dataclasses.replace(target, url=server.url, launch=server.record, server=server, withheld=secrets)
