"""One keep-alive connection. `ssl` does the TLS and httptools the framing; we keep the socket for its time stamps."""

import asyncio
import contextlib
import socket
import ssl
from time import perf_counter as now

import httptools

from metax_bench.client.wire.batching import Batching
from metax_bench.client.wire.engine import Engine
from metax_bench.client.wire.exchange import Exchange, WireError
from metax_bench.client.wire.poller import Haste
from metax_bench.client.wire.tls import Tls
from metax_bench.clocks import wall_time
from metax_bench.sockets import socket_failure

PIECES_PER_BATCH = 256  # parsing this many takes about half a millisecond
PIECES_PER_LOOK = 4  # at whether a stream outside the sample may rest
MAX_HEAD_BYTES = 1 << 20
PROMPT_CLOSE_S = 0.1


class Connection:
    def __init__(
        self, engine: Engine, sock: socket.socket, tls: Tls | None, connect_s: float, batching: Batching
    ) -> None:
        self.socket, self._tls, self._engine, self._batching = sock, tls, engine, batching
        self.connect_s: float | None = connect_s  # charged to the first call that uses it
        self.idle_since: float | None = None
        self.open = True
        self.closes_unannounced = False  # whether the server hangs up after a reply without saying that it will
        self._exchange: Exchange | None = None
        self._parser: httptools.HttpResponseParser | None = None
        self._unsent = memoryview(b"")
        engine.poller.watch(self)

    def send(self, request: bytes, exchange: Exchange) -> asyncio.Future[None]:
        """Write a request. The future is done when its reply is complete or has failed."""
        self.on_body = exchange.pieces.append  # the parser then runs no Python for a chunk
        self._exchange, self._parser = exchange, httptools.HttpResponseParser(self)
        self._done: asyncio.Future[None] = self._engine.loop.create_future()
        self._batch, self._head_bytes, self._reusable = 1, 0, False
        self._left_out: bool | None = None  # of a crowd's sample; decided at the first token
        self._engine.poller.prefer(self, Haste.FIRST)
        if exchange.body:
            exchange.connect_s, self.connect_s = self.connect_s, None
        if self._tls:
            exchange.tls, request = self._tls, self._tls.encrypt(request)
        self._unsent, exchange.wall = memoryview(request), wall_time()
        exchange.sent = exchange.latest = now()
        self._write()
        if self._unsent:
            self._engine.loop.add_writer(self.socket, self._write_rest)
        return self._done

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[self.socket.send(self._unsent) :] or memoryview(b"")  # frees the request
        except BlockingIOError:
            pass
        except OSError:
            self._unsent = memoryview(b"")  # reading will find the cause, or the server's refusal

    def _write_rest(self) -> None:
        self._write()
        if not self._unsent:
            self._engine.loop.remove_writer(self.socket)

    def received(self, data: bytes, at: float, waited: float) -> None:
        exchange, ended = self._exchange, not data
        try:
            if self._tls and data:
                data, ended = self._tls.decrypt(data)
            if ended:
                self._note_close()
            if exchange is None or self._parser is None:
                if data or ended:  # an idle connection has nothing to say, but for TLS's session tickets
                    self.close()
                return
            if at > exchange.latest:
                exchange.latest = at
            if waited > exchange.lag_s and not exchange.resting:
                exchange.lag_s = waited
            if exchange.status is None:
                self._count_head(data)
            try:
                self._parser.feed_data(data)
            finally:
                exchange.times += [exchange.latest] * (len(exchange.pieces) - len(exchange.times))
            if exchange.complete:
                self._finish()
            elif ended:
                self._ended(exchange)
            elif exchange.resting or len(exchange.pieces) >= self._batch:
                exchange.hand_over()
                if not (exchange.reader.eager or exchange.listener):
                    self._plan_next_read(exchange)
        except ssl.SSLError as error:
            self.close(WireError("tls", f"TLS failed: {error.reason}"))
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.close(WireError("malformed", f"The reply is not valid HTTP: {error}"))
        except WireError as error:
            self.close(error)

    def _plan_next_read(self, exchange: Exchange) -> None:
        poller = self._engine.poller
        if self._left_out is None:
            self._left_out = poller.stamps_arrivals and self._batching.leaves_out(exchange)
            self._batch = PIECES_PER_LOOK if self._left_out else PIECES_PER_BATCH
        pause = self._batching.pause(exchange) if self._left_out else None
        if exchange.resting:
            poller.acknowledge(self)
        exchange.resting = pause is not None
        if pause:
            exchange.batched_after = exchange.batched_after or exchange.latest
            poller.rest(self, *pause)
        else:
            poller.prefer(self, Haste.SPARE if self._left_out else Haste.EVERY)

    def _count_head(self, data: bytes) -> None:
        self._head_bytes += len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            raise WireError("too_large", "The reply's headers passed the limit of 1 MiB")

    def _ended(self, exchange: Exchange) -> None:
        framed = "content-length" in exchange.headers or "transfer-encoding" in exchange.headers
        exchange.complete = exchange.status is not None and not framed  # then the close is what ends the body
        kind, when = ("truncated", "in the middle of") if exchange.status else ("disconnected", "before")
        self.close(WireError(kind, f"The server closed the connection {when} its reply"))

    def _note_close(self) -> None:
        unanswered = self._exchange is None or self._exchange.status is None
        if unanswered and self.idle_since and now() - self.idle_since < PROMPT_CLOSE_S:
            self.closes_unannounced = True

    def lost(self, error: OSError) -> None:
        self._note_close()
        kind = "truncated" if self._exchange and self._exchange.status else "disconnected"
        self.close(WireError(kind, f"The connection broke: {socket_failure(error)}"))

    def on_header(self, name: bytes, value: bytes) -> None:
        assert self._exchange
        self._exchange.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        assert self._exchange and self._parser
        if (status := self._parser.get_status_code()) >= 200:  # 1xx only announces the reply
            self._exchange.begin(status)

    def on_message_complete(self) -> None:
        assert self._exchange and self._parser
        self._exchange.complete = self._exchange.status is not None
        if self._exchange.body and self._exchange.headers.get("server") == "llama.cpp":
            self.closes_unannounced = True  # known beforehand, so that not even one call finds it out
        self._reusable = self._parser.should_keep_alive() and not self._unsent

    def _finish(self) -> None:
        self._exchange = self._parser = None
        self.idle_since = now()
        if not self._done.done():
            self._done.set_result(None)
        if not self._reusable:
            self.close()

    def close(self, failure: WireError | None = None) -> None:
        if self.open:
            self.open = False
            self._engine.poller.forget(self)
            if self._unsent:
                with contextlib.suppress(OSError):
                    self._engine.loop.remove_writer(self.socket)
            self.socket.close()
        if self._exchange:
            self._exchange.fail(failure or WireError("cancelled", "The call was cancelled"))
            self._finish()
