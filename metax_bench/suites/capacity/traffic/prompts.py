"""A user's own prompts, and traces to replay."""

import contextlib
import math
from datetime import UTC, datetime
from itertools import dropwhile
from pathlib import Path
from typing import Any

import msgspec

from metax_bench.config.files import read_text
from metax_bench.config.rows import Row, read_rows
from metax_bench.errors import SettingsError

TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
PROMPT_COLUMNS = {
    "prompt": ("question", "text", "提示词", "问题"),
    "system": (),
    "messages": (),
    "conversations": ("conversation",),
    "max_tokens": ("max_completion_tokens", "output_tokens", "output_length", "generated_tokens", "response_tokens"),
}
TRACE_COLUMNS = {
    **PROMPT_COLUMNS,
    "timestamp": ("time", "时间"),
    "timestamp_s": ("time_s",),
    "timestamp_ms": ("time_ms",),
    "input_tokens": ("prompt_tokens", "input_length", "context_tokens", "request_tokens"),
    "hash_ids": (),  # Mooncake's traces have these and count milliseconds, but imitations of them count seconds
}
ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant"}
KNOWN_ROLES = ("system", "developer", "user", "assistant", "tool")
MOST_TOKENS = 10_000_000
LATEST_EPOCH_S = 1e11


class PromptRow(msgspec.Struct, omit_defaults=True):
    """One row of a file. What it leaves out comes from the settings. `at` is in seconds from a trace's start."""

    messages: list[dict[str, Any]] | None = None
    input_tokens: int | None = None
    max_tokens: int | None = None
    at: float = 0.0


def read_prompts(path: Path) -> list[PromptRow]:
    """A table's rows (plain prompts, OpenAI messages or ShareGPT), or the lines of any other file."""
    if path.suffix.lower() in TABLES:
        rows = read_rows(path, PROMPT_COLUMNS)
    else:
        lines = (line.strip() for line in read_text(path).split("\n"))
        rows = [Row(str(path), {"prompt": line}) for line in lines if line]
    # ShareGPT's own files hold conversations in which no person speaks.
    prompts = [_prompt_row(row) for row in rows if "conversations" not in row.values or _messages(row)]
    if not prompts:
        raise SettingsError(f"{path} holds no prompts. Write one a line.")
    return prompts


def read_trace(path: Path) -> list[PromptRow]:
    """A trace's rows in order of time. Each has a prompt, or the length of one."""
    rows = read_rows(path, TRACE_COLUMNS)
    times = [_seconds(row) for row in rows]
    if odd := next((row for row, (_, form) in zip(rows, times, strict=True) if form != times[0][1]), None):
        raise SettingsError(f"{odd.where}: the timestamp is not {times[0][1]}, as the first is. Write them all alike.")
    first = min(at for at, _ in times)
    prompts = [_prompt_row(row, round(at - first, 6)) for row, (at, _) in zip(rows, times, strict=True)]
    return sorted(prompts, key=lambda prompt: prompt.at)


def _prompt_row(row: Row, at: float = 0.0) -> PromptRow:
    prompt = PromptRow(_messages(row) or None, _tokens(row, "input_tokens"), _tokens(row, "max_tokens"), at)
    if not prompt.messages and not prompt.input_tokens:
        raise SettingsError(
            f"{row.where} has no prompt, nor messages with a user's turn, nor (in a trace) input_tokens."
        )
    return prompt


def _messages(row: Row) -> list[dict[str, Any]]:
    """The conversation from the user's first turn to the last that awaits an answer; none if the user never speaks."""
    given = row.values.get("messages", row.values.get("conversations"))
    if given is None:
        given = [{"role": "user", "content": row.values["prompt"]}] if "prompt" in row.values else []
    if isinstance(given, str):  # a CSV cell
        with contextlib.suppress(ValueError, RecursionError):
            given = msgspec.json.decode(given)
    if not isinstance(given, list) or not all(isinstance(message, dict) for message in given):
        raise SettingsError(f'{row.where}: the messages are not a list like [{{"role": "user", "content": "…"}}].')
    system = [{"role": "system", "content": row.values["system"]}] if "system" in row.values else []
    messages = [_message(row, message) for message in (*system, *given)]
    first = next((place for place, message in enumerate(messages) if message["role"] == "user"), None)
    if first is None:
        return []
    answered = dropwhile(lambda message: message["role"] == "assistant", reversed(messages[first:]))
    return [*(message for message in messages[:first] if message["role"] != "assistant"), *reversed(list(answered))]


def _message(row: Row, given: dict[str, Any]) -> dict[str, Any]:
    message = {"role": given["from"], "content": given.get("value")} if "from" in given else given
    role = str(message.get("role")).strip().lower()
    if (role := ROLES.get(role, role)) not in KNOWN_ROLES:
        raise SettingsError(f"{row.where}: the role {message.get('role')!r} is not one of {', '.join(KNOWN_ROLES)}.")
    if not isinstance(message.get("content"), str | list) and not message.get("tool_calls"):
        raise SettingsError(f"{row.where}: a {role} message has no text. Give its content as a string.")
    return {**message, "role": role}


def _tokens(row: Row, column: str) -> int | None:
    if column not in row.values:
        return None
    text = str(row.values[column]).strip().removesuffix(".0")
    if not (text.isdecimal() and len(text) < 20 and int(text) <= MOST_TOKENS):
        raise SettingsError(f"{row.where}: {column} is {text!r}. Give a whole number up to {MOST_TOKENS}, in digits.")
    return max(1, int(text))  # traces record a failed call as 0 tokens


def _seconds(row: Row) -> tuple[float, str]:
    """A row's time, and the form in which it was written."""
    values = row.values
    column = next((name for name in ("timestamp_ms", "timestamp_s") if name in values), "timestamp")
    text = str(values.get(column, "")).strip()
    if column == "timestamp" and "hash_ids" in values:
        raise SettingsError(
            f"{row.where}: in a trace with hash_ids, timestamp may be milliseconds (as Mooncake's own are) or seconds. "
            "Rename it timestamp_ms or timestamp_s."
        )
    try:
        seconds = float(text) / (1e3 if column == "timestamp_ms" else 1)
    except ValueError:
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            form = "a date with a time zone" if moment.tzinfo else "a date without a time zone"
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), form
        seconds = math.nan
    if not abs(seconds) < LATEST_EPOCH_S:
        raise SettingsError(
            f"{row.where}: the timestamp is {text!r}. Give seconds (12.5) or a date (2026-03-01T09:00:12.5); "
            "for milliseconds, name the column timestamp_ms."
        )
    return seconds, "a number"
