"""Listening on this machine alone."""

import os
import socket

from metax_bench.errors import SettingsError


def listen(port: int, backlog: int | None = None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=backlog)
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise SettingsError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from None
