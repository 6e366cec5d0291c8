"""The two ways in which a model can use tools: the API's own tool calls, and lines of text."""

import contextlib
import json
import re
from typing import Any

import msgspec

from metax_bench.agent.conversation import Action, Step, clipped
from metax_bench.client.request import Message
from metax_bench.client.result import ChatResult
from metax_bench.errors import SettingsError
from metax_bench.tools import TOOLS
from metax_bench.tools.base import json_schema


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        arguments = msgspec.json.decode(text.strip() or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise SettingsError(f"The arguments must be one JSON object, but were: {clipped(text, 200)}")
    return arguments


class Native:
    name = "native"
    instructions = ""
    marker = ""  # a line that starts with it, and all that follows, is not for the user

    def parameters(self) -> dict[str, Any]:
        functions = (
            {"name": name, "description": tool.description(), "parameters": json_schema(tool)}
            for name, tool in TOOLS.items()
        )
        return {"tools": [{"type": "function", "function": function} for function in functions]}

    def read(self, result: ChatResult) -> Step:
        actions = [
            Action(call["id"] or f"{result.record.id[:7]}{place:02}", **call["function"])
            for place, call in enumerate(result.tool_calls)
        ]
        return Step(result.content.strip(), result.reasoning, actions, result.record.id)

    def messages(self, step: Step, observations: list[str], current: bool) -> list[Message]:
        """A step with actions, as the model is shown it again."""
        calls = [{"id": a.id, "type": "function", "function": self._function(a)} for a in step.actions]
        # Thinking models need their reasoning back until they have answered.
        reasoning = {"reasoning_content": step.reasoning} if current and step.reasoning else {}
        return [
            {"role": "assistant", "content": step.text, "tool_calls": calls, **reasoning},
            *(
                {"role": "tool", "tool_call_id": action.id, "content": observation}
                for action, observation in zip(step.actions, observations, strict=True)
            ),
        ]

    def _function(self, action: Action) -> dict[str, str]:
        try:
            arguments = action.arguments if parse_arguments(action.arguments) else "{}"
        except SettingsError:
            arguments = "{}"  # servers refuse a history with broken JSON; the observation quotes it
        return {"name": action.name or "unnamed", "arguments": arguments}


class Text(Native):
    name = "text"
    marker = "Action:"
    instructions = (
        "\n\nTo use a tool, end your reply with these two lines, and wait for the Observation:\n"
        "Action: the tool's name\n"
        "Action Input: its arguments, as one JSON object\n"
        "To answer the user, write no Action line. The tools:\n"
        + "\n".join(
            f"- {name}: {tool.description()} Arguments: {json.dumps(json_schema(tool)['properties'])}"
            for name, tool in TOOLS.items()
        )
    )

    def parameters(self) -> dict[str, Any]:
        return {}

    def read(self, result: ChatResult) -> Step:
        """Whatever follows the first action is dropped, since the model can only have made it up."""
        step = super().read(result)
        if found := re.search(r"^Action:(.*)", step.text, re.MULTILINE):
            given = re.split(r"^(?:Observation|Action):", step.text[found.end() :], flags=re.MULTILINE)[0]
            arguments = re.sub(r"^\s*(Action Input:)?\s*(`+(json)?)?", "", given).strip()
            with contextlib.suppress(ValueError, RecursionError):
                arguments = arguments[: json.JSONDecoder().raw_decode(arguments)[1]]
            step.text = step.text[: found.start()].strip()
            step.actions = [Action(step.call_id[:9], found[1].strip(" \t\r`*\"'"), arguments)]
        return step

    def messages(self, step: Step, observations: list[str], current: bool) -> list[Message]:
        lines = [step.text, *(f"Action: {a.name}\nAction Input: {a.arguments or '{}'}" for a in step.actions)]
        return [
            {"role": "assistant", "content": "\n".join(lines).strip()},
            {"role": "user", "content": "\n\n".join(f"Observation: {text}" for text in observations)},
        ]
