"""Reading the GPUs from a process of its own, where it cannot delay the client's clock.

The process takes its order as a line on stdin, answers with the cards, and reads them until stdin closes.
Each reading goes to the disk at once.
"""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from metax_bench.attribution.observations import NO_ANSWER, NO_SUCH_GPU, UNKNOWN_FORMAT, Gpus, Probed, Reading
from metax_bench.attribution.probes.asking import TIMEOUT_S, ProbeError, attempt
from metax_bench.attribution.probes.mx_exporter import MxExporter
from metax_bench.attribution.probes.mx_smi import MxSmi
from metax_bench.attribution.probes.options import ProbeOptions, is_loopback
from metax_bench.client.targets import Target, parse_url
from metax_bench.processes import Child


class _Order(msgspec.Struct):
    exporter: str | None  # its URL may hold a password, so the order is not on the command line
    cards: tuple[int, ...]
    interval_s: float
    same_host: bool


def _same_host(exporter: str | None, target: Target) -> bool:
    host = parse_url(exporter, "--mx-exporter").host if exporter else "localhost"
    return is_loopback(target.url.host) and not target.indirect if is_loopback(host) else host == target.url.host


@contextlib.contextmanager
def sampling(options: ProbeOptions, exporter: str | None, target: Target, file: Path) -> Iterator[Probed[Gpus]]:
    """Yield the cards once they have been read a first time, and write readings to `file` until the block ends."""
    order = _Order(exporter, options.gpus, options.gpu_interval, _same_host(exporter, target))
    command = [sys.executable, "-P", "-m", __name__, str(file)]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with Child(command, grace_s=0, bufsize=0, stdin=pipe, stdout=pipe, stderr=nowhere) as child:
        assert child.stdin and child.stdout
        watchdog = threading.Timer(4 * TIMEOUT_S, child.kill)
        try:
            watchdog.start()
            child.stdin.write(msgspec.json.encode(order) + b"\n")
            answer = child.stdout.readline()
            watchdog.cancel()
            yield msgspec.json.decode(answer, type=Probed[Gpus]) if answer else Probed(problem=NO_ANSWER)
        finally:
            watchdog.cancel()
            with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                child.communicate(timeout=TIMEOUT_S)


class _Sampler:
    def __init__(self, order: _Order, file: Path) -> None:
        self._order, self._file, url = order, file, order.exporter
        self._source = MxExporter(parse_url(url, "--mx-exporter")) if url else MxSmi()
        self._chosen = {str(number) for number in order.cards}

    def begin(self) -> Gpus:
        cards, versions = self._source.identify()
        if not cards:
            raise ProbeError(UNKNOWN_FORMAT)
        present = {card.number for card in cards}
        if self._chosen - present:
            raise ProbeError(NO_SUCH_GPU)
        self._chosen = self._chosen or present
        attempt(self.read)
        return Gpus(
            source="mx-exporter" if self._order.exporter else "mx-smi",
            same_host=self._order.same_host,
            cards=[card for card in cards if card.number in self._chosen],
            versions=versions,
        )

    def read(self) -> None:
        every = self._source.read()
        load, power = ({n: v for n, v in values.items() if n in self._chosen} for values in (every.load, every.power_w))
        if load or power:
            with self._file.open("ab") as file:
                file.write(msgspec.json.encode(Reading(every.time, load, power)) + b"\n")


def _serve(file: Path) -> None:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=_Order)
    sampler, closed = _Sampler(order, file), threading.Event()
    gpus = attempt(sampler.begin)
    sys.stdout.buffer.write(msgspec.json.encode(gpus) + b"\n")
    sys.stdout.flush()

    def await_close() -> None:
        sys.stdin.buffer.read()
        closed.set()

    if gpus.value:
        threading.Thread(target=await_close).start()
        while not closed.is_set():
            closed.wait(order.interval_s)
            attempt(sampler.read)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
