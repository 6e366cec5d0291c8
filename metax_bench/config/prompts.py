"""What a row of a user's file asks of a model, in whichever of the usual layouts it is written."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from metax_bench.config.conversations import Message, conversation
from metax_bench.config.images import image_part
from metax_bench.config.rows import Row, plain_name
from metax_bench.errors import SettingsError

LETTERS = "ABCDEFGHIJ"
MOST_TOKENS = 10_000_000

# The fields that are sent, with their types, so that a spreadsheet's cell can give them too.
PARAMETERS: dict[str, Any] = {
    **dict.fromkeys(("temperature", "top_p", "min_p", "length_penalty"), float),
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "repetition_penalty"), float),
    **dict.fromkeys(("top_k", "seed", "min_tokens", "top_logprobs", "thinking_budget"), int),
    **dict.fromkeys(("ignore_eos", "logprobs", "parallel_tool_calls", "enable_thinking"), bool),
    **dict.fromkeys(("response_format", "logit_bias", "chat_template_kwargs", "structured_outputs"), dict),
    **dict.fromkeys(("thinking", "guided_json", "extra_body"), dict),
    **dict.fromkeys(("reasoning_effort", "guided_regex"), str),
    **dict.fromkeys(("tools", "functions"), list[dict[str, Any]]),
    "guided_choice": list[str],
    "stop": str | list[str],
    "tool_choice": str | dict[str, Any],
}
COLUMNS: dict[str, tuple[str, ...]] = {
    "question": ("prompt", "问题", "题目", "题干", "提示词"),
    **dict.fromkeys(("query", "problem", "text", "instruction", "context", "input"), ()),
    "messages": (),
    "conversations": ("conversation",),
    **dict.fromkeys(("turns", "history"), ()),
    "system": ("system_prompt", "系统提示词"),
    "images": ("image", "image_url", "image_path", "图片"),
    "choices": ("options", "选项"),
    **{letter: (f"option_{letter}", f"choice_{letter}", f"选项{letter}", f"{letter}选项") for letter in LETTERS},
    "max_tokens": (
        *("max_completion_tokens", "max_output_tokens", "max_new_tokens"),
        *("output_tokens", "output_length", "generated_tokens", "response_tokens"),
    ),
    "n": (),
    **dict.fromkeys(PARAMETERS, ()),
}
_LABELS = """id custom_id question_id index idx uuid no # 编号 序号 method url source dataset split category subject group tag
tags type topic title language lang level difficulty note notes remarks comment explanation metadata meta 备注 解析 来源 分类 科目 难度
answer expected reference target ideal label output response completion 答案 参考答案 metric"""
LABELS = frozenset(map(plain_name, _LABELS.split()))  # they describe a row, and ask nothing of the model
_OWN_FIELDS = re.compile(r"model|messages|prompt|input|documents|n|stream.*|.*failover.*", re.IGNORECASE)


class Prompt(NamedTuple):
    messages: list[Message]  # up to the last that awaits an answer; none if the user never speaks
    parameters: dict[str, Any]
    options: list[str]  # of a multiple-choice question. They are in the last user's message too.
    reply: str | None  # the answer that a conversation ends with
    unused: list[str]  # fields that are neither sent nor mere labels
    later: list[Message]  # MT-Bench's further turns, each of which awaits the model's reply to the one before


def read_prompt(row: Row, folder: Path) -> Prompt:
    """`folder` is where the row's images are."""
    turns, unused = _turns(row)
    later = []
    if "turns" in row.values and all(turn.get("role") == "user" for turn in turns):
        turns, later = turns[:1], conversation(row.where, turns[1:])
    system = [{"role": "system", "content": row.values["system"]}] if "system" in row.values else []
    messages = conversation(row.where, [*system, *_history(row), *turns])
    users = [place for place, message in enumerate(messages) if message["role"] == "user"]
    unused += (name for name in row.others if plain_name(name) not in LABELS)
    if not users:
        return Prompt([], _parameters(row), [], None, unused, [])
    if options := _options(row):
        listed = "\n".join(f"{letter}. {text}" for letter, text in zip(LETTERS, options, strict=False))
        messages[users[-1]] = with_text(messages[users[-1]], listed)
    _add_images(row, folder, messages, users)
    ending = messages[-1].get("content") if messages[-1]["role"] == "assistant" else None
    answered = dropwhile(lambda message: message["role"] == "assistant", reversed(messages[users[0] :]))
    opening = (message for message in messages[: users[0]] if message["role"] != "assistant")
    reply = ending if isinstance(ending, str) else None
    return Prompt([*opening, *reversed(list(answered))], _parameters(row), options, reply, unused, later)


def name_unused(path: Path, fields: Iterable[str]) -> None:
    if names := list(dict.fromkeys(fields)):
        print(f"These fields of {path} are not sent: {', '.join(map(repr, names))}.", file=sys.stderr)


def with_text(message: Message, text: str) -> Message:
    """A message with one more paragraph."""
    content = message["content"]
    longer = f"{content.strip()}\n\n{text}" if isinstance(content, str) else [*content, {"type": "text", "text": text}]
    return {**message, "content": longer}


def tokens_in(row: Row, column: str) -> int | None:
    if column not in row.values:
        return None
    text = str(row.values[column]).strip().removesuffix(".0")
    if re.fullmatch(r"\d\.\d+e\+0\d", text, re.IGNORECASE) and float(text).is_integer():  # as NumPy saves a table
        text = str(int(float(text)))
    if not (text.isdecimal() and len(text) < 20 and int(text) <= MOST_TOKENS):
        raise SettingsError(f"{row.where}: {column} is {text!r}. Give a whole number up to {MOST_TOKENS}, in digits.")
    return max(1, int(text))  # traces record a failed call as 0 tokens


def structured(value: Any) -> Any:
    """A list or an object, even if a cell holds it as JSON text. Anything else is left as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return msgspec.json.decode(value)
    return value


def _turns(row: Row) -> tuple[Any, list[str]]:
    """The row's conversation, and the columns of text that it leaves unused."""
    values = row.values
    whole: list[str] = [name for name in ("messages", "conversations", "turns") if name in values]
    whole += ["input"] if isinstance(values.get("input"), list) else []
    asking: list[str] = [name for name in ("question", "query", "problem", "text") if name in values]
    parts = [name for name in ("instruction", "context", *asking[:1], "input") if name in values and name not in whole]
    if whole:
        turns = structured(values[whole[0]])
        if isinstance(turns, list) and whole[0] == "turns":  # MT-Bench
            turns = [{"role": "user", "content": turn} if isinstance(turn, str) else turn for turn in turns]
        if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
            raise SettingsError(f'{row.where}: the messages are not a list like [{{"role": "user", "content": "…"}}].')
        return turns, [*whole[1:], *parts, *asking[1:]]
    if odd := next((name for name in parts if isinstance(values[name], list | dict)), None):
        raise SettingsError(f"{row.where}: the {odd} is not text. Write it as one string, or as messages.")
    texts = dict.fromkeys(values[name] if isinstance(values[name], str) else json.dumps(values[name]) for name in parts)
    return [{"role": "user", "content": "\n\n".join(texts)}] if texts else [], asking[1:]


def _history(row: Row) -> list[Message]:
    """Earlier turns, which Alpaca's and ChatGLM's files give as pairs."""
    try:
        given = msgspec.convert(structured(row.values.get("history", [])), list[tuple[str, str] | dict[str, Any]])
    except msgspec.ValidationError:
        raise SettingsError(f'{row.where}: the history is not a list like [["question", "answer"]].') from None
    messages = []
    for turn in given:
        if isinstance(turn, dict):
            messages.append(turn)
        else:
            messages += [{"role": "user", "content": turn[0]}, {"role": "assistant", "content": turn[1]}]
    return messages


def _options(row: Row) -> list[str]:
    lettered = {letter: row.values[letter] for letter in LETTERS if letter in row.values}
    given = structured(row.values.get("choices", lettered))
    if lettered and given is not lettered:
        raise SettingsError(f"{row.where} has options both in a list and in columns. Keep one.")
    if isinstance(given, dict) and given.keys() == {"text", "label"}:  # ARC
        given = given["text"]
    if isinstance(given, dict):
        given = {name.strip().upper(): text for name, text in sorted(given.items())}
        if missing := next((letter for letter in LETTERS[: len(given)] if letter not in given), None):
            raise SettingsError(f"{row.where} has options, but no option {missing}.")
        given = list(given.values())
    if not isinstance(given, list) or len(given) == 1 or len(given) > len(LETTERS):
        raise SettingsError(f'{row.where}: give 2 to {len(LETTERS)} options, in columns A, B, … or as ["…", "…"].')
    texts = [text.strip() if isinstance(text, str) else json.dumps(text, ensure_ascii=False) for text in given]
    labelled = [
        re.match(rf"\(?{LETTERS[place]}[.):、．）]\s*(.+)", text, re.DOTALL) for place, text in enumerate(texts)
    ]
    return [found[1] for found in labelled if found] if all(labelled) else texts


def _add_images(row: Row, folder: Path, messages: list[Message], users: list[int]) -> None:
    """Each image goes where a message marks one with <image>, and else into the user's first message."""
    given = structured(row.values.get("images", []))
    images = [image_part(row.where, one, folder) for one in (given if isinstance(given, list) else [given])]
    for place in users:
        if images and isinstance(text := messages[place]["content"], str) and "<image>" in text:
            first, *rest = text.split("<image>", len(images))
            parts = [{"type": "text", "text": first}]
            for after in rest:
                parts += [images.pop(0), {"type": "text", "text": after}]
            messages[place] = {**messages[place], "content": [part for part in parts if part.get("text", "-").strip()]}
    if images:
        content = messages[users[0]]["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        messages[users[0]] = {**messages[users[0]], "content": [*images, *parts]}


def _parameter(row: Row, name: str) -> Any:
    given = row.values[name]
    given = given.strip() if isinstance(given, str) and name != "stop" else given
    try:
        value = msgspec.convert(structured(given), PARAMETERS[name], strict=False)
        if msgspec.json.encode(value) != b"null":  # which is how NaN would be sent
            return value
    except msgspec.ValidationError as error:
        raise SettingsError(f"{row.where}: {name} cannot be {str(given)[:80]!r}. {error}.") from None
    raise SettingsError(f"{row.where}: {name} cannot be {given!r}.")


def _parameters(row: Row) -> dict[str, Any]:
    if (tokens_in(row, "n") or 1) > 1:
        raise SettingsError(f"{row.where} asks for several replies (n), and a call measures one. Repeat the row.")
    parameters = {name: _parameter(row, name) for name in PARAMETERS if name in row.values}
    extra = parameters.pop("extra_body", {})
    if own := next(filter(_OWN_FIELDS.fullmatch, extra), None):
        raise SettingsError(f"{row.where}: extra_body cannot set {own}, which the evidence vouches for.")
    if tools := [*parameters.pop("tools", ()), *parameters.pop("functions", ())]:  # ShareGPT lists bare functions
        bare = (tool.keys() >= {"name"} and "type" not in tool for tool in tools)
        parameters["tools"] = [
            {"type": "function", "function": tool} if wrap else tool for tool, wrap in zip(tools, bare, strict=True)
        ]
    cap = tokens_in(row, "max_tokens")
    return {**parameters, **({"max_tokens": cap} if cap else {}), **extra}
