"""Where this machine's runs read their data. A run's folder may be published, so it never holds a path."""

import contextlib
import hashlib
import os
from pathlib import Path

from metax_bench.config.datasets import cache_dir


def _note(data_sha256: str) -> Path:
    return cache_dir() / "places" / hashlib.sha256(data_sha256.encode()).hexdigest()  # a stranger's may be any text


def remember(data_sha256: str, path: Path) -> None:
    """It only spares the viewer's user a flag, so a cache that cannot be written stops no run."""
    with contextlib.suppress(OSError):
        (note := _note(data_sha256)).parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(path.absolute()))


def recalled(data_sha256: str) -> list[Path]:
    try:
        return [Path(os.fsdecode(_note(data_sha256).read_bytes()))]
    except OSError:
        return []
