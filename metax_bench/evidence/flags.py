"""Flags and findings as data. `report/wording.py` turns a code and its parameters into sentences."""

import math
from typing import Any, Literal

import msgspec

Verdict = Literal["established", "not established", "contradicted"]


class Flag(msgspec.Struct):
    """A reason to doubt a run, or why it stopped. Only `message` depends on wording and language."""

    code: str
    message: str = ""
    params: dict[str, Any] = {}

    @classmethod
    def of(cls, code: str, /, **params: object) -> "Flag":
        """A parameter may be another flag, or a list of them. `case` chooses among a code's wordings."""
        return cls(code, params=plain(params))


class Finding(msgspec.Struct, kw_only=True):
    """One claim, and how far the saved evidence supports it. `params["basis"]` holds the reasons, as flags."""

    code: str
    params: dict[str, Any] = {}
    message: str = ""
    target: str | None = None
    verdict: Verdict
    evidence: str | None = None


def plain(value: Any) -> Any:
    """A parameter as it reads back from JSON."""
    if isinstance(value, Flag):
        return {"code": value.code, "params": value.params}
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    value = value.item() if hasattr(value, "item") else value  # NumPy's scalars
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value


def error_flag(kind: object, error: object) -> Flag:
    """A line's failure, for quoting in another flag."""
    return Flag.of("error", case=kind if isinstance(kind, str) else "", text=error if isinstance(error, str) else "–")


def as_flag(reason: Flag | str) -> Flag:
    """A plug-in may give a sentence of its own, which is then shown in every language."""
    return Flag.of("text", text=reason) if isinstance(reason, str) else reason


class Fault(msgspec.Struct):
    """What is wrong in a folder. `file` is a name in it, and `line` counts from 1."""

    file: str
    line: int | None
    message: str
    chinese: str = ""

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"

    def in_chinese(self) -> str:
        return f"{self.file}{f' 第 {self.line} 行' if self.line else ''}：{self.chinese or self.message}"
