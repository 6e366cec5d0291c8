"""Dataclasses whose fields are settings: keywords in Python, flags on the command line."""

import contextlib
import dataclasses
import math
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Self, TypeVar

import msgspec

from metax_bench.errors import SettingsError

T = TypeVar("T")


def option(default: T, help: str, *, least: float | None = None, flag: str | None = None, secret: bool = False) -> T:
    """A field with its help text, its smallest value, and its flag where that differs from its name."""
    return dataclasses.field(default=default, repr=not secret, metadata={"help": help, "least": least, "flag": flag})


def flag(field: dataclasses.Field[Any]) -> str:
    return field.metadata.get("flag") or "--" + field.name.replace("_", "-")


hints: Callable[[type], dict[str, Any]] = cache(typing.get_type_hints)


def members(hint: Any) -> tuple[Any, ...]:
    """The types that a union allows."""
    return typing.get_args(hint) if typing.get_origin(hint) in (UnionType, typing.Union) else (hint,)


def as_list(value: object) -> list[str]:
    """A list, also where it came as the text "a,b" or "[a, b]", as from `papermill -p`."""
    import yaml

    if not isinstance(value, list | tuple):
        text = "" if value is None else str(value).strip()
        try:
            value = yaml.load(text, yaml.BaseLoader) if text.startswith("[") else text.split(",")
        except yaml.YAMLError:
            raise SettingsError(f"{text!r} is not a list. Write it as a,b or as [a, b].") from None
    assert isinstance(value, list | tuple)
    return [text for item in value if (text := str(item).strip())]


def _entries(value: Any, hint: Any) -> Iterable[Any]:
    """One value stands for a list of one. Numbers may also be joined by commas, and a mapping gives NAME=VALUE."""
    if isinstance(value, Mapping):
        return [f"{name}={entry}" for name, entry in value.items()]
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if hint not in (int, float):
        return given
    return [part for entry in given for part in (as_list(entry) if isinstance(entry, str) else [entry])]


def _coerced(value: Any, hint: Any) -> Any:
    """A value as the type that its field declares. Raises ValueError if it cannot be that."""
    allowed, blank = members(hint), value is None or (isinstance(value, str) and not value)
    if blank and NoneType in allowed:
        return None
    if isinstance(value, Mapping) and any(member == Mapping[str, Any] for member in allowed):
        return value
    first, arguments = allowed[0], typing.get_args(allowed[0])
    if typing.get_origin(first) is tuple and arguments[-1] is ...:
        return () if blank else tuple(_coerced(entry, arguments[0]) for entry in _entries(value, arguments[0]))
    if first is Path:
        return Path(value)
    if first is str and isinstance(value, str | Path | int | float) and not isinstance(value, bool):
        # Under an ASCII locale, Python hands over an argument's UTF-8 as escaped bytes.
        with contextlib.suppress(UnicodeError):
            return str(value).encode(errors="surrogateescape").decode(errors="surrogateescape")
        return str(value)
    if isinstance(value, str) and first in (int, float):
        return first(value)
    with contextlib.suppress(TypeError):  # a plug-in's field of a type that msgspec does not know is left as it is
        return msgspec.convert(value.item() if hasattr(value, "item") else value, hint, strict=False)
    return value


def _at_least(value: Any, least: float) -> bool:
    return all(least <= number < math.inf for number in (value if isinstance(value, tuple | list) else [value]))


def _wanted(hint: Any, least: float | None) -> str:
    first = members(hint)[0]
    if typing.get_origin(first) is tuple:
        return _wanted(typing.get_args(first)[0], least)
    if typing.get_origin(first) is Literal:
        return f"one of {', '.join(map(str, typing.get_args(first)))}"
    kinds = {int: "a whole number", float: "a number", bool: "true or false", str: "text", Path: "a path"}
    return kinds.get(first, f"a value of the type {hint}") + ("" if least is None else f" of at least {least:g}")


@dataclasses.dataclass(kw_only=True)
class Options:
    """However a setting comes, from a flag, a notebook, a test or a plan, it is given its declared type here."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            given, hint, least = getattr(self, field.name), hints(type(self))[field.name], field.metadata.get("least")
            try:
                value: Any = given if given is field.default else _coerced(given, hint)
                if least is not None and value is not None and not _at_least(value, least):
                    raise ValueError
            except (ValueError, TypeError):
                shown = given[0] if isinstance(given, tuple | list) and len(given) == 1 else given
                what = repr(shown) if field.repr else "of the wrong kind"  # it may hold a password
                raise SettingsError(f"{flag(field)} is {what}. Give {_wanted(hint, least)}.") from None
            setattr(self, field.name, value)

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """This class's share of some settings."""
        return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls) if field.name in given})


def refuse_unknown(owner: str, given: Iterable[str], *kinds: type[Options]) -> None:
    known = [field.name for kind in kinds for field in dataclasses.fields(kind)]
    if unknown := [name for name in given if name not in known]:
        raise SettingsError(f"{owner} has no setting {unknown[0]!r}. Its settings: {', '.join(known)}.")
