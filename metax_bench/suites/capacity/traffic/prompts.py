"""A user's own prompts, and traces to replay."""

import contextlib
import math
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from metax_bench.config.files import read_saved_text
from metax_bench.config.prompts import COLUMNS, Prompt, name_unused, read_prompt, structured, tokens_in
from metax_bench.config.rows import TABLES, Row, read_rows
from metax_bench.errors import SettingsError

TRACE_COLUMNS = {
    **COLUMNS,
    "timestamp": ("time", "时间"),
    "timestamp_s": ("time_s",),
    "timestamp_ms": ("time_ms",),
    "input_tokens": ("prompt_tokens", "input_length", "context_tokens", "request_tokens"),
    "hash_ids": (),
}
MOONCAKE_BLOCK_TOKENS = 512
EARLIEST_EPOCH_S, LATEST_EPOCH_S = 1e9, 1e11
EXCEL_DAYS = (43_831, 51_136)  # the years 2020 to 2039, as Excel counts
LONGEST_TRACE_DAYS = 62


class PromptRow(msgspec.Struct, omit_defaults=True):
    """One row of a file. What it leaves out comes from the settings. `at` is in seconds from a trace's start."""

    messages: list[dict[str, Any]] | None = None
    input_tokens: int | None = None
    max_tokens: int | None = None
    at: float = 0.0
    parameters: dict[str, Any] = {}
    later: list[dict[str, Any]] = []  # the user's further turns, where the file has no replies between them
    hash_ids: list[str] = []  # a name for each block of the prompt; blocks of one name have the same text


def read_prompts(path: Path) -> list[PromptRow]:
    """A table's rows, or the lines of any other file."""
    if path.suffix.lower() in TABLES:
        rows = read_rows(path, COLUMNS)
    else:
        lines = (line.strip() for line in read_saved_text(path).split("\n"))
        rows = [Row(str(path), {"question": line}) for line in lines if line]
    read = [(row, read_prompt(row, path.parent)) for row in rows]
    # ShareGPT's own files hold conversations in which no person speaks.
    prompts = [_prompt_row(row, prompt) for row, prompt in read if prompt.messages or "conversations" not in row.values]
    if not prompts:
        raise SettingsError(f"{path} holds no prompts. Write one a line.")
    name_unused(path, (name for _, prompt in read for name in prompt.unused))
    return prompts


def read_trace(path: Path) -> list[PromptRow]:
    """A trace's rows in order of time. Each has a prompt, or the length of one."""
    rows = read_rows(path, TRACE_COLUMNS)
    hashed = any("hash_ids" in row.values for row in rows)
    times = [_seconds(row, hashed) for row in rows]
    if odd := next((row for row, (_, form) in zip(rows, times, strict=True) if form != times[0][1]), None):
        raise SettingsError(f"{odd.where}: the timestamp is not {times[0][1]}, as the first is. Write them all alike.")
    first, last = min(times)[0], max(times)[0]
    unitless = not hashed and all("timestamp" in row.values for row in rows)
    if unitless and EXCEL_DAYS[0] < first < last < min(EXCEL_DAYS[1], first + LONGEST_TRACE_DAYS):
        raise SettingsError(
            f"{rows[0].where}: the timestamp {rows[0].values['timestamp']} may be a date in Excel's days. "
            "Format the column as yyyy-mm-dd hh:mm:ss.000, or if it holds seconds, name it timestamp_s."
        )
    read = [read_prompt(row, path.parent) for row in rows]
    prompts = [
        _prompt_row(row, prompt, round(at - first, 6)) for row, prompt, (at, _) in zip(rows, read, times, strict=True)
    ]
    name_unused(path, (name for prompt in read for name in prompt.unused))
    return sorted(prompts, key=lambda prompt: prompt.at)


def block_tokens(rows: list[PromptRow]) -> int | None:
    """How many tokens each of a trace's `hash_ids` stands for: Mooncake's 512, halved until all of them have room."""
    hashed = [(len(row.hash_ids), row.input_tokens or 1) for row in rows if row.hash_ids]
    size = MOONCAKE_BLOCK_TOKENS
    while size > 1 and any((blocks - 1) * size > tokens for blocks, tokens in hashed):
        size //= 2
    return size if hashed else None


def _prompt_row(row: Row, prompt: Prompt, at: float = 0.0) -> PromptRow:
    length, parameters = tokens_in(row, "input_tokens"), dict(prompt.parameters)
    if not prompt.messages and not length:
        raise SettingsError(
            f"{row.where} has no prompt, nor messages with a user's turn, nor (in a trace) input_tokens."
        )
    if not prompt.messages and (stray := next((name for name in ("system", "images") if name in row.values), None)):
        raise SettingsError(f"{row.where} has {stray}, but no prompt to send with it.")
    try:
        hash_ids = msgspec.convert(structured(row.values.get("hash_ids", [])), list[int | float | str])
    except msgspec.ValidationError:
        raise SettingsError(f"{row.where}: hash_ids is not a list like [0, 1, 2].") from None
    cap, names = parameters.pop("max_tokens", None), [str(name).removesuffix(".0") for name in hash_ids]
    return PromptRow(prompt.messages or None, length, cap, at, parameters, prompt.later, names)


def _as_iso(text: str) -> str:
    """Chinese Excel writes 2026/3/1 9:00:12. By default it drops the seconds, and such a time stays unreadable."""
    found = re.fullmatch(r"(\d{4})[/-](\d\d?)[/-](\d\d?) +(\d\d?)(:\d\d:\d\d.*)", text)
    return "{}-{:0>2}-{:0>2}T{:0>2}{}".format(*found.groups()) if found else text


def _seconds(row: Row, hashed: bool) -> tuple[float, str]:
    """A row's time, and the form in which it was written."""
    values = row.values
    column = next((name for name in ("timestamp_ms", "timestamp_s") if name in values), "timestamp")
    text = str(values.get(column, "")).strip()
    try:
        number = float(text)
    except ValueError:
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(_as_iso(text))
            form = "a date with a time zone" if moment.tzinfo else "a date without a time zone"
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), form
        number = math.nan
    if column == "timestamp" and hashed and math.isfinite(number):
        if not number.is_integer() or EARLIEST_EPOCH_S < number < LATEST_EPOCH_S:
            raise SettingsError(
                f"{row.where}: a trace with hash_ids counts whole milliseconds, as Mooncake's does, but {text} looks "
                "like seconds. Rename the column timestamp_ms or timestamp_s."
            )
        column = "timestamp_ms"
    seconds = number / (1e3 if column == "timestamp_ms" else 1)
    if not abs(seconds) < LATEST_EPOCH_S:
        raise SettingsError(
            f"{row.where}: the timestamp is {text!r}. Give seconds (12.5) or a date (2026-03-01T09:00:12.5); "
            "for milliseconds, name the column timestamp_ms."
        )
    return seconds, "a number"
