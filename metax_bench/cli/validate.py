"""`metax-bench validate`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from metax_bench.cli.parsing import invoke
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import write_file
from metax_bench.suites.clis.validate import validate
from metax_bench.text import one_line


def command(
    file: Path,
    /,
    *,
    require_cache_metadata: bool = False,
    require_zero_cache_read: bool = False,
    report: Path | None = None,
) -> int:
    """Check a result.json of the ai-cli-benchmark format, and list all its faults. The verdict is printed as JSON.

    Args:
        file: Anyone's result.json.
        require_cache_metadata: Demand test_design.cache_observation.
        require_zero_cache_read: A diagnostic: exit 1, with an observation, unless every cache read is 0.
        report: Also write the verdict to this file, whether or not it is PASS.
    """
    if report and (report.is_dir() or report.resolve() == file.resolve()):
        raise SettingsError(f"--report would replace {report}. Name another file.")
    if report and any((folder / "seal.json").exists() for folder in report.resolve().parents):
        raise SettingsError(f"{report} lies in a sealed run, which never changes. Name a file outside it.")
    verdict = validate(file, require_cache_metadata, require_zero_cache_read)
    text = json.dumps(verdict, indent=2)
    print(text)
    if report:
        write_file(report, f"{text}\n".encode())
    for problem in verdict["faults"] + verdict["observations"]:
        print(one_line(f"metax-bench: {problem}"), file=sys.stderr)
    return int(verdict["status"] != "PASS")


def main(arguments: Sequence[str]) -> int:
    return invoke(command, "validate", arguments)
