"""A conversation from a user's file, as OpenAI's messages. ShareGPT has other names, and tool calls as turns."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from metax_bench.errors import SettingsError

Message = dict[str, Any]

ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool", "function_call")},
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model"), "assistant"),
    **dict.fromkeys(("observation", "function", "function_response", "tool_response"), "tool"),
    "human": "user",
    "tool_call": "function_call",
}


class _Call(msgspec.Struct):
    name: str
    arguments: Any = {}


def conversation(where: str, turns: Iterable[Message]) -> list[Message]:
    messages: list[Message] = []
    unanswered: list[str] = []  # the ids of tool calls
    made = 0
    for turn in turns:
        message = {"role": turn["from"], "content": turn.get("value")} if "from" in turn else dict(turn)
        if not (role := ROLES.get(str(message.get("role")).strip().lower())):
            raise SettingsError(f"{where}: the role {message.get('role')!r} is not one of {', '.join(ROLES)}.")
        message["role"] = role
        if role == "function_call":
            calls = _tool_calls(where, message.get("content"), made)
            made, unanswered = made + len(calls), unanswered + [call["id"] for call in calls]
            if messages and messages[-1]["role"] == "assistant":  # one turn of the model's
                messages[-1]["tool_calls"] = [*(messages[-1].get("tool_calls") or ()), *calls]
            else:
                messages.append({"role": "assistant", "content": "", "tool_calls": calls})
            continue
        if not isinstance(message.get("content"), str | list) and not (
            role == "assistant" and message.get("tool_calls")
        ):
            raise SettingsError(f"{where}: a {role} message has no text. Give its content as a string.")
        if role == "tool" and unanswered:
            message.setdefault("tool_call_id", unanswered.pop(0))
        elif role != "tool":
            unanswered = []
        messages.append(message)
    return messages


def _tool_calls(where: str, content: object, earlier: int) -> list[dict[str, Any]]:
    try:
        text = content if isinstance(content, str) else json.dumps(content)
        calls = msgspec.json.decode(text, type=_Call | list[_Call])
    except (ValueError, RecursionError):
        raise SettingsError(f'{where}: a function_call is not like {{"name": "…", "arguments": {{…}}}}.') from None
    return [
        {
            "id": f"call{number:05d}",  # Mistral's templates take nine letters and digits, and nothing else
            "type": "function",
            "function": {"name": call.name, "arguments": _as_text(call.arguments)},
        }
        for number, call in enumerate(calls if isinstance(calls, list) else [calls], earlier)
    ]


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
