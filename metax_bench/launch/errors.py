"""How a launched server fails."""

from metax_bench.errors import MetaXError


class LaunchError(MetaXError):
    """A server did not start, or ended while it was needed. `reason` and `log` hold no secret, and may be published.

    `seconds` is how long the attempt lasted, which is what an hourly price is paid for. `left_up` says that `down` failed.
    """

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(f"{reason} The end of its log:\n{log}" if log else reason)
        self.reason, self.log, self.seconds, self.left_up = reason, log, 0.0, False
