"""Turning a function, or dataclasses of options, into a command."""

import dataclasses
import inspect
import os
import re
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from metax_bench import __version__
from metax_bench.config.options import Options, flag, hints, members
from metax_bench.errors import SettingsError

_LIKE_A_KEY = re.compile(r"(?!--)(?=.*[0-9A-Z])[!-~]{12,}|sk-\S+|[a-z]{20,}|\S*(?:://\S*:\S*|@\S+:\d\S*)")
_HOLDS_A_KEY = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


def without_keys(message: str, arguments: Sequence[str]) -> str:
    """A complaint about arguments, without any that may be a key, since terminals and CI logs get shared."""
    keys = {value for name, value in os.environ.items() if _HOLDS_A_KEY.search(name) and len(value) > 5}
    values = (each.partition("=")[2] if each.startswith("--") else each for each in arguments)
    for word in sorted((word for value in values for word in value.split()), key=len, reverse=True):
        if word in keys or _LIKE_A_KEY.fullmatch(word):
            message = message.replace(word, "[not shown]").replace(repr(word)[1:-1], "[not shown]")
    return message


def invoke(
    command: Callable[..., int],
    name: str,
    arguments: Sequence[str],
    help: str | None = None,
    program: str = "metax-bench",
) -> int:
    """Call a function with the arguments that its signature and docstring describe."""
    app = App(
        name=f"{program} {name}".strip(),
        help=help,
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_value",
    )
    app.default(command)
    try:
        return int(app(list(arguments), exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        raise SettingsError(f"{without_keys(str(error).strip(), arguments)} See {app.name[0]} --help.") from None


def _flag_type(hint: Any) -> Any:
    """Lists of numbers come as text, since they may be joined by commas. Of a union, a flag gives the first type."""
    if hint in (tuple[int, ...], tuple[float, ...]):
        return tuple[str, ...]
    return members(hint)[0] | None if NoneType in members(hint) else members(hint)[0]


def with_flags(command: Callable[..., int], *kinds: type[Options], **defaults: object) -> Callable[..., int]:
    """Give `command(**given)` a flag for each field. It receives only those that the user gave."""
    parameters = [own for own in inspect.signature(command).parameters.values() if own.kind is not own.VAR_KEYWORD]
    for kind in kinds:
        own = inspect.get_annotations(kind)
        for field in sorted(dataclasses.fields(kind), key=lambda field: field.name not in own):  # inherited ones last
            if any(parameter.name == field.name for parameter in parameters):  # a suite's own setting comes first
                continue
            default = defaults.get(field.name, field.default)
            taken = _flag_type(hints(kind)[field.name])
            described = Parameter(
                name=flag(field),
                help=field.metadata.get("help"),
                show_default=bool(default),
                allow_leading_hyphen=hints(kind)[field.name] is str,
            )
            annotation: Any = Annotated[taken, described]
            default = tuple(map(str, default)) if taken == tuple[str, ...] and isinstance(default, tuple) else default
            parameters.append(
                inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
