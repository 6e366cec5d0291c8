"""Benchmark LLMs served on MetaX GPUs, and leave evidence that a stranger can check.

`__init__.pyi` lists the public names, and each suite's `__init__.pyi` adds its own. Each is imported on first use, so
that `import metax_bench` is quick.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import lazy_loader

__version__ = "0.2.0"

_shared, _, _shared_names = lazy_loader.attach_stub(__name__, __file__)


@cache
def _suites() -> list[ModuleType]:
    stubs = sorted(Path(__file__).parent.glob("suites/*/__init__.pyi"))
    return [import_module(f".suites.{stub.parent.name}", __name__) for stub in stubs]


def __dir__() -> list[str]:
    return [*_shared_names, *(name for suite in _suites() for name in suite.__all__)]


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    # Tools probe a module for names of their own, which must not import the suites.
    homes = [] if name in _shared_names or name.startswith(("_", "pytest")) else _suites()
    home = next((suite for suite in homes if name in suite.__all__), None)
    return getattr(home, name) if home else _shared(name)
