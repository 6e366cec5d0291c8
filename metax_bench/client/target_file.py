"""A target described in YAML."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
import yaml

from metax_bench.client.options import RequestOptions
from metax_bench.config.files import read_yaml, yaml_text
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Hardware

if TYPE_CHECKING:
    from metax_bench.launch.section import LaunchSpec


class _Hardware(Hardware, forbid_unknown_fields=True):
    pass


class Described(msgspec.Struct, forbid_unknown_fields=True):
    endpoint: str
    model: str | None = None
    credentials_ref: str | None = None
    hardware: _Hardware | None = None
    settings: dict[str, Any] = {}  # for a kind of target that a plug-in adds
    mode: Literal["runtime"] = "runtime"  # Clousight's word for a server that is already running

    @property
    def key_env(self) -> str | None:
        return self.credentials_ref and self.credentials_ref.removeprefix("env:").strip()


class _TargetFile(msgspec.Struct):
    target: dict[str, Any]


_OF_A_TARGET = {*Described.__struct_fields__, *RequestOptions.__dataclass_fields__, "headers", "launch"}


def _spelt_as_json(scalar: str) -> str:
    return "null" if scalar in ("", "~") else re.sub(r"^(-?)\.", r"\g<1>0.", scalar.lower())


class _JsonScalars(yaml.BaseLoader):
    """A request needs false and 0.5 as they are, where the rest of the file is read as text."""

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        with contextlib.suppress(ValueError):
            return node.value if node.style else msgspec.json.decode(_spelt_as_json(node.value))
        return node.value


class TargetSpec(NamedTuple):
    described: Described
    options: RequestOptions
    launch: "LaunchSpec | None" = None


def read_typed(path: Path) -> Any:
    """A YAML file that `read_yaml` has accepted, with the scalars that JSON would give."""
    return yaml.load(yaml_text(path), _JsonScalars)


def with_typed_body(given: dict[str, Any], typed: dict[str, Any]) -> dict[str, Any]:
    """Settings as text, under their fields' names, but for `extra_body` and a plug-in's `settings`."""
    named = {
        name.replace("-", "_"): typed[name] if re.fullmatch("extra.body|settings", name) else v
        for name, v in given.items()
    }
    return {"header" if name == "headers" and "header" not in named else name: value for name, value in named.items()}


def target_spec(given: dict[str, Any], file: Path | None = None, beside: Iterable[str] = ()) -> TargetSpec:
    """A target takes every request option too, named like the flag. It stands in `file`, `beside` other sections."""
    if "launch" in given:
        from metax_bench.launch.section import launched_spec

        return launched_spec(given, file, beside)
    options = {name: value for name, value in given.items() if name in RequestOptions.__dataclass_fields__}
    try:
        described = msgspec.convert({k: v for k, v in given.items() if k not in options}, Described, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(
            f"{error}. A target has {', '.join(Described.__struct_fields__)}, launch and request options."
        ) from None
    if described.credentials_ref and not described.credentials_ref.startswith("env:"):
        raise SettingsError("credentials_ref must name a variable, as env:NAME, and never hold the key.")
    return TargetSpec(described, RequestOptions(**options))


def read_target_file(path: Path) -> TargetSpec:
    given, typed = read_yaml(path, _TargetFile).target, read_typed(path)
    for name in typed:  # other tools keep sections of their own beside ours
        if str(name).replace("-", "_") in _OF_A_TARGET:
            raise SettingsError(f"{path} has {name} beside target, where it would be ignored. Indent it under target.")
    try:
        return target_spec(with_typed_body(given, typed["target"]), path, typed)
    except SettingsError as error:
        raise SettingsError(f"{path} does not have the expected form: {error}") from None
