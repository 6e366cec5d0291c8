"""The metric `tool_call`: the right tools, with arguments that are valid under their schemas, or none."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from metax_bench.analysis.scores import Called, Score, Tools
from metax_bench.config.prompts import structured
from metax_bench.suites.quality.metrics import schema_validator

Call = tuple[str, Any]  # a tool's name, and its arguments

NO_TOOL = ("none", "no tool", "null", "无", "不调用")
AS_TEXT = "a call, written as text"
MOST_CALLS = 32
_CALL_MARK = re.compile(
    r"<tool_call>|<function=|\[TOOL_CALLS]|<｜tool▁calls?▁begin｜>|<\|(tool_calls?_\w+|python_tag)\|>"
)


def _choices(wanted: Any) -> list[Any] | None:
    """The entries of {"any": […]}, each of which is accepted."""
    is_choice = isinstance(wanted, dict) and wanted.keys() == {"any"} and isinstance(wanted["any"], list)
    return wanted["any"] if is_choice else None


def _arguments(given: Any) -> Any:
    """Raises ValueError if they are not JSON. Some servers send none at all for a tool without parameters."""
    return msgspec.json.decode(given.strip() or "{}") if isinstance(given, str) else given


def _wanted_call(given: Any) -> Call:
    given = given.get("function", given) if isinstance(given, dict) else {"name": given}
    named = isinstance(given, dict) and isinstance(given.get("name"), str) and given.keys() <= {"name", "arguments"}
    if named and isinstance(arguments := _arguments(given.get("arguments") or {}), dict):
        return given["name"].strip(), arguments
    raise ValueError('write a tool\'s name, none, or a call like {"name": "…", "arguments": {…}}')


def _accepted(expected: Any) -> list[list[Call]]:
    """Each set of calls that would be right."""
    if choices := _choices(expected):
        return [calls for choice in choices for calls in _accepted(choice)]
    if expected is None or (isinstance(expected, str) and expected.strip().lower() in NO_TOOL):
        return [[]]
    return [list(map(_wanted_call, expected if isinstance(expected, list) else [expected]))]


def _validator(tools: Tools, name: str) -> Any:
    try:
        return schema_validator(json.dumps(tools[name]))
    except ValueError as error:
        raise ValueError(f"the parameters of {name} are at fault, for {error}") from None


def _argument_faults(validator: Any, name: str, wanted: Any) -> Iterator[str]:
    """Why no valid call could have an argument with this value. It may leave parts open, as required or chosen ones."""
    for value in _choices(wanted) or [wanted]:
        for error in validator.iter_errors({name: value}):
            of_this = error.path or error.validator == "additionalProperties"
            if of_this and error.validator != "required" and '{"any": [' not in json.dumps(error.instance):
                yield error.message


def check(expected: str, tools: Tools) -> None:
    if not tools:
        raise ValueError("its row offers no tools. Give them in a column tools")
    validators = {name: _validator(tools, name) for name in tools}
    for calls in _accepted(structured(expected)):
        if len(calls) > MOST_CALLS:
            raise ValueError(f"it has more than {MOST_CALLS} calls")
        for name, arguments in calls:
            if name not in tools:
                raise ValueError(f"{name!r} is not among the row's tools: {', '.join(tools)}")
            for argument, wanted in arguments.items():
                if fault := next(_argument_faults(validators[name], argument, wanted), None):
                    raise ValueError(f"the schema of {name} does not allow its {argument}: {fault}")


def names_calls(expected: Any, tools: Tools) -> bool:
    """Whether an answer is meant for this metric, even if it has a fault."""
    given = structured(expected)
    try:
        accepted = _accepted(given)
    except (ValueError, RecursionError):
        return False
    named = all(name in tools for calls in accepted for name, _ in calls)
    return bool(tools) and (named or '"arguments"' in json.dumps(given))


def _agrees(given: Any, wanted: Any) -> bool:
    """An object may have further keys. 2.0 is 2, but neither "2" nor true is a number."""
    if choices := _choices(wanted):
        return any(_agrees(given, choice) for choice in choices)
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _agrees(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_agrees, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _matched(made: list[Call], wanted: list[Call]) -> bool:
    """Whether each wanted call has one of its own among those made, in any order, and none is left over."""
    from scipy.optimize import linear_sum_assignment

    if len(made) != len(wanted) or not made:
        return len(made) == len(wanted)
    misses = [[not (name == tool and _agrees(given, asked)) for tool, asked in wanted] for name, given in made]
    return not any(misses[row][column] for row, column in zip(*linear_sum_assignment(misses), strict=True))


def _written_as_text(text: str, tools: Tools) -> bool:
    return bool(_CALL_MARK.search(text) or tools.keys() & re.findall(r'"name"\s*:\s*"([^"]*)"', text))


def read(text: str, calls: Sequence[dict[str, Any]], expected: str, tools: Tools) -> Score:
    accepted = _accepted(structured(expected))
    if not calls and (not text or _written_as_text(text, tools)):
        return Score(None, AS_TEXT if text else None)
    made: list[Call] = []
    for call in calls:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        try:
            made.append((name, given := _arguments(arguments)))
            if name not in tools:
                return Score(0, f"no such tool: {name}")
            if not isinstance(given, dict):
                return Score(0, f"not an object: {name}({arguments})")
            if error := next(_validator(tools, name).iter_errors(given), None):
                return Score(0, f"invalid: {name}: {error.message}")
        except (ValueError, RecursionError):
            return Score(0, f"not JSON: {name}({arguments})")
    shown = sorted(f"{name}({json.dumps(given, ensure_ascii=False, sort_keys=True)})" for name, given in made)
    return Score(any(_matched(made, wanted) for wanted in accepted), "; ".join(shown) or "none")


tool_call = Called(read, check)
