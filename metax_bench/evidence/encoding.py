"""The digests, times and JSON that every evidence file shares."""

import errno
import hashlib
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from metax_bench.errors import EvidenceError, NewerFormatError, SettingsError
from metax_bench.evidence.paths import patiently

T = TypeVar("T")

SCHEMA = 2


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_sha256(value: object) -> str:
    """The digest of a value as compact UTF-8 JSON with sorted keys."""
    return sha256(msgspec.json.encode(value, order="sorted"))


def reply_sha256(content: str, tool_calls: list[dict[str, Any]], logprobs: Sequence[Any] | None = None) -> str:
    """The digest of a reply's answer: of its text, or with tool calls or log-probabilities, of all as JSON."""
    if logprobs:
        return json_sha256({"content": content, "tool_calls": tool_calls, "logprobs": logprobs})
    return json_sha256({"content": content, "tool_calls": tool_calls}) if tool_calls else sha256(content)


def is_torn(line: bytes) -> bool:
    """Whether a line is the beginning of a JSON object, as a writer that died leaves it."""
    begun = line.rstrip(b"\r\n\0")
    try:
        msgspec.json.decode(begun.rstrip(b".eE+-"), type=msgspec.Raw)  # a cut inside a number reads as another error
    except (msgspec.DecodeError, RecursionError) as error:
        return begun[:1] in b"{" and "truncated" in str(error)
    return False


def timestamp(epoch_s: float | None = None) -> str:
    moment = datetime.now(UTC) if epoch_s is None else datetime.fromtimestamp(epoch_s, UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def check_unsealed(path: Path) -> None:
    """Refuse a path in a sealed folder, where any new or changed file would be a fault."""
    whole = path.resolve()
    for folder in (whole, *whole.parents):
        if os.path.exists(folder / "seal.json") and os.path.exists(folder / "seal.json.sig"):  # noqa: PTH110 (never raises)
            raise SettingsError(f"{path} lies in a sealed run, which never changes. Name a place outside it.")


def write_file(path: Path, data: bytes) -> None:
    """Write all of a file or none of it."""
    check_unsealed(path)
    draft = path.with_name(path.name + ".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        patiently(draft.replace, path)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise EvidenceError(f"Cannot write {path}: {error.strerror}.") from None


def unreadable(path: object, error: OSError) -> EvidenceError:
    cause = errno.errorcode.get(error.errno or 0, "?")
    return EvidenceError(f"Cannot read {path}: {error.strerror}.", f"无法读取 {path}（{cause}）。")


def too_new(path: object, schema: int) -> EvidenceError:
    return NewerFormatError(
        f"{path} has format version {schema}. Upgrade metax-bench to read it.",
        f"{path} 的格式版本为 {schema}，请升级 metax-bench 后再读取。",
    )


def read_json(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except OSError as error:
        raise unreadable(path, error) from None
    except (ValueError, RecursionError) as error:
        raise EvidenceError(f"{path} is damaged: {error}.", f"{path} 已损坏，不符合证据格式。") from None
