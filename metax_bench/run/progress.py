"""A progress bar for terminals and Jupyter."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from tqdm import tqdm

from metax_bench.language import Language


@contextlib.contextmanager
def progress_bar(say: Language = Language.EN) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total). A file or a pipe gets a line now and then, instead of a bar."""
    in_jupyter = type(sys.stderr).__module__.startswith("ipykernel")
    live = in_jupyter or sys.stderr.isatty()
    pace, first = 0.2 if live else 30, True
    with tqdm(
        total=1,
        desc=say("Measuring", "测量中"),
        file=sys.stdout if in_jupyter else sys.stderr,  # Jupyter paints stderr as an error
        leave=in_jupyter,
        delay=pace,
        mininterval=pace,
        miniters=0,
        bar_format="{l_bar}{bar}| {n:,}/{total:,} [{elapsed}<{remaining}]" + ("" if live else "\n"),
    ) as bar:

        def show(done: int, total: int) -> None:
            nonlocal first
            if first:  # what a resumed run had done before says nothing of its pace
                bar.initial = bar.n = bar.last_print_n = done
                first = False
            bar.total = max(total, done, 1)
            bar.update(done - bar.n)

        yield show
