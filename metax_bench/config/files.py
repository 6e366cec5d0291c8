"""Reading the files that users bring, with errors that name the file and the cause."""

import io
import re
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from metax_bench.errors import SettingsError

T = TypeVar("T")

MAX_FILE_BYTES = 1 << 30
_BESIDE_UTF_8 = ("utf-16", "gb18030")
# Other countries' code pages are candidates so that they are refused, and not taken for Chinese.
_TOLD_APART = (*_BESIDE_UTF_8, "ascii", "utf-8", "utf-8-sig", "big5", "cp874", "cp932", "cp949", "cp1251", "cp1252")
_YAML_CURE = "Check the indentation, and put text that holds punctuation in quotes."


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SettingsError(f"{path} is larger than the limit of 1 GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(content: bytes, name: object, cure: str, encoding: str | None = None) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8-sig").read()
    except UnicodeError:
        raise SettingsError(f"{name} is not UTF-8 text. {cure}") from None
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise SettingsError(
            f"{name}, line {line} has a NUL byte, as in the UTF-16 that PowerShell's >> appends. "
            "Type the line again in an editor, and save the file as UTF-8."
        )
    return text


def read_text(path: Path) -> str:
    return decoded(read_bytes(path), path, "Save it again as UTF-8 (in Notepad, under Save As).")


def read_saved_text(path: Path) -> str:
    """Text as Excel and Notepad save it: UTF-8, UTF-16, or on Chinese Windows GBK."""
    import chardet

    content = read_bytes(path)
    found = chardet.detect(content, max_bytes=MAX_FILE_BYTES, include_encodings=_TOLD_APART, compat_names=False)
    encoding = found["encoding"] if found["encoding"] in _BESIDE_UTF_8 else None
    text = decoded(content, path, 'Save it again as UTF-8 (in Excel, "CSV UTF-8").', encoding)
    if encoding == "gb18030":  # the one reading that no mark in the file confirms
        print(f"{path} is read as GBK. If it is not Chinese, save it again as UTF-8.", file=sys.stderr)
    return text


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
