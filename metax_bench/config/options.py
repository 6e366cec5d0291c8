"""Dataclasses whose fields are settings: keywords in Python, flags on the command line."""

import dataclasses
from typing import Any, TypeVar

from metax_bench.errors import SettingsError

T = TypeVar("T")


def option(default: T, help: str, *, least: float | None = None, flag: str | None = None) -> T:
    """A field with its help text, its smallest value, and its flag where that differs from its name."""
    return dataclasses.field(default=default, metadata={"help": help, "least": least, "flag": flag})


def flag(field: dataclasses.Field[Any]) -> str:
    return field.metadata.get("flag") or "--" + field.name.replace("_", "-")


@dataclasses.dataclass(kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            least, given = field.metadata.get("least"), getattr(self, field.name)
            if least is None or given is None:
                continue
            whole = isinstance(least, int)
            for value in given if isinstance(given, tuple | list) else [given]:
                if type(value) not in ((int,) if whole else (int, float)) or not least <= value < float("inf"):
                    kind = "a whole number" if whole else "a number"
                    raise SettingsError(f"{flag(field)} is {value!r}. Give {kind} of at least {least:g}.")
