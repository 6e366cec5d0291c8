"""The optional parts of an installation."""

import importlib.util

from metax_bench.errors import SettingsError


def install_command(extra: str) -> str:
    """pip adds the extra to the copy that is installed, whether that came from a clone, a wheel or a git URL."""
    return f'pip install "metax-bench[{extra}]"'


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise SettingsError(f"{purpose} needs the {extra} extra. Install it with: {install_command(extra)}")
