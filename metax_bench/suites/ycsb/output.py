"""Reading YCSB's results. It exits 0 without a server, and its own throughput counts operations that failed."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from metax_bench.databases.results import PERCENTILES, Files, Result
from metax_bench.harness.errors import AttemptError
from metax_bench.suites.ycsb.workloads import SECTIONS

LOST_CONNECTION = "This connection has been closed"
_WHOLE_NUMBER = re.compile(r"^\[([^\]\n]+)\], ([^,\n]+), ([0-9]{1,18})\r?\n", re.MULTILINE)


def read(files: Files, settings: Mapping[str, Any]) -> Result:
    said: dict[str, dict[str, int]] = defaultdict(dict)
    for section, name, value in _WHOLE_NUMBER.findall(files("results.txt") or ""):
        said[section][name] = int(value)
    if not (run_ms := said["OVERALL"].get("RunTime(ms)")):
        raise AttemptError("harness")
    # A client that cannot connect just ends, and one that loses its connection goes on without it.
    if said["CLEANUP"].get("Operations") != settings["threads"] or LOST_CONNECTION in (files("run.log") or ""):
        raise AttemptError("connection")
    returns = [(name, n) for lines in said.values() for name, n in lines.items() if name.startswith("Return=")]
    failed = sum(n for name, n in returns if name != "Return=OK")
    # A read-modify-write has no status of its own: it is there as one read and one update.
    made = sum(n for _, n in returns) - said[SECTIONS["read_modify_write"]].get("Operations", 0)
    figures = {"ops_per_s": (made - failed) * 1e3 / run_ms}
    for operation, section in SECTIONS.items():
        for percentile in PERCENTILES if said[section].get("Operations") else ():
            if (latency_us := said[section].get(f"{percentile}thPercentileLatency(us)")) is None:
                raise AttemptError("harness")
            figures[f"{operation}_ms.p{percentile}"] = latency_us / 1e3
    return Result(figures, made, failed)
