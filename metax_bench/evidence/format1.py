"""Reading the two files that format 1 wrote otherwise. Nothing on the disk is changed."""

import re
from typing import Any

from metax_bench.evidence.flags import Flag, as_flag

_STOPS = {
    r"It was interrupted\.": "interrupted",
    r"The process ended before the run did\.": "killed",
    r"The evidence could not be written\. Free some space on the disk\.": "disk_full",
    r"The next call could have passed the budget of (?P<limit>\d+(\.\d+)?)\.": "budget",
    r"The server asked for a pause of (?P<seconds>\d+) s\.": "pause",
}


def stop_reason(sentence: str) -> Flag:
    """`outcome.json` held only a sentence."""
    for pattern, code in _STOPS.items():
        if found := re.fullmatch(pattern, sentence):
            return Flag.of(code, **{name: float(value) for name, value in found.groupdict().items()})
    return as_flag(sentence)


def finding_messages(summary: dict[str, Any]) -> list[str]:
    """`summary.json` called a finding's message its `detail`."""
    return [str(finding.get("detail", "")) for finding in summary["findings"]]
