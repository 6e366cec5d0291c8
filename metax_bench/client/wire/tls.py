"""TLS over memory buffers, which leaves reading the socket, and so the time stamps, to us."""

import asyncio
import socket
import ssl

from metax_bench.client.wire.poller import READ_SIZE
from metax_bench.evidence.encoding import sha256


class Tls:
    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self.certificate_sha256: str | None = None

    async def handshake(self, sock: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while not self._shaken():
            await loop.sock_sendall(sock, self._outgoing.read())
            if data := await loop.sock_recv(sock, READ_SIZE):
                self._incoming.write(data)
            else:
                self._incoming.write_eof()
        await loop.sock_sendall(sock, self._outgoing.read())
        self.certificate_sha256 = sha256(self._session.getpeercert(binary_form=True) or b"")

    def _shaken(self) -> bool:
        try:
            self._session.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True

    def encrypt(self, data: bytes) -> bytes:
        self._session.write(data)
        return self._outgoing.read()

    def decrypt(self, data: bytes) -> tuple[bytes, bool]:
        """The plain text of the records now complete, and whether the server has closed the session."""
        self._incoming.write(data)
        plain = b""
        try:
            while self._incoming.pending:
                if not (record := self._session.read(READ_SIZE)):
                    return plain, True
                plain += record
        except ssl.SSLWantReadError:
            pass
        return plain, False
