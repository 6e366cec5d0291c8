"""Finding plug-ins by entry point. The built-in ones are found in the same way."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Literal

from metax_bench.errors import SettingsError

Kind = Literal["suites", "evaluators", "layouts", "metrics", "targets"]


@cache
def _entries(kind: Kind) -> EntryPoints:
    return entry_points(group=f"metax_bench.{kind}")


def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in _entries(kind)}


def package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


@cache
def load(kind: Kind, name: str) -> Any:
    claims = list(_entries(kind).select(name=name))
    if not claims:
        raise SettingsError(f"{name!r} is not among the installed {kind}: {', '.join(sorted(installed(kind)))}.")
    packages = " and ".join(sorted(map(package, claims)))
    if len({entry.value for entry in claims}) > 1:  # or one could pass its numbers off as the other's
        raise SettingsError(f"{packages} both register {name!r} among the {kind}. Uninstall one, or rename it.")
    try:
        return claims[0].load()
    except Exception as error:  # another package's code can fail in any way
        cause = f"{type(error).__name__}: {error}"
        raise SettingsError(
            f"The plug-in {name!r} of {packages} cannot be loaded: {cause}. Install it again."
        ) from None
