"""The user's program, run as their shell would run it, but with the recorder's address and without the real key."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from metax_bench.client.result import SURELY_SECRET
from metax_bench.client.targets import Target

SIGNALLED = 128  # a shell adds it to the number of the signal that ended a program
ENDED_BY_CTRL_C = 0xC000013A  # on Windows


def environment(target: Target, url: str, key: str) -> dict[str, str]:
    """Ours, less every variable that holds the target's key, under whatever name."""
    named = [value.strip()[4:] for value in target.options.headers.values() if value.strip().startswith("env:")]
    secrets = [secret for secret in target.secrets if len(secret) >= SURELY_SECRET]
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in (target.key_env, *named) and value.strip() != target.key and not any(s in value for s in secrets)
    }
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    proxied = any(name.lower() in ("http_proxy", "all_proxy") for name in kept) and not direct.startswith("*,")
    return {
        **{name: value for name, value in kept.items() if name != "ANTHROPIC_AUTH_TOKEN"},
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), key),
        **dict.fromkeys(("NO_PROXY", "no_proxy") if proxied else (), direct),
        "ANTHROPIC_BASE_URL": url,
    }


def _has_it_already(number: int) -> bool:
    """Whether the signal is one that a terminal sends to the program as well as to us."""
    if sys.platform == "win32":
        return True
    if number != signal.SIGINT:
        return False
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


class Process:
    def __init__(self, executable: str, command: Sequence[str]) -> None:
        self._executable, self._command = executable, command
        self._child: subprocess.Popen[bytes] | None = None
        self.interrupted = False

    def run(self, variables: dict[str, str]) -> int:
        """Its exit code. It shares our terminal, our standard streams and any other file that our shell opened."""
        self._child = subprocess.Popen(self._command, executable=self._executable, env=variables, close_fds=False)
        code = self._child.wait()
        code = -signal.SIGINT if code == ENDED_BY_CTRL_C else code
        self.interrupted |= code < 0
        return SIGNALLED - code if code < 0 else code

    def pass_on(self, number: int) -> None:
        """While the program runs, what a signal means is for it to decide."""
        if not self._child or self._child.returncode is not None:
            raise KeyboardInterrupt
        self.interrupted = True
        if not _has_it_already(number):
            self._child.send_signal(number)
