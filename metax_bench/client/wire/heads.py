"""The first lines of a request. Only the body differs between a run's calls, so each head is built once."""

from functools import lru_cache

import h11
import httpx2

Headers = tuple[tuple[str, str], ...]


@lru_cache(maxsize=4096)
def head(method: str, url: str, query: bytes, headers: Headers, length: int, forwarded: bool) -> bytes:
    """`query` is the target's own. A request that a proxy has `forwarded` names its whole URL."""
    parsed = httpx2.URL(url)
    if query:
        parsed = parsed.copy_with(query=b"&".join(filter(None, (query, parsed.query))))
    sized = [("Content-Length", str(length))] if length or method == "POST" else []
    request = h11.Request(
        method=method,
        target=str(parsed).encode() if forwarded else parsed.raw_path,
        headers=[("Host", parsed.netloc.decode()), *headers, *sized],
    )
    return h11.Connection(h11.CLIENT).send(request)
