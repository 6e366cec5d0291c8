"""What the user sees of a turn. Words and results go to stdout, and the state of the task to stderr."""

import contextlib
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from metax_bench.agent.conversation import Action, Turn
from metax_bench.report.console import show
from metax_bench.text import printable


def _write(text: str) -> None:
    print(printable(text.replace("\r", "")), end="", flush=True)


class Stream:
    """Prints a reply as it arrives, up to the first line that starts with `marker`."""

    def __init__(self, marker: str) -> None:
        self._marker, self._held, self._muted, self.printed = marker, "", False, ""

    def add(self, piece: str) -> None:
        if self._muted:
            return
        text = self._held + piece if self.printed else (self._held + piece).lstrip()
        lines = text if self.printed else f"\n{text}"
        if self._marker and f"\n{self._marker}" in lines:
            self._muted, ready = True, text[: lines.index(f"\n{self._marker}")]
        elif self._marker and "\n" in lines and self._marker.startswith(last := lines.rpartition("\n")[2]):
            ready = text.removesuffix(last)
        else:
            ready = text
        ready = ready.rstrip()
        self._held, self.printed = text[len(ready) :], self.printed + ready
        _write(ready)

    def finish(self, text: str) -> None:
        """Print whatever of the reply's final text was held back."""
        if not self.printed.endswith(text):
            _write(text[len(self.printed) :] if text.startswith(self.printed) else f"\n{text}")
            self.printed = text


class Screen:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._counting = False

    def note(self, text: str, style: str = "dim") -> None:
        self._clear_count()
        self._console.print(Text(printable(text), style))

    @contextlib.contextmanager
    def streaming(self, marker: str) -> Iterator[Stream]:
        stream = Stream(marker)
        try:
            yield stream
        finally:
            _write("\n" * bool(stream.printed))

    def begin(self, action: Action, usage: str) -> None:
        self.note(f"[{usage}] {action.label}", "cyan")

    def progress(self, done: int, total: int) -> None:
        if sys.stderr.isatty():
            print(f"\r{done}/{total}", end="", file=sys.stderr, flush=True)
            self._counting = True

    def _clear_count(self) -> None:
        if self._counting:
            print(f"\r{'':20}\r", end="", file=sys.stderr, flush=True)
            self._counting = False

    def result(self, action: Action) -> None:
        """A result is shown as the tool gave it, so that the user need not take the model's word for a number."""
        self._clear_count()
        if result := action.result:
            _write(result.reply and f"{result.reply}\n")
            show(result.parts)
            _write("\n")
        else:
            self.note(action.observation, "yellow")

    def end(self, turn: Turn, usage: str) -> None:
        if turn.notice:
            self.note(turn.notice, "yellow")
        self.note(f"[{turn.status} · {usage}]")
