"""A server that an `up` command brings up somewhere, and a `down` command removes."""

import contextlib
import os
import subprocess
import sys
import time

import httpx2
import msgspec

from metax_bench.client.targets import parse_url
from metax_bench.errors import SettingsError
from metax_bench.evidence.flags import Flag
from metax_bench.launch import keeper
from metax_bench.launch.commands import arguments_for
from metax_bench.launch.errors import Remains, cause
from metax_bench.launch.ledger import CONTEXT, Entry
from metax_bench.launch.log import tell
from metax_bench.launch.secrets import without_secrets
from metax_bench.launch.way import Way


class Provisioned(Way):
    def start(self) -> httpx2.URL:
        url, section = self.take_port(), self.section
        arguments_for(section.up), arguments_for(section.down)  # refused now, if this system cannot run them
        if url and url.host in ("127.0.0.1", "localhost", "::1"):
            self.check_port_free(url)
        self._entry = Entry(
            id=self.id,
            down=section.down,
            shown=without_secrets(section.down),
            folder=str(self.spec.folder),
            env={name: os.environ[name] for name in CONTEXT if name in os.environ} | section.env,
            since=time.time(),
            until=self.ends_at,
            price_per_hour=section.price_per_hour or 0,
            currency=section.currency,
        )
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", keeper.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self.environment(),
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._keeper.stdin and self._keeper.stdout
        self.stack.callback(self._take_down)
        with self._keeper.stdout:
            self.log.follow(self._keeper.stdout)
        self._keeper.stdin.write(msgspec.json.encode(keeper.Order(section.up, section.grace_s, self._entry)) + b"\n")
        self._keeper.stdin.flush()
        self.wait_for(lambda: "up" in self.log.marks)
        code, _, printed = self.log.marks["up"].partition(" ")
        if code != "0":
            raise self.failure(cause("up_failed", code=int(code)))
        with contextlib.suppress(SettingsError):
            return url or parse_url(printed, "The endpoint")
        raise self.failure(cause("no_endpoint"))

    def ended(self) -> Flag | None:
        if "leaving" in self.log.marks or self._keeper.poll() is not None:
            return cause("keeper_ended")
        return None

    def is_cut_off(self) -> bool:
        return bool(self.ended())

    def _take_down(self) -> None:
        """A Ctrl-C ends only our waiting, and the keeper carries on."""
        assert self._keeper.stdin
        with contextlib.suppress(OSError):
            self._keeper.stdin.close()
        self._keeper.wait()
        self.log.settle()
        if "tried" not in self.log.marks and self._entry.file.exists():  # the keeper was killed
            with self._entry.held(patience_s=-1):
                self.log.add(self._entry.take_down(self.environment())[1])
        if self._entry.file.exists():
            self.remains = Remains(left_up=self.id)
            tell(f"{self.log.end()}\n`down` failed, so the server may still cost money. Try again: metax-bench down")
