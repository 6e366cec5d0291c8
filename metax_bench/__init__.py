"""Benchmark LLMs served on MetaX GPUs, and leave evidence that a stranger can check.

`__init__.pyi` lists the public names, and each suite's `__init__.pyi` adds its classes. docs/library.md describes them.
Each is imported on first use, so that `import metax_bench` is quick.
"""

import sys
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


def _classes(suite: ModuleType) -> list[str]:
    return [name for name in suite.__all__ if name[0].isupper()]


def __dir__() -> list[str]:
    return [*_shared_names, *_COMMANDS, *(name for suite in _suites() for name in _classes(suite))]


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    # Tools probe a module for names of their own, which must not import the suites.
    homes = _suites() if name[:1].isupper() and name not in _shared_names else []
    home = next((suite for suite in homes if name in _classes(suite)), None)
    return getattr(home, name) if home else _shared(name)


class _Command(ModuleType):
    """A package that bears its main function's name, so that `mb.verify(...)` and `mb.verify.verify(...)` both work."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return getattr(self, self.__name__.rpartition(".")[2])(*arguments, **keywords)


_COMMANDS = ("compare", "verify")
for _name in _COMMANDS:
    import_module(f".{_name}", __name__).__class__ = _Command

if "ipykernel" in sys.modules:
    import_module(".notebook.display", __name__).register()
