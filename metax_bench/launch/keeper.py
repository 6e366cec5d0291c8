"""The process that runs `up`, and then `down` when its launcher hangs up, dies or outstays the lifetime.

It is no `Child`, since its work begins where the launcher's life ends.
"""

import contextlib
import os
import re
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec

from metax_bench.launch.commands import arguments_for
from metax_bench.launch.ledger import Entry
from metax_bench.launch.log import mark
from metax_bench.processes import Child

PAUSES_S = (0, 1, 3)  # before each try of `down`


class Order(msgspec.Struct):
    up: str
    grace_s: float
    entry: Entry


def _pass_on(output: bytes) -> None:
    with contextlib.suppress(OSError):  # the launcher may be dead
        while output:
            output = output[os.write(1, output) :]


def _say(entry: Entry, words: str) -> None:
    _pass_on(f"\n{mark(entry.id)}{words}\n".encode())


def _note_leaving(entry: Entry) -> None:
    with contextlib.suppress(OSError):
        msgspec.structs.replace(entry, leaving=True).write()


def _keep(order: Order, over: threading.Event, scratch: Path) -> None:
    """What `up` leaves running, such as a port-forward, lives until the end."""
    entry, printed, done = order.entry, b"", False
    with contextlib.ExitStack() as stack:
        out, err = (stack.enter_context((scratch / name).open("ab")) for name in ("out", "err"))
        said, complained = (stack.enter_context((scratch / name).open("rb")) for name in ("out", "err"))
        up = Child(arguments_for(order.up), cwd=entry.folder, grace_s=order.grace_s, stdout=out, stderr=err)
        stack.enter_context(up)
        stack.callback(_note_leaving, entry)
        while (
            not over.wait(0.05) and time.time() < entry.until
        ):  # by the calendar, which a sleeping laptop does not stop
            code, new = up.poll(), said.read()
            _pass_on(new + complained.read())
            printed += b"" if done else new
            if code is not None and not done:
                urls, done = re.findall(r"(?m)^\s*(https?://\S+)\s*$", printed.decode(errors="replace")), True
                _say(entry, f"up {code} {urls[-1] if urls else ''}")


def main() -> None:
    order, over = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order), threading.Event()
    for name in ("SIGTERM", "SIGHUP", "SIGINT", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: threading.Thread(target=over.set).start())

    def listen() -> None:
        os.read(0, 1)
        over.set()

    threading.Thread(target=listen, daemon=True).start()
    with order.entry.held(), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        order.entry.write()
        try:
            _keep(order, over, Path(scratch))
        except OSError as error:
            _pass_on(f"Cannot run `up`: {error.strerror}.\n".encode())
        finally:
            _say(order.entry, "leaving")
            for pause_s in PAUSES_S:
                time.sleep(pause_s)
                done, said = order.entry.take_down(os.environ)
                _pass_on(said)
                if done:
                    break
            _say(order.entry, "tried")


if __name__ == "__main__":
    main()
