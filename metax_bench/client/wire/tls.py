"""TLS over memory buffers, which leaves reading the socket, and so the time stamps, to us."""

import asyncio
import socket
import ssl
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from metax_bench.client.wire.poller import READ_SIZE
from metax_bench.evidence.encoding import sha256

Authority = Literal["public", "private"]


@lru_cache(maxsize=64)
def _authority(host: str, chain: tuple[str, ...]) -> Authority:
    """Whoever runs the client can add to the roots that it trusts, so the chain is held against Mozilla's list too."""
    import certifi
    from cryptography import x509
    from cryptography.x509 import verification

    with warnings.catch_warnings(action="ignore"):  # some old roots break a rule of form
        roots = verification.Store(x509.load_pem_x509_certificates(Path(certifi.where()).read_bytes()))
    try:
        leaf, *others = x509.load_pem_x509_certificates("".join(chain).encode())
        verification.PolicyBuilder().store(roots).build_server_verifier(x509.DNSName(host)).verify(leaf, others)
    except (verification.VerificationError, ValueError):
        return "private"
    return "public"


class Tls:
    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self.certificate_sha256: str | None = None
        self.authority: Authority | None = None

    def note_authority(self) -> None:
        session: Any = self._session  # the chain has no public name before Python 3.13
        chain = tuple(certificate.public_bytes() for certificate in session._sslobj.get_unverified_chain())
        self.authority = _authority(session.server_hostname, chain)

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
