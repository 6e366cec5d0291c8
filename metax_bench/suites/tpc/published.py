"""TPC-DS's answers, from DuckDB's repository. Its extension holds them too, but tpcds_answers() fails."""

import re
import sys
from functools import partial
from pathlib import Path

from metax_bench.config.datasets import Download, read_files
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256

TAG = "v1.5.5"
RELEASES = "1.5."  # whose generator makes the data that these answers are for; later ones have other answers
FOLDER = "extension/tpcds/dsdgen/answers"
DIGESTS = {
    0.01: "0ab334a2d558823828d703e352166aae936ff6156a790fdaa44d2d46fd0d9498",
    1.0: "aac5f663688767db3513088121f03862b9125b5397408bf2b71dcfffbcd34717",
}


def _texts(scale: float, path: Path) -> dict[str, str]:
    files = read_files(path, rf"sf{re.escape(f'{scale:g}')}/\d\d\.csv")
    return {
        name.rpartition("/")[2]: content.decode(errors="replace").replace("\r\n", "\n")
        for name, content in files.items()
    }


def _digest(scale: float, path: Path) -> str:
    return json_sha256(_texts(scale, path))


def published_answers(scale: float, version: str, given: Path | None) -> dict[int, str]:
    """By query. There are none at other scales, or if they cannot be downloaded: the queries are timed all the same."""
    if scale not in DIGESTS or not version.startswith(RELEASES):
        if given:
            raise SettingsError(
                f"Answers are known only at scales 0.01 and 1, for DuckDB {RELEASES}x. Leave out --data."
            )
        return {}
    if given and _digest(scale, given) != DIGESTS[scale]:
        raise SettingsError(
            f"{given} does not hold the 99 files of {FOLDER}/sf{scale:g} as they are in DuckDB {TAG}. "
            "Give --data that release's source, as an archive or a folder."
        )
    url = f"https://raw.githubusercontent.com/duckdb/duckdb/{TAG}/{FOLDER}/"
    parts = tuple(f"sf{scale:g}/{number:02}.csv" for number in range(1, 100))
    download = Download(f"tpcds-answers-{TAG}-sf{scale:g}.zip", url, DIGESTS[scale], partial(_digest, scale), parts)
    try:
        return {int(name[:2]): text for name, text in _texts(scale, given or download.path()).items()}
    except SettingsError as error:
        print(f"The answers will not be checked. {error}", file=sys.stderr)
        return {}
