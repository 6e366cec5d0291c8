"""A target's connections: opened when needed, reused when idle, never capped and never retried."""

import asyncio
import contextlib
import socket
import ssl
from functools import cached_property
from time import perf_counter as now

import h11
import httpx2

from metax_bench.client.targets import Target, port_of
from metax_bench.client.wire.batching import Batching
from metax_bench.client.wire.connection import Connection
from metax_bench.client.wire.engine import Engine
from metax_bench.client.wire.exchange import Exchange, WireError
from metax_bench.client.wire.poller import READ_SIZE
from metax_bench.client.wire.stalls import Stalls
from metax_bench.client.wire.tls import Tls
from metax_bench.errors import SettingsError
from metax_bench.sockets import socket_failure

MAX_IDLE_S = 4.0  # many servers hang up after 5 s, and a request that crosses their close would fail


async def _while_it_progresses(exchange: Exchange, ended: asyncio.Future[None], silence_s: float) -> None:
    while not ended.done():
        exchange.hand_over()
        progressed = (exchange.reader.token_times or [exchange.sent or 0])[-1]  # a keep-alive does not count
        if (left_s := progressed + silence_s - now()) <= 0:
            raise TimeoutError
        await asyncio.wait([ended], timeout=left_s)


class Pool:
    def __init__(self, engine: Engine, target: Target, timeout_s: float) -> None:
        self._engine, self._target, self._timeout_s = engine, target, timeout_s
        self._idle: list[Connection] = []
        self._stalls, self.batching = Stalls(engine.loop), Batching()
        self._reuse = True  # until the server is seen to hang up unannounced
        self._address: tuple[socket.AddressFamily, tuple[object, ...]] | None = None

    async def carry(self, head: bytes, exchange: Exchange) -> None:
        """Send a request when its pacer lets it go and wait for the reply. What went wrong is left on the exchange."""
        exchange.due = await exchange.pacer.wait()
        self._engine.poller.catch_up()  # a wave of long requests takes longer to write than a first token to come
        exchange.queue_s = max(0.0, now() - exchange.due)
        connection = self._reusable()
        began, limit_s = self._stalls.begin(), exchange.timeout_s or self._timeout_s
        self.batching.begin()
        try:
            async with asyncio.timeout(limit_s) as deadline:
                connection = connection or await self._connect()
                ended = connection.send(head + exchange.body, exchange)
                if exchange.patient:
                    deadline.reschedule(None)
                    await _while_it_progresses(exchange, ended, limit_s)
                try:
                    await ended
                finally:
                    if exchange.resting and not exchange.complete and connection.open:
                        self._engine.poller.read(connection)  # what came in time must not count as missing
        except WireError as error:
            exchange.fail(error)
        except TimeoutError:
            lacking = "connection" if not connection else "further token" if exchange.patient else "complete reply"
            exchange.fail(WireError("timeout", f"No {lacking} within {limit_s:g} s"))
        finally:
            self.batching.end()
            exchange.lag_s = max(exchange.lag_s, self._stalls.end(began))
            if connection:
                self._take_back(connection, exchange)
        if exchange.complete and exchange.status == 200:
            exchange.pacer.replied()

    async def connect_ahead(self, count: int) -> None:
        """Have this many connections ready, so that a load can start all at once."""

        async def add() -> None:
            await self._engine.turn()
            with contextlib.suppress(WireError, TimeoutError):  # the call that needs it will meet this, and log it
                self._idle.append(await asyncio.wait_for(self._connect(), self._timeout_s))

        await asyncio.gather(*(add() for _ in range(count - len(self._idle))))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take_back(self, connection: Connection, exchange: Exchange) -> None:
        self._reuse &= not connection.closes_unannounced
        if self._reuse and exchange.complete and connection.open:
            self._idle.append(connection)
        else:
            connection.close()

    def _reusable(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.open:
                self._engine.poller.read(connection)  # the server may have hung up just now
            self._reuse &= not connection.closes_unannounced
            if connection.idle_since and (not self._reuse or now() - connection.idle_since > MAX_IDLE_S):
                connection.close()
            if connection.open:
                return connection
        return None

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        try:  # a certificate that the user names by its digest needs no authority
            return httpx2.create_ssl_context(verify=not self._target.options.cert_sha256)
        except OSError as error:
            raise SettingsError(f"Cannot load the certificates that SSL_CERT_FILE names: {error.strerror}.") from None

    async def _connect(self) -> Connection:
        url, proxy = self._target.url, self._target.proxy
        tls = Tls(self._tls_context, url.raw_host.decode()) if url.scheme == "https" else None
        peer, began = proxy or url, now()
        with contextlib.ExitStack() as on_failure:
            try:
                sock = on_failure.enter_context(await self._dial(peer))
                if tls and proxy:
                    await self._tunnel(sock)
                if tls:
                    await tls.handshake(sock)
                if tls and self._target.options.cert_sha256 not in ("", tls.certificate_sha256):
                    raise WireError(
                        "tls", f"The certificate of {url.host} has another digest: {tls.certificate_sha256}"
                    )
                if tls and self._target.attribution == "pinned":
                    tls.note_authority()
            except ssl.SSLError as error:
                reason = getattr(error, "verify_message", None) or error.reason
                pin = ". To accept this very certificate, give its digest with --cert-sha256"
                advice = pin if isinstance(error, ssl.SSLCertVerificationError) and not self._target.on_platform else ""
                raise WireError("tls", f"TLS with {url.host} failed: {str(reason).rstrip('.')}{advice}") from None
            except OSError as error:
                raise WireError(
                    "connect", f"Cannot connect to {peer.host}:{port_of(peer)}: {socket_failure(error)}"
                ) from None
            on_failure.pop_all()
        return Connection(self._engine, sock, tls, now() - began, self.batching)

    async def _dial(self, peer: httpx2.URL) -> socket.socket:
        """Connect to the address that worked last time, else to the first of the host's that answers."""
        if self._address:
            try:
                return await self._open(*self._address)
            except OSError:
                self._address = None
        found = await self._engine.loop.getaddrinfo(peer.raw_host.decode(), port_of(peer), type=socket.SOCK_STREAM)
        *others, last = [(family, address) for family, _, _, _, address in found]
        for other in others:
            with contextlib.suppress(OSError):
                return await asyncio.wait_for(self._open(*other), self._timeout_s / len(found))
        return await self._open(*last)

    async def _open(self, family: socket.AddressFamily, address: tuple[object, ...]) -> socket.socket:
        with contextlib.ExitStack() as on_failure:
            sock = on_failure.enter_context(socket.socket(family))
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._engine.loop.sock_connect(sock, address)
            on_failure.pop_all()
        self._address = family, address
        return sock

    async def _tunnel(self, sock: socket.socket) -> None:
        url, loop, http = self._target.url, self._engine.loop, h11.Connection(h11.CLIENT)
        authority = url.netloc if url.port else url.netloc + b":443"
        headers = [("Host", authority.decode()), *self._target.proxy_headers.items()]
        await loop.sock_sendall(sock, http.send(h11.Request(method="CONNECT", target=authority, headers=headers)))
        try:
            while (answer := http.next_event()) is h11.NEED_DATA:
                http.receive_data(await loop.sock_recv(sock, READ_SIZE))
        except h11.RemoteProtocolError:
            raise WireError("connect", "The proxy did not answer in HTTP") from None
        if (status := getattr(answer, "status_code", None)) != 200:
            raise WireError("connect", f"The proxy refused the tunnel with HTTP {status}")
