"""How a launched server fails."""

from typing import NamedTuple

from metax_bench.errors import MetaXError


class Remains(NamedTuple):
    """What stopping a server may have left."""

    left_up: str | None = None  # its id in the ledger, if `down` failed
    gone_at: float = 0  # when one whose stop was not confirmed will have ended by itself, in seconds since 1970


class LaunchError(MetaXError):
    """A server did not start, or ended while it was needed. `reason` and `log` hold no secret, and may be published.

    `seconds` is how long the attempt lasted, which is what an hourly price is paid for. `cut_off` says that it was
    the way to the server that broke, and not the server.
    """

    def __init__(self, reason: str, log: str = "", cut_off: bool = False) -> None:
        super().__init__(f"{reason} The end of its log:\n{log}" if log else reason)
        self.reason, self.log, self.cut_off = reason, log, cut_off
        self.seconds, self.remains = 0.0, Remains()
