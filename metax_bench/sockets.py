"""What went wrong with a socket, in the same words on every system."""

import errno
import os
import socket
import sys

# Winsock has numbers of its own, and words them in the user's language, while a log is in English.
_WINSOCK = {
    "WSAEACCES": "Permission denied",
    "WSAEADDRINUSE": "Address already in use",
    "WSAEADDRNOTAVAIL": "Cannot assign requested address",
    "WSAECONNABORTED": "Software caused connection abort",
    "WSAECONNREFUSED": "Connection refused",
    "WSAECONNRESET": "Connection reset by peer",
    "WSAEHOSTUNREACH": "No route to host",
    "WSAEMFILE": "Too many open files",
    "WSAENETDOWN": "Network is down",
    "WSAENETUNREACH": "Network is unreachable",
    "WSAENOBUFS": "No buffer space available",
    "WSAETIMEDOUT": "Connection timed out",
}


def socket_failure(error: OSError) -> str:
    """The cause alone. asyncio and `create_server` put an address in its place, or after it."""
    if isinstance(error, socket.gaierror) or not error.errno:
        return error.strerror or str(error)
    if sys.platform == "win32" and error.errno >= errno.WSABASEERR:
        words = {getattr(errno, name): text for name, text in _WINSOCK.items()}
        return words.get(error.errno, f"Winsock error {error.errno}")
    return os.strerror(error.errno)
