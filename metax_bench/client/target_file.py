"""A target described in YAML."""

import contextlib
import dataclasses
import re
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml

from metax_bench.client.options import RequestOptions
from metax_bench.config.files import read_text, read_yaml
from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Hardware


class _Hardware(Hardware, forbid_unknown_fields=True):
    pass


class Described(msgspec.Struct, forbid_unknown_fields=True):
    endpoint: str
    model: str | None = None
    credentials_ref: str | None = None
    hardware: _Hardware | None = None
    mode: Literal["runtime"] = "runtime"  # Clousight's word for a server that is already running

    @property
    def key_env(self) -> str | None:
        return self.credentials_ref and self.credentials_ref.removeprefix("env:").strip()


class _TargetFile(msgspec.Struct):
    target: dict[str, Any]


def _spelt_as_json(scalar: str) -> str:
    return "null" if scalar in ("", "~") else re.sub(r"^(-?)\.", r"\g<1>0.", scalar.lower())


class _JsonScalars(yaml.BaseLoader):
    """A request needs false and 0.5 as they are, where the rest of the file is read as text."""

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        with contextlib.suppress(ValueError):
            return node.value if node.style else msgspec.json.decode(_spelt_as_json(node.value))
        return node.value


def read_target_file(path: Path) -> tuple[Described, RequestOptions]:
    """Beside its own fields, a target takes every request option, named like the flag."""
    given = {name.replace("-", "_"): value for name, value in read_yaml(path, _TargetFile).target.items()}
    if isinstance(given.get("extra_body"), dict):
        typed = yaml.load(read_text(path).expandtabs(2).replace("\xa0", " "), _JsonScalars)["target"]
        given["extra_body"] = typed.get("extra_body", typed.get("extra-body"))
    if "headers" in given and "header" not in given:
        given["header"] = given.pop("headers")
    options = {field.name: given.pop(field.name) for field in dataclasses.fields(RequestOptions) if field.name in given}
    try:
        described, request = msgspec.convert(given, Described, strict=False), RequestOptions(**options)
    except (msgspec.ValidationError, SettingsError) as error:
        raise SettingsError(f"{path} does not have the expected form: {str(error).rstrip('.')}.") from None
    if described.credentials_ref and not described.credentials_ref.startswith("env:"):
        raise SettingsError(f"In {path}, credentials_ref must name a variable, as env:NAME, and never hold the key.")
    return described, request
