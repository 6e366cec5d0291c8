"""A harness's output in a run's folder. Its operation holds each file's digest, so the chain covers it."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Any

from metax_bench.errors import EvidenceError
from metax_bench.evidence.encoding import sha256, write_file
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.record import Operation

LONGEST_NAME = 100


def _path(folder: RunFolder, operation: Any, name: str) -> Path:
    """Items may have any names, so a part of the operation's id tells apart those that are spelt alike here."""
    place = "-".join(part for part in (operation.phase, operation.group, operation.item) if isinstance(part, str))
    own = f"{place[:LONGEST_NAME]}-{operation.attempt}-{operation.id[:6]}"
    return folder.observations_dir / "harness" / re.sub(r"[^A-Za-z0-9_-]+", "-", own) / name


def keep(folder: RunFolder, operation: Operation, name: str, content: bytes) -> None:
    """Save a file as it is. One whose name ends in .gz is compressed, and its digest is of what it holds."""
    write_file(_path(folder, operation, name), gzip.compress(content, 6, mtime=0) if name.endswith(".gz") else content)
    operation.detail.setdefault("files", {})[name] = sha256(content)


def kept(folder: RunFolder, operation: Any, name: str) -> str | None:
    """The text of a file that an operation kept, if it kept one. A row of `Evidence.operations` will do."""
    if (digest := operation.detail.get("files", {}).get(name)) is None:
        return None
    path = _path(folder, operation, name)
    try:
        content = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
        if sha256(content) == digest:
            return content.decode(errors="replace")
    except (OSError, EOFError, zlib.error):
        pass
    shown = path.relative_to(folder.path).as_posix()
    raise EvidenceError(
        f"{shown} is missing, or is not the file that its operation names. Get an untouched copy.",
        f"{shown} 缺失，或不是其操作所记录的文件。请获取未经改动的副本。",
    )
