"""A progress bar for terminals and Jupyter."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from tqdm import tqdm


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). A file or a pipe gets a line now and then, instead of a bar."""
    live = sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    pace = 0.2 if live else 30
    layout = "{l_bar}{bar}| {n:,}/{total:,} [{elapsed}<{remaining}]" + ("" if live else "\n")
    with tqdm(
        total=1, desc="Measuring", delay=pace, mininterval=pace, miniters=0, leave=False, bar_format=layout
    ) as bar:

        def show(done: int, total: int) -> None:
            bar.total = max(total, done, 1)
            bar.update(done - bar.n)

        yield show
