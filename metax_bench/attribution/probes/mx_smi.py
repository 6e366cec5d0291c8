"""The GPUs of this machine, as MetaX's `mx-smi` prints them."""

import re
import shutil
import statistics
import subprocess
from datetime import UTC, datetime

from metax_bench.attribution.observations import NO_ANSWER, NOT_INSTALLED, NOT_METAX, Card, Reading
from metax_bench.attribution.probes.asking import TIMEOUT_S, ProbeError

BANNER = "MetaX System Management Interface"  # another maker ships a tool of the same name
SHOW = ("--show-usage", "--show-memory", "--show-temperature", "--show-board-power")

_CARD = re.compile(r"^GPU#(\d+)[ \t]+(\S.*?)[ \t]+[\da-fA-F]{4,}:\S+(?:.*UUID: ([\w-]+))?", re.MULTILINE)
_VERSIONS = {
    "mx-smi": "MX-SMI",
    "driver": "Kernel Mode Driver Version:",
    "MACA": "MACA Version:",
    "BIOS": "BIOS Version:",
}
_LOAD = re.compile(r"^[ \t]+GPU[ \t]*:[ \t]*(\d+(?:\.\d+)?)[ \t]*%", re.MULTILINE)
_POWER = re.compile(r"^[ \t]+Total[ \t]*:[ \t]*(\d+(?:\.\d+)?)[ \t]*W", re.MULTILINE)


def parse_cards(listing: str) -> list[Card]:
    return [Card(number, name, uuid or None) for number, name, uuid in _CARD.findall(listing)]


def parse_versions(overview: str) -> dict[str, str]:
    found = {name: re.search(rf"{label} +(\d[\w.]*)", overview) for name, label in _VERSIONS.items()}
    return {name: match[1] for name, match in found.items() if match}


def parse_reading(text: str, time: datetime) -> Reading:
    """A card of several dies has their mean load. A virtual card gives N/A for its power, and so has none."""
    reading = Reading(time, {}, {})
    _, *parts = re.split(r"^GPU#(\d+)", text, flags=re.MULTILINE)
    for number, block in zip(parts[::2], parts[1::2], strict=True):
        if loads := _LOAD.findall(block):
            reading.load[number] = statistics.fmean(map(float, loads))
        if power := _POWER.search(block.partition("Board Power")[2]):
            reading.power_w[number] = float(power[1])
    return reading


class MxSmi:
    def _output(self, *arguments: str) -> str:
        program = shutil.which("mx-smi") or shutil.which("mx-smi", path="/opt/mxdriver/bin")
        if not program:
            raise ProbeError(NOT_INSTALLED)
        try:
            return subprocess.check_output(
                [program, *arguments], stdin=subprocess.DEVNULL, timeout=TIMEOUT_S, encoding="utf-8", errors="replace"
            )
        except (OSError, subprocess.SubprocessError):
            raise ProbeError(NO_ANSWER) from None

    def identify(self) -> tuple[list[Card], dict[str, str]]:
        if BANNER not in (overview := self._output()):
            raise ProbeError(NOT_METAX)
        return parse_cards(self._output("-L")), parse_versions(overview)

    def read(self) -> Reading:
        began, text = datetime.now(UTC), self._output(*SHOW)
        return parse_reading(text, began + (datetime.now(UTC) - began) / 2)
