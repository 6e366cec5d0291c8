"""Benchmark LLMs served on MetaX GPUs, and leave evidence that a stranger can check.

`__init__.pyi` lists the public names, and each suite's `__init__.pyi` adds its own. Each is imported on first use, so
that `import metax_bench` is quick.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

import lazy_loader

__version__ = "0.2.0"

_shared, _, _shared_names = lazy_loader.attach_stub(__name__, __file__)
_suites = [
    import_module(f".suites.{stub.parent.name}", __name__)
    for stub in Path(__file__).parent.glob("suites/*/__init__.pyi")
]
__all__ = [*_shared_names, *(name for suite in _suites for name in suite.__all__)]  # noqa: PLE0604


def __getattr__(name: str) -> Any:
    home = next((suite for suite in _suites if name in suite.__all__), None)
    return getattr(home, name) if home else _shared(name)


def __dir__() -> list[str]:
    return __all__
