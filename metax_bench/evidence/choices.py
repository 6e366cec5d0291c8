"""`statistics.json`: which statistics an author chose to publish beside the standard ones."""

from pathlib import Path

import msgspec

from metax_bench.evidence.encoding import read_json
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.seal import read_seal
from metax_bench.evidence.summary import STATISTICS, Measurement


class Choice(msgspec.Struct, frozen=True):
    """`model` is the qualified name."""

    name: str
    model: str | None
    group: str | None = None


def choice_of(measurement: Measurement) -> Choice:
    return Choice(measurement.name, measurement.qualified_model, measurement.group)


def statistics_file(folder: RunFolder) -> Path:
    return folder.path / STATISTICS


def read_choices(folder: RunFolder) -> list[Choice]:
    path = statistics_file(folder)
    if not path.is_file() or (folder.sealed and read_seal(folder).schema == 1):  # there it is the author's own file
        return []
    return read_json(path, list[Choice])
