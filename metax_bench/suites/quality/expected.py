"""What a row of the user's own questions expects, and by which metric."""

import json
import re
from typing import Any

from metax_bench import plugins
from metax_bench.analysis.scores import Called, Tools, apply
from metax_bench.config import prompts
from metax_bench.config.conversations import conversation
from metax_bench.config.prompts import LETTERS, Prompt
from metax_bench.config.rows import Row
from metax_bench.errors import SettingsError
from metax_bench.suites.quality.answers import narrow

# The first of these that a row fills is its answer.
ANSWERS = ("answer", "ideal", "answer_key", "正确答案", "标准答案", "output", "response", "completion", "label")
_EITHER_WAY = re.compile(r"\D?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or one and a bit?


def answer_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def metric_named(row: Row, given: str) -> str:
    installed = plugins.installed("metrics")
    for name in (given, re.sub("[ -]", "_", given.lower())):
        if name in installed:
            return name
    raise SettingsError(f"{row.where}: {given!r} is not among the installed metrics: {', '.join(sorted(installed))}.")


def given_answer(row: Row, prompt: Prompt) -> Any:
    answer = next((row.values[name] for name in ANSWERS if name in row.values), prompt.reply)
    return answer[0] if prompt.later and isinstance(answer, list) and answer else answer  # MT-Bench has one a turn


def tools_of(prompt: Prompt) -> Tools:
    functions = (tool.get("function") for tool in prompt.parameters.get("tools", ()))
    return {str(each.get("name")): each.get("parameters") or {} for each in functions if isinstance(each, dict)}


def final_calls(row: Row) -> Any:
    """The tool calls that a row's conversation ends with, if it does."""
    turns = prompts.structured(row.values.get("messages") or row.values.get("conversations"))
    return conversation(row.where, turns)[-1].get("tool_calls") if turns else None


def right_letter(row: Row, answer: Any, options: list[str], from_zero: bool) -> str:
    """The right option's letter, from that, from its place or from its text. If these disagree, nothing is guessed."""
    text, letters = answer_text(answer), LETTERS[: len(options)]
    if (named := re.fullmatch(r"\(?([A-Z])[).、]?", narrow(text).upper())) and named[1] in letters:
        return named[1]
    if from_zero:
        return letters[int(text)]
    matching = [
        letter for letter, option in zip(letters, options, strict=True) if text in (option, f"{letter}. {option}")
    ]
    if len(matching) == 1 and not (
        text.isdecimal() and len(text) < 3 and int(text) <= len(options) and "choices" in row.values
    ):
        return matching[0]
    raise SettingsError(
        f"{row.where}: the answer {text[:80]!r} does not name one option. Write one letter, from A to {letters[-1]}, "
        "or give the row another metric, such as exact."
    )


def counts_from_zero(read: list[tuple[Row, Prompt]]) -> bool:
    """Whether the answers to questions with options are all places, 0 among them, as in MMLU on Hugging Face."""
    answers = [(answer_text(given_answer(row, prompt)), len(prompt.options)) for row, prompt in read if prompt.options]
    return any(text == "0" for text, _ in answers) and all(text in map(str, range(count)) for text, count in answers)


def usable_answer(row: Row, given: Any, metric: str, tools: Tools) -> str | list[str]:
    """A row's answer, or in JSON its list of accepted answers, once the metric has found it usable."""
    scorer = plugins.load("metrics", metric)
    given = (
        answer_text(given) if isinstance(scorer, Called) else given
    )  # there a list is several calls, all of them wanted
    accepted = [answer_text(one) for one in (given if isinstance(given, list) else [given])]
    if not accepted or not all(accepted):
        raise SettingsError(f"{row.where} has an empty answer.")
    for one in accepted:
        try:
            if metric == "number" and row.separator == ";" and _EITHER_WAY.fullmatch(one):
                raise ValueError("its mark may be decimal or set off thousands. Write it like 1234 or 1.2340")
            if isinstance(scorer, Called):
                scorer.check(one, tools)
            else:
                apply(scorer, "", one)
        except ValueError as error:
            cause = str(error).rstrip(".")
            raise SettingsError(f"{row.where}: {metric} cannot use the answer {one[:80]!r}: {cause}.") from None
    return accepted if isinstance(given, list) else accepted[0]
