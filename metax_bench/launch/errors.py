"""How a launched server fails."""

from typing import Any, NamedTuple

from metax_bench.errors import MetaXError
from metax_bench.evidence.flags import Flag
from metax_bench.launch.wording import WORDING


class Remains(NamedTuple):
    """What stopping a server may have left."""

    left_up: str | None = None  # its id in the ledger, if `down` failed
    gone_at: float = 0  # when one whose stop was not confirmed will have ended by itself, in seconds since 1970


def cause(case: str, **params: object) -> Flag:
    """Why a server failed, as data that a report can put into its own language."""
    return Flag.of("launch", case=case, **params)


def _in_english(params: dict[str, Any]) -> str:
    inner = {name: _in_english(value["params"]) for name, value in params.items() if isinstance(value, dict)}
    return WORDING[f"launch.{params['case']}"][0].format_map(params | inner)


class LaunchError(MetaXError):
    """A server did not start, or ended while it was needed. `cause` and `log` hold no secret, and may be published.

    `reason` is the cause in English. `seconds` is how long the attempt lasted, which is what an hourly price is paid
    for. `cut_off` says that it was the way to the server that broke, and not the server.
    """

    def __init__(self, cause: Flag, log: str = "", cut_off: bool = False) -> None:
        self.cause, self.reason, self.log, self.cut_off = cause, _in_english(cause.params), log, cut_off
        super().__init__(f"{self.reason} The end of its log:\n{log}" if log else self.reason)
        self.seconds, self.remains = 0.0, Remains()
