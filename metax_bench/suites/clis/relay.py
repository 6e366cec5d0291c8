"""Readers that also pass a reply on to the CLI as it arrives, without the target's key."""

import asyncio
import re

from metax_bench.client.dialects.chat import Reply, ToolCallDelta
from metax_bench.client.dialects.messages import MessagesReply
from metax_bench.client.dialects.responses import ResponsesReply
from metax_bench.client.result import SURELY_SECRET
from metax_bench.client.targets import redact

PASSED_HEADERS = ("content-type", "retry-after")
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
        self.withheld = self.complete = False
        self._secrets, self._held = secrets, bytearray()
        self._keys = [secret for secret in secrets if len(secret) >= SURELY_SECRET]
        self._ends = ["", "", ""]  # of the content, the reasoning and the tool calls, as far as a key may begin there

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.status = status
        self.headers = {name: redact(headers[name], self._secrets) for name in PASSED_HEADERS if name in headers}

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
        self.eager = True
        self._held += b"".join(pieces)
        if self.last_event is not None and not any(self._ends):
            self._pass(max((end.end() for end in EVENT_END.finditer(self._held)), default=0))

    def close(self, at: float, complete: bool) -> None:
        super().close(at, complete)
        self.complete = complete
        self._pass(len(self._held) if complete else 0)

    def _pass(self, size: int) -> None:
        text, self._held = self._held[:size].decode("latin-1"), self._held[size:]
        if text and not self.withheld:
            failed = self.error or self.status != 200
            self.passed.put_nowait(redact(text, self._secrets, 4 if failed else SURELY_SECRET).encode("latin-1"))


class ResponsesRelay(Relay, ResponsesReply):
    pass


class MessagesRelay(Relay, MessagesReply):
    pass


RELAYS = {"/chat/completions": Relay, "/responses": ResponsesRelay, "/messages": MessagesRelay}
