"""Readers that also pass a reply on to the program as it arrives, without the target's key."""

import asyncio
import re
from functools import cache

from metax_bench.client.dialects import dialect_at
from metax_bench.client.dialects.chat import Reply, ToolCallDelta
from metax_bench.client.result import SURELY_SECRET
from metax_bench.client.targets import redact

PASSED_HEADERS = re.compile(r"content-type|retry-after(-ms)?|(x-)?request-id|x-should-retry|(x|anthropic)-ratelimit-.*")
EVENT_END = re.compile(rb"\n\r?\n")


class Relay(Reply):
    """`passed` receives whole events, and None after the last.

    A key can also come spread over many events. So these wait while the text ends like the start of a key, and if
    all of it comes, the rest of the reply is `withheld`.
    """

    def __init__(self, secrets: list[str]) -> None:
        super().__init__()
        self.passed: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.withheld = self.complete = self._closed = False
        self._secrets, self._held = secrets, bytearray()
        self._keys = [secret for secret in secrets if len(secret) >= SURELY_SECRET]
        self._ends = ["", "", ""]  # of the content, the reasoning and the tool calls, as far as a key may begin there

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.status = status
        self.headers = {k: redact(value, self._secrets) for k, value in headers.items() if PASSED_HEADERS.fullmatch(k)}

    def add(self, at: float, content: str | None, reasoning: str | None, calls: list[ToolCallDelta] | None) -> None:
        super().add(at, content, reasoning, calls)
        arguments = "".join(str(call.function.arguments or "") for call in calls or () if call.function)
        for place, text in enumerate((content, reasoning, arguments)):
            if text and self._keys:
                said = self._ends[place] + text
                self.withheld |= any(key in said for key in self._keys)
                ends = (said[-size:] for size in range(len(self._keys[0]), 0, -1))
                self._ends[place] = next((end for end in ends if any(key.startswith(end) for key in self._keys)), "")

    def feed(self, times: list[float], pieces: list[bytes]) -> None:
        super().feed(times, pieces)
        if self._closed:  # the reader is feeding itself a last blank line
            return
        self.eager = True
        self._held += b"".join(pieces)
        if self.last_event is not None and not any(self._ends):
            self._pass(max((end.end() for end in EVENT_END.finditer(self._held)), default=0))

    def close(self, at: float, complete: bool) -> None:
        self._closed = True
        super().close(at, complete)
        self.complete = complete
        self._pass(len(self._held) if complete else 0)

    def _pass(self, size: int) -> None:
        text, self._held = self._held[:size].decode("latin-1"), self._held[size:]
        if text and not self.withheld:
            failed = self.error or self.status != 200
            self.passed.put_nowait(redact(text, self._secrets, 4 if failed else SURELY_SECRET).encode("latin-1"))


@cache
def _relay_class(path: str) -> type[Relay]:
    reader = dialect_at(path).reply
    return type(f"{reader.__name__}Relay", (Relay, reader), {})


def relay_at(path: str, secrets: list[str]) -> Relay:
    """A relay that reads the API at this path."""
    return _relay_class(path)(secrets)
