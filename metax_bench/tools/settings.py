"""Which settings a model may give. What could name a program, an address or a secret is the user's alone."""

import dataclasses
import inspect
import typing
from collections.abc import Mapping
from pathlib import Path
from types import NoneType
from typing import Any, Literal

from metax_bench.config.options import hints, members
from metax_bench.config.settings import project_root
from metax_bench.errors import SettingsError
from metax_bench.run.options import RunOptions
from metax_bench.suites.base import Suite

# Numbers, switches and choices are open, except these, which start processes, call a vendor or pass the quote.
CLOSED = ("workers", "sign_in", "retries")
# Text is closed, since a plug-in may take a command or a URL in it, except these.
OPEN_TEXT = ("prompt", "system", "metric", "judge", "limits", "effort", "providers")
DATA_FILES = ("data", "prompts", "trace")
DATA_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".txt", ".xlsx")
OF_ANY_RUN = ("api", "temperature", "system", "ignore_eos", "no_stream", "batch", "budget")


def _is_plain(hint: Any) -> bool:
    if typing.get_origin(hint) is tuple:
        return _is_plain(typing.get_args(hint)[0])
    return all(kind in (int, float, bool, NoneType) or typing.get_origin(kind) is Literal for kind in members(hint))


def own_settings(suite: type[Suite]) -> list[dataclasses.Field[Any]]:
    named = (*OPEN_TEXT, *DATA_FILES)
    fields = (field for field in dataclasses.fields(suite) if field.name not in (*CLOSED, *suite.closed_settings))
    return [field for field in fields if field.name in named or _is_plain(hints(suite)[field.name])]


def open_settings(suite: type[Suite]) -> dict[str, dataclasses.Field[Any]]:
    shared = [field for field in dataclasses.fields(RunOptions) if field.name in OF_ANY_RUN and suite.needs_target]
    own = {field.name: field for field in own_settings(suite)}
    return own | {field.name: field for field in shared if field.name not in own}


def about(suite: type[Suite]) -> str:
    return (inspect.getdoc(suite) or "").partition("\n")[0]


def _data_file(name: str, given: object) -> Path:
    """Its text goes to the target, so it must plainly be data of this project."""
    root = project_root().resolve()
    try:
        path = (root / str(given)).resolve()
        hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
        if not hidden and path.suffix.lower() in DATA_SUFFIXES and path.is_file():
            return path
    except (ValueError, OSError):
        pass
    kinds = ", ".join(DATA_SUFFIXES)
    raise SettingsError(f"{name} must name a data file ({kinds}) inside the project's folder, and no hidden one.")


def checked(suite: type[Suite], given: Mapping[str, Any]) -> dict[str, Any]:
    """A model's settings, by their fields' names. It may spell them as flags."""
    allowed, settings = open_settings(suite), {}
    flags = {field.metadata["flag"]: name for name, field in allowed.items() if field.metadata.get("flag")}
    for spelt, value in given.items():
        name = spelt.lstrip("-").replace("-", "_")
        if (name := name if name in allowed else flags.get(f"--{name}", name)) not in allowed:
            raise SettingsError(
                f"A tool cannot set {spelt!r} for {suite.name}. It can set: {', '.join(allowed)}. "
                "Anything else needs the metax-bench command."
            )
        if value is not None:
            settings[name] = _data_file(name, value) if name in DATA_FILES else value
    return {**settings, "retries": 0} if "retries" in hints(suite) else settings
