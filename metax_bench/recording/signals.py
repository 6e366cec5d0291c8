"""The signals that ask a process to end."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextlib.contextmanager
def on_ending_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    ours = ENDING if threading.current_thread() is threading.main_thread() else []
    heeded = [number for number in ours if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: handler(number)) for number in heeded}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def undisturbed() -> contextlib.AbstractContextManager[None]:
    """For the few seconds of sealing, which a second Ctrl-C or an impatient parent must not cut short."""
    return on_ending_signals(lambda _: None)
