"""Which streams of a crowd are read in batches, and how long each may lie unread.

A read costs several times what parsing its chunk does. The kernel keeps only the stamp of the last bytes in a socket,
so a batch loses the gaps between its chunks, but not the time of the first token or of the end. The gaps then come
from a sample of the streams, chosen by lot before anything is known of their replies.
"""

import math
from time import perf_counter as now

from metax_bench.client.wire.exchange import Exchange

CROWD, SAMPLE = 256, 64  # with more calls in flight than the first, about the second are still read on arrival
# An end that was not foreseen keeps its time, but is seen about two gaps late, which delays a closed loop's next call.
FEWEST_GAPS_OF_AGE = 24
MOST_UNREAD_CHUNKS, LONGEST_PAUSE_S = 32, 2.0
MOST_UNREAD_BYTES = 16_384  # a quarter of a new connection's window: a full one would hold the server back
# An end is read on arrival from this far ahead. A server that uses Nagle's algorithm holds chunks back for as long as
# the kernel delays its acknowledgement of unread ones.
LAST_CHUNKS, DELAYED_ACK_S = 2, 0.04
ALIKE = 1.2  # replies whose lengths differ by less than this ratio have an end that can be foreseen
LINGERING_S, LINGERING_SHARE = 0.001, 1 / 8


class Batching:
    """Learns from a crowd's finished replies where the others will end, and has those ends read on arrival."""

    def __init__(self) -> None:
        self._in_flight = 0
        self._forget()

    def _forget(self) -> None:
        self._shortest, self._longest = math.inf, 0.0  # in chunks for each token of the cap
        self._ends = self._apart = self._lingering = 0
        self._gap_s = 0.0  # of the latest stream, for one that has yet to show its own

    def begin(self) -> None:
        if not self._in_flight:
            self._forget()
        self._in_flight += 1

    def end(self) -> None:
        self._in_flight -= 1

    def leaves_out(self, exchange: Exchange) -> bool:
        """Whether a stream that has had its first token is outside the sample."""
        return self._in_flight > CROWD and exchange.draw is not None and exchange.draw >= SAMPLE / self._in_flight

    def learn(self, exchange: Exchange) -> None:
        """Take note of a reply that has been parsed to its end."""
        if exchange.complete and (times := exchange.reader.token_times):
            length = len(times) / (exchange.cap or 1)
            self._shortest, self._longest = min(self._shortest, length), max(self._longest, length)
            if not exchange.resting:
                self._ends += 1
                self._apart += exchange.latest > times[-1]
                self._lingering += exchange.latest - times[-1] > LINGERING_S

    def pause(self, exchange: Exchange) -> tuple[float, float] | None:
        """How long a stream outside the sample may now lie unread, and the gap between its chunks, in seconds."""
        times, age_s = exchange.reader.token_times, now() - (exchange.sent or 0)
        chunks, flowed_s = len(times), times[-1] - times[0]
        gap_s = flowed_s / (chunks - 1) if flowed_s else self._gap_s
        if not gap_s:
            return None
        to_come = (self._shortest if self._longest else 1) * (exchange.cap or 1) - chunks
        to_come -= LAST_CHUNKS + DELAYED_ACK_S / gap_s
        unread = min(MOST_UNREAD_CHUNKS, chunks * MOST_UNREAD_BYTES / exchange.size)
        if to_come > 0:
            unread = min(unread, 0.8 * to_come)
        elif self._longest < ALIKE * self._shortest or age_s < FEWEST_GAPS_OF_AGE * gap_s:
            return None
        elif self._lingering > LINGERING_SHARE * self._ends or self._apart > self._ends / 2:
            return None  # a batch would give the last token the time of the end, or keep that end waiting for us
        self._gap_s = gap_s
        pause_s = min(unread * gap_s, LONGEST_PAUSE_S)
        return (pause_s, gap_s) if pause_s > 1.5 * gap_s else None
