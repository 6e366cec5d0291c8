"""Checking anyone's `result.json` in the ai-cli-benchmark format. Keys that the format does not name are ignored."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from metax_bench.config.files import read_text
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import check_unsealed, write_file
from metax_bench.text import one_line

COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_tokens", "output_tokens")


class Kind(NamedTuple):
    name: str
    fits: Callable[[Any], object]


OBJECT = Kind("an object", lambda value: isinstance(value, dict))
ENTRIES = Kind("a list that is not empty", lambda value: isinstance(value, list) and value)
NAME = Kind("a text that is not empty", lambda value: isinstance(value, str) and value.strip())
DIGEST = Kind("64 hex digits", lambda value: isinstance(value, str) and re.fullmatch("[0-9a-fA-F]{64}", value))
NUMBER = Kind("a finite number of at least 0", lambda value: type(value) in (int, float) and 0 <= value < math.inf)
WHOLE = Kind("a whole number of at least 0", lambda value: type(value) is int and value >= 0)


def _described(value: object) -> str:
    if isinstance(value, dict | list) and value:
        return "an object" if isinstance(value, dict) else "a list"
    text = json.dumps(value)
    return text if len(text) <= 70 else f"{text[:67]}..."


def _check(holder: dict[str, Any], where: str, **kinds: Kind) -> Iterator[str]:
    for key, kind in kinds.items():
        if key not in holder or not kind.fits(holder[key]):
            yield f"{where}{key} is {_described(holder[key]) if key in holder else 'missing'}; it must be {kind.name}."


def _design_faults(design: dict[str, Any], require_cache_metadata: bool) -> Iterator[str]:
    yield from _check(design, "test_design.", prompt_sha256=DIGEST)
    cache = design.get("cache_observation")
    if require_cache_metadata or cache is not None:
        yield from _check(design, "test_design.", cache_observation=OBJECT)
    if isinstance(cache, dict) and (cache.get("nonce_added_at_prompt_start") or cache.get("nonce_sha256")):
        yield from _check(cache, "test_design.cache_observation.", nonce_sha256=DIGEST)


def _provider_faults(entry: object, where: str) -> Iterator[str]:
    if not isinstance(entry, dict):
        yield f"{where} is {_described(entry)}; it must be an object."
        return
    yield from _check(entry, f"{where}.", provider=NAME, elapsed_ms=NUMBER, passed=WHOLE, cases=WHOLE, usage=OBJECT)
    passed, cases, usage = entry.get("passed"), entry.get("cases"), entry.get("usage")
    if type(passed) is int and type(cases) is int and passed > cases >= 0:
        yield f"{where}.passed is {passed}; it must not be above cases, which is {cases}."
    if isinstance(usage, dict):
        optional = ["reasoning_tokens"] if usage.get("reasoning_tokens") is not None else []
        yield from _check(usage, f"{where}.usage.", **dict.fromkeys([*COUNTS, *optional], NUMBER))


def faults(result: object, require_cache_metadata: bool = False) -> Iterator[str]:
    """Every way in which a parsed file departs from the format."""
    if not isinstance(result, dict):
        yield f"The file holds {_described(result)}; it must hold an object."
        return
    yield from _check(result, "", test_design=OBJECT, providers=ENTRIES)
    if isinstance(design := result.get("test_design"), dict):
        yield from _design_faults(design, require_cache_metadata)
    if isinstance(providers := result.get("providers"), list):
        for index, entry in enumerate(providers):
            yield from _provider_faults(entry, f"providers[{index}]")


def _cache_reads(providers: list[dict[str, Any]]) -> Iterator[str]:
    for entry in providers:
        name, usage = entry["provider"], entry["usage"]
        if usage["cached_input_tokens"]:
            yield f"{name}: observed cache read {usage['cached_input_tokens']:,}."
        elif isinstance(usage.get("unreported"), list) and "cached_input_tokens" in usage["unreported"]:
            yield f"{name}: its cache read went unreported, so its 0 is no observation."


def validate(path: Path, require_cache_metadata: bool = False, require_zero_cache_read: bool = False) -> dict[str, Any]:
    """The report on a file. `faults` are the file's; `observations` are what the zero-cache-read diagnostic met."""
    if not path.is_file():
        raise SettingsError(f"There is no file {path}. Name a result.json, such as the one in a run's folder.")
    repeated: list[str] = []

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                repeated.append(f"The key {_described(key)} is given twice in one object.")
            members[key] = value
        return members

    try:
        result = json.loads(read_text(path), object_pairs_hook=without_repeats)
        found = [*repeated, *faults(result, require_cache_metadata)]
    except (ValueError, RecursionError) as error:
        found = [f"The file is not valid JSON: {error}."]
    providers = [] if found else result["providers"]
    observations = list(_cache_reads(providers)) if require_zero_cache_read else []
    return {
        "status": "FAIL" if found or observations else "PASS",
        "input": path.name,
        "cache_controlled_by_cli": False,
        "faults": found,
        "observations": observations,
        "providers": [
            {
                **{key: entry[key] for key in ("provider", "passed", "cases", "elapsed_ms")},
                "cache_read": entry["usage"]["cached_input_tokens"],
                "cache_write": entry["usage"]["cache_write_tokens"],
            }
            for entry in providers
        ],
    }


def command(
    file: Path,
    /,
    *,
    require_cache_metadata: bool = False,
    require_zero_cache_read: bool = False,
    report: Path | None = None,
) -> int:
    """Check a result.json of the ai-cli-benchmark format.

    The verdict is printed as JSON, with all the faults.

    Args:
        file: Anyone's result.json.
        require_cache_metadata: Demand test_design.cache_observation.
        require_zero_cache_read: A diagnostic: exit 1, with an observation, unless every cache read is 0.
        report: Also write the verdict to this file, whether or not it is PASS.
    """
    if report and (report.is_dir() or report.resolve() == file.resolve()):
        raise SettingsError(f"--report would replace {report}. Name another file.")
    if report:
        check_unsealed(report)
    verdict = validate(file, require_cache_metadata, require_zero_cache_read)
    text = json.dumps(verdict, indent=2)
    print(text)
    if report:
        write_file(report, f"{text}\n".encode())
    for problem in verdict["faults"] + verdict["observations"]:
        print(one_line(f"metax-bench: {problem}"), file=sys.stderr)
    return int(verdict["status"] != "PASS")
