"""A progress bar for terminals and Jupyter."""

import contextlib
import re
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm import tqdm

from metax_bench.language import Language
from metax_bench.text import number

RECENT_CALLS = 50
LOOK_EVERY_S = 0.2
TAIL_BYTES = 64 << 10
_FAILED = b',"ok":false,"error":'
_TTFT = re.compile(rb',"ttft_ms":([0-9.]+),"total_ms":[0-9.]+,"http_status":\d+,"ok":true,')


class Pulse:
    """How the calls that a log gains are going. No line is decoded, as that would hold up the thread that times them."""

    def __init__(self, log: Path) -> None:
        self._log, self._read = log, log.stat().st_size if log.is_file() else 0
        self._failed, self._recent = 0, deque[float](maxlen=RECENT_CALLS)

    def text(self, say: Language) -> str:
        """The median TTFT of the latest calls, and the failures since this began to look."""
        failed_before, timed = self._failed, False
        with contextlib.suppress(OSError), self._log.open("rb") as file:
            file.seek(self._read)
            while (lines := file.read(TAIL_BYTES) + file.readline()).endswith(b"\n"):
                self._read += len(lines)
                self._failed += lines.count(_FAILED)
                self._recent += (times := [float(ms) for ms in _TTFT.findall(lines)])
                timed |= bool(times)
        if self._failed > failed_before and not timed:  # an earlier time would hide an outage
            self._recent.clear()
        ttft = f"TTFT {number(statistics.median(self._recent))} ms" if self._recent else ""
        failed = say(f"{self._failed:,} failed", f"{self._failed:,} 次失败") if ttft or self._failed else ""
        return ", ".join(filter(None, (ttft, failed)))


@contextlib.contextmanager
def progress_bar(say: Language = Language.EN, log: Path | None = None) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). A file or a pipe gets a line now and then, instead of a bar.

    With the run's `log`, the line also says how its calls are going.
    """
    in_jupyter = type(sys.stderr).__module__.startswith("ipykernel")
    live = in_jupyter or sys.stderr.isatty()
    pace, first = 0.2 if live else 30, True
    pulse, looked = log and Pulse(log), 0.0
    with tqdm(
        total=1,
        desc=say("Measuring", "测量中"),
        file=sys.stdout if in_jupyter else sys.stderr,  # Jupyter paints stderr as an error
        leave=in_jupyter,
        delay=pace,
        mininterval=pace,
        miniters=0,
        bar_format="{l_bar}{bar}| {n:,}/{total:,} [{elapsed}<{remaining}{postfix}]" + ("" if live else "\n"),
    ) as bar:

        def show(done: int, total: int) -> None:
            nonlocal first, looked
            if first:  # what a resumed run had done before says nothing of its pace
                bar.initial = bar.n = bar.last_print_n = done
                first = False
            if pulse and (done >= total or time.monotonic() - looked > LOOK_EVERY_S):
                bar.set_postfix_str(pulse.text(say), refresh=False)
                looked = time.monotonic()
            bar.total = max(total, done, 1)
            bar.update(done - bar.n)

        yield show
