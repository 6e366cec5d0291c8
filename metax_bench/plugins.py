"""Finding plug-ins by entry point. The built-in ones come through the same door."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from metax_bench.errors import SettingsError

Kind = Literal["suites", "evaluators", "layouts", "metrics", "targets"]


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=f"metax_bench.{kind}")}


def load(kind: Kind, name: str) -> Any:
    if name not in installed(kind):
        raise SettingsError(f"{name!r} is not among the installed {kind}: {', '.join(sorted(installed(kind)))}.")
    try:
        return installed(kind)[name].load()
    except ImportError as error:
        raise SettingsError(f"The plug-in {name!r} cannot be loaded: {error}. Install it again.") from None
