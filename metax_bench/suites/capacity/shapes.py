"""Shapes, which are lengths such as 1024/256, and the groups that name a shape and a load."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, cast

from metax_bench.config.options import as_list
from metax_bench.errors import SettingsError
from metax_bench.suites.capacity.attempts import Axis
from metax_bench.suites.capacity.slos import Slo, parse_slos

_SHAPE = re.compile(r"\s*([1-9]\d{0,7})\s*/\s*([1-9]\d{0,7})\s*", re.ASCII)


class Place(NamedTuple):
    """A run without --shapes has no `shape`. What holds for all of a shape's levels has no `axis` and no `load`."""

    shape: str | None
    axis: Axis | None
    load: float | None


def shape_group(shape: str | None) -> str | None:
    return shape and f"shape={shape}"


def group_name(axis: Axis, load: float, shape: str | None = None) -> str:
    return ",".join(filter(None, (shape_group(shape), f"{axis}={load:.10g}")))


@lru_cache(4096)
def place_of(group: str | None) -> Place:
    """What a capacity run's group names."""
    named = {name: value for name, _, value in (part.partition("=") for part in (group or "").split(",")) if value}
    shape = named.pop("shape", None)
    axis, load = next(iter(named.items()), (None, None))
    return Place(shape, cast(Axis | None, axis), None if load is None else float(load))


def lengths_of(shape: str) -> tuple[int, int]:
    """Its input and output tokens."""
    read, written = shape.split("/")
    return int(read), int(written)


def _shape(text: str, flag: str) -> str:
    if not (match := _SHAPE.fullmatch(text)):
        raise SettingsError(f"{flag} names the shape {text!r}. Write input and output tokens like 1024/256.")
    return f"{match[1]}/{match[2]}"


def parse_shapes(given: object) -> tuple[str, ...]:
    """From texts, which may be joined by commas, or from pairs of numbers."""
    entries = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = ("/".join(map(str, entry)) if isinstance(entry, list | tuple) else entry for entry in entries)
    return tuple(dict.fromkeys(_shape(part, "--shapes") for text in texts for part in as_list(text)))


def shapes_of(settings: Mapping[str, Any]) -> list[str | None]:
    """The shapes in a plan's settings; [None] if it has none."""
    return list(settings.get("shapes") or [None])


def limits_of(settings: Mapping[str, Any], shape: str | None = None) -> list[Slo]:
    """The general limits in a plan's settings. A shape's own take the place of those with their names."""
    texts: dict[str | None, list[str]] = {None: []}
    for text in settings["limits"]:
        prefix, colon, rest = text.partition(":")
        own = _shape(prefix, "--limit") if colon and "/" in prefix else None
        if own and own not in shapes_of(settings):
            raise SettingsError(f"--limit {text} is for the shape {own}, which --shapes does not name. Add it there.")
        texts.setdefault(own, []).append(rest if own else text)
    limits = (*parse_slos(texts[None]), *parse_slos(texts.get(shape, ()) if shape else ()))
    return list({limit.name: limit for limit in limits}.values())
