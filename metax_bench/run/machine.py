"""What a plan records of the client's machine and code. Nothing here names a user or a host."""

import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from metax_bench.evidence.encoding import json_sha256

KEY_LIBRARIES = ("metax-bench", "openai", "httptools", "msgspec", "numpy", "pandas", "pyarrow", "scipy")


def machine() -> dict[str, Any]:
    return {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()}


@cache
def implementation() -> dict[str, str]:
    package = Path(__file__).parents[1]
    source = {path.relative_to(package).as_posix(): path.read_text("utf-8") for path in package.rglob("*.py")}
    libraries = {name: version(name) for name in KEY_LIBRARIES}
    return {"python": platform.python_version(), **libraries, "source_sha256": json_sha256(source)}
