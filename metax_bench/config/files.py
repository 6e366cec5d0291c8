"""Reading the files that users bring, with errors that name the file and the cause."""

import contextlib
import io
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from metax_bench.errors import SettingsError

T = TypeVar("T")

MAX_FILE_BYTES = 1 << 30
_YAML_CURE = "Check the indentation, and put text that holds punctuation in quotes."


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SettingsError(f"{path} is larger than the limit of 1 GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    return _decoded(path, read_bytes(path), "utf-8-sig")


def read_saved_text(path: Path) -> str:
    """Text as Excel and Notepad save it: UTF-8, UTF-16, or on Chinese Windows GBK."""
    from charset_normalizer import from_bytes

    content = read_bytes(path)
    with contextlib.suppress(SettingsError):  # valid UTF-8 is never left to a guess
        return _decoded(path, content, "utf-8-sig")
    # Western text is a candidate only so that it is refused, and not taken for Chinese.
    found = from_bytes(content, threshold=1, cp_isolation=["utf_16", "gb18030", "cp1252"]).best()
    return _decoded(path, content, found.encoding if found and found.encoding != "cp1252" else "utf-8-sig")


def _decoded(path: Path, content: bytes, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        raise SettingsError(f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").') from None


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that a model called 3.10 keeps its name, and refuses a repeated key."""

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        if node.style:  # in quotes
            return node.value
        if node.value in ("~", "null", "Null", "NULL"):
            return None
        return re.sub(r"^(-?)(\.\d+)$", r"\g<1>0\2", node.value)  # msgspec reads 0.5, but not .5

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def yaml_text(path: Path) -> str:
    """PyYAML takes neither a tab, even in JSON, nor a web page's no-break space for a space."""
    return read_text(path).expandtabs(2).replace("\xa0", " ")


def read_yaml(path: Path, shape: type[T]) -> T:
    """A YAML (or JSON) file as the given type. Errors never quote the file, which may hold a secret."""
    text = yaml_text(path)
    try:
        content = yaml.load(text, _TextLoader)
        if content in (None, ""):
            raise SettingsError(f"{path} is empty, or holds only comments.")
        return msgspec.convert(content, shape, strict=False)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SettingsError(f"{path}{line} is not valid YAML: {error.problem}. {_YAML_CURE}") from None
    except (yaml.YAMLError, RecursionError):
        raise SettingsError(f"{path} is not valid YAML: it holds control characters or nests too deeply.") from None
    except msgspec.ValidationError as error:
        raise SettingsError(f"{path} does not have the expected form: {error}.") from None
