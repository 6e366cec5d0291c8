"""The server that METAX_TARGET launches for an MCP client. The user's --yes starts it, and no tool ever does."""

import contextlib
import threading
from typing import NoReturn

from metax_bench.client.targets import open_target, spec_of
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.launch.permission import launching


class HeldServer:
    """It starts in the background, since a client waits only seconds for the handshake."""

    def __init__(self, yes: bool) -> None:
        self._stack, self._settled = contextlib.ExitStack(), threading.Event()
        self._error: Exception = SettingsError(
            "METAX_TARGET names a file that starts a server, which is not running, and no tool starts one. "
            "The user can start metax-bench-mcp again, with --yes."
        )
        if yes:
            threading.Thread(target=self._start, daemon=True).start()
        else:
            self._settled.set()

    def _start(self) -> None:
        try:
            if spec_of(None).launch:
                with launching(yes=True):
                    self._stack.enter_context(open_target(None))
        except (MetaXError, OSError) as error:
            self._error = error
        finally:
            self._settled.set()

    def _refuse(self, question: str) -> NoReturn:
        raise self._error

    def joined(self, cancel: threading.Event) -> contextlib.AbstractContextManager[None]:
        """For a tool: it shares the server if that runs, and otherwise learns why not."""
        while not self._settled.wait(0.1):
            if cancel.is_set():
                raise KeyboardInterrupt
        return launching(ask=self._refuse)

    def close(self) -> None:
        """One that is still starting ends with this process."""
        self._stack.close()
