"""What the user sees of a turn. Words and results go to stdout, and the state of the task to stderr."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.text import Text

from metax_bench.agent.conversation import Action, Turn
from metax_bench.report.console import show
from metax_bench.text import printable, width


class Stream:
    """Prints a reply as it arrives, up to the first line that starts with `marker`."""

    def __init__(self, marker: str, write: Callable[[str], None]) -> None:
        self._marker, self._write, self._muted = marker, write, False
        self._held = self.printed = ""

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
        self._write(ready)

    def finish(self, text: str) -> None:
        """Print whatever of the reply's final text was held back."""
        if not self.printed.endswith(text):
            self._write(text[len(self.printed) :] if text.startswith(self.printed) else f"\n{text}")
            self.printed = text


class Screen:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=not sys.stderr.isatty())
        self._passing = ""

    def note(self, text: str, style: str = "dim") -> None:
        self._flash("")
        self._console.print(Text(printable(text), style))

    def _flash(self, text: str) -> None:
        """In a terminal, a line that the next output replaces."""
        if sys.stderr.isatty() and text != self._passing:
            print(f"\r{' ' * width(self._passing)}\r{text}", end="", file=sys.stderr, flush=True)
            self._passing = text

    def _write(self, text: str) -> None:
        if text:
            self._flash("")
            print(printable(text.replace("\r", "")), end="", flush=True)

    @contextlib.contextmanager
    def streaming(self, marker: str, waiting: str) -> Iterator[Stream]:
        self._flash(waiting)
        stream = Stream(marker, self._write)
        try:
            yield stream
        finally:
            self._write("\n" if stream.printed else "")

    def begin(self, action: Action, usage: str) -> None:
        self.note(f"[{usage}] {action.label}", "cyan")

    def progress(self, done: int, total: int) -> None:
        self._flash(f"{done}/{total}")

    def result(self, action: Action) -> None:
        """A result is shown as the tool gave it, so that the user need not take the model's word for a number."""
        self._flash("")
        if result := action.result:
            self._write(result.reply and f"{result.reply}\n")
            show(result.parts)
            self._write("\n")
        else:
            self.note(action.observation, "yellow")

    def end(self, turn: Turn, usage: str) -> None:
        if turn.notice:
            self.note(turn.notice, "yellow")
        self.note(f"[{turn.status} · {usage}]")
