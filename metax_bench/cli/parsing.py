"""Turning a function, or dataclasses of options, into a command."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from cyclopts import App, CycloptsError, Parameter, Token

from metax_bench import __version__
from metax_bench.config.options import Options, flag
from metax_bench.errors import SettingsError

T = TypeVar("T", bound=Options)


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
        raise SettingsError(f"{str(error).strip()} See {app.name[0]} --help.") from None


def _numbers(hint: Any, tokens: Sequence[Token]) -> tuple[float, ...]:
    """A flag's values, whether it was repeated or they were joined by commas."""
    return tuple(typing.get_args(hint)[0](part) for token in tokens for part in token.value.split(","))


def with_flags(command: Callable[..., int], *kinds: type[Options], **defaults: object) -> Callable[..., int]:
    """Give `command(**given)` a flag for each field. It receives only those that the user gave."""
    parameters = [own for own in inspect.signature(command).parameters.values() if own.kind is not own.VAR_KEYWORD]
    for kind in kinds:
        hints = typing.get_type_hints(kind)
        own = inspect.get_annotations(kind)
        for field in sorted(dataclasses.fields(kind), key=lambda field: field.name not in own):  # inherited ones last
            default = defaults.get(field.name, field.default)
            described = Parameter(
                name=flag(field),
                help=field.metadata.get("help"),
                show_default=bool(default),
                converter=_numbers if hints[field.name] in (tuple[int, ...], tuple[float, ...]) else None,
                allow_leading_hyphen=hints[field.name] is str,
            )
            annotation: Any = Annotated[hints[field.name], described]
            parameters.append(
                inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _as_text(value: Any) -> Any:
    """Under an ASCII locale, Python hands over an argument's UTF-8 as escaped bytes."""
    if isinstance(value, tuple):
        return tuple(map(_as_text, value))
    return value.encode(errors="surrogateescape").decode(errors="surrogateescape") if type(value) is str else value


def pick(kind: type[T], given: dict[str, Any]) -> T:
    """One dataclass's share of the flags."""
    return kind(**{f.name: _as_text(given[f.name]) for f in dataclasses.fields(kind) if f.name in given})
