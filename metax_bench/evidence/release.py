"""What the evidence records of the client's machine and code. Nothing here names a user or a host."""

import os
import platform
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from metax_bench import __version__
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.summary import Release

KEY_LIBRARIES = ("metax-bench", "openai", "httptools", "msgspec", "numpy", "pandas", "pyarrow", "scipy")


def machine() -> dict[str, Any]:
    return {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()}


@cache
def _source_sha256(package: str) -> str:
    """Of an imported package's code and templates, whatever their line ends."""
    file = Path(getattr(sys.modules.get(package), "__file__", None) or os.devnull)
    paths = sorted(file.parent.rglob("*")) if file.stem == "__init__" else [file]
    source = (
        path
        for path in paths
        if path.suffix in (".py", ".html", ".css") and "starter" not in path.parts[len(file.parts) - 1 :]
    )
    return json_sha256(
        {path.relative_to(file.parent).as_posix(): path.read_text("utf-8", "replace") for path in source}
    )


def implementation() -> dict[str, str]:
    libraries = {name: version(name) for name in KEY_LIBRARIES}
    return {"python": platform.python_version(), **libraries, "source_sha256": _source_sha256("metax_bench")}


def release(*modules: str) -> Release:
    """This code, together with the packages of some plug-ins' modules."""
    packages = sorted({"metax_bench", *(module.partition(".")[0] for module in modules)})
    return Release(__version__, json_sha256([_source_sha256(package) for package in packages]))
