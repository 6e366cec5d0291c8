"""One request and its reply on the wire: the instants, and the stamped bytes that wait to be parsed."""

from time import perf_counter as now

from metax_bench.client.wire.tls import Tls
from metax_bench.clocks import wall_time

MAX_REPLY_BYTES = 256 << 20


class WireError(Exception):
    """An exchange failed below the level of its content. `kind` becomes the record's `error_kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Pacer:
    """Decides when a request that is ready may be sent. This one never holds it back."""

    async def wait(self) -> float:
        """Return, once the request may go, the instant (`time.perf_counter`) at which it was due."""
        return now()

    def replied(self) -> None:
        """The server has finished a successful reply, which is yet to be parsed and logged."""

    def leave(self) -> None:
        """The call has been logged. This follows every `wait` that returned."""


class Reader:
    """Takes a reply's body. This one just keeps it."""

    eager = False  # whether it wants each piece at once, not in batches

    def __init__(self) -> None:
        self.body = bytearray()
        self.token_times: list[float] = []  # of each chunk that carried content, reasoning or a tool call

    def begin(self, status: int, headers: dict[str, str]) -> None:
        """The reply's head has arrived."""

    def feed(self, times: list[float], pieces: list[bytes]) -> None:
        self.body += b"".join(pieces)

    def broke(self, failure: WireError) -> None:
        """For a listener: no more will come."""


class Exchange:
    """Instants are seconds of `time.perf_counter`."""

    def __init__(self, reader: Reader, body: bytes = b"", pacer: Pacer | None = None) -> None:
        self.reader, self.body, self.pacer = reader, body, pacer or Pacer()
        self.listener: Reader | None = None  # gets the same bytes, as they come
        self.timeout_s: float | None = None  # instead of the pool's
        self.patient = False  # whether the time-out limits each silence, and not the whole
        self.draw: float | None = None  # its lot in the sample of a crowd; without one, it is never read in batches
        self.cap: int | None = None  # on the reply's tokens
        self.resting = False  # whether its socket is being left unread
        self.batched_after: float | None = None  # the last stamp before that first happened
        self.due: float | None = None  # None until the pacer has let it go
        self.sent: float | None = None
        self.wall = wall_time()
        self.latest = 0.0  # of the last bytes received, or of the failure
        self.connect_s: float | None = None
        self.queue_s: float | None = None
        self.lag_s = 0.0
        self.tls: Tls | None = None
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.complete = False
        self.failure: WireError | None = None
        self.times: list[float] = []
        self.pieces: list[bytes] = []
        self.size = 0

    def begin(self, status: int) -> None:
        self.status = status
        for reader in filter(None, (self.reader, self.listener)):
            reader.begin(status, self.headers)

    def hand_over(self) -> None:
        """Give the reader the pieces that have gathered."""
        times, pieces, self.times = self.times, self.pieces.copy(), []
        self.pieces.clear()
        self.size += sum(map(len, pieces))
        if self.size > MAX_REPLY_BYTES:
            raise WireError("too_large", f"The reply passed the limit of {MAX_REPLY_BYTES >> 20} MiB")
        self.reader.feed(times, pieces)
        if self.listener:
            self.listener.feed(times, pieces)

    def fail(self, failure: WireError) -> None:
        if not self.complete and not self.failure:
            self.failure, self.latest = WireError(failure.kind, str(failure)), now()  # no traceback, so no cycle
            if self.listener:
                self.listener.broke(self.failure)

    def ms(self, instant: float | None) -> float | None:
        """Milliseconds from writing the request to an instant."""
        return None if instant is None or self.sent is None else milliseconds(instant - self.sent)


def milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1e3, 3)
