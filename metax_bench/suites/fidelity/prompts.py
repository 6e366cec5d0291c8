"""What is asked. The built-in prompts are open questions: a model shows little of itself where one token must come."""

import random
import sys
from collections.abc import Iterator
from itertools import count, cycle, islice, product
from pathlib import Path
from typing import Any

import msgspec

from metax_bench.errors import SettingsError
from metax_bench.language import Language

PROBE, FIRST, AGAIN, HOT = "probe", "measure", "again", "hot"  # the phases
REFUSED = (400, 422)  # what a server answers to the probe if it takes no log-probabilities
BYTES_A_TOKEN = 4
LONG, LONG_FROM_TOKENS = "long", 1000
NOT_SENT = ("temperature", "logprobs", "top_logprobs", "max_tokens")  # the suite sets these
TURNS = ("zh", "en", "code") * 3 + (LONG,)

_SUBJECTS = {
    "en": "a night market|a lighthouse|the first snow|a crowded train|an old bridge|a village school|a tea farm|"
    "a lost umbrella|a desert road|a fishing boat|a power cut|a second-hand piano|a mountain hut|a city library|"
    "a beehive|a river ferry|a paper map|a bakery at dawn|a broken clock|a football final|a rooftop garden|"
    "a long winter|a weather station|a family recipe|a container port",
    "zh": "夜市|灯塔|初雪|春运|古桥|乡村小学|茶园|旧雨伞|沙漠公路|渔船|停电|旧钢琴|山间小屋|图书馆|养蜂|渡口|地图|早点铺|"
    "老钟|足球决赛|屋顶花园|寒冬|气象站|家常菜|港口",
    "code": "merges two sorted lists|counts the words in a file|retries a failed request|parses a date|"
    "removes duplicate rows|finds the longest palindrome|limits the rate of calls|flattens a nested list|"
    "checks a password's strength|rotates a matrix|caches recent results|walks a directory tree|shuffles a deck|"
    "formats a price|finds a cycle in a graph|splits a bill|reads a CSV file|computes a moving average|"
    "compares two versions|escapes HTML|draws a histogram|schedules meetings|compresses a string|"
    "converts Roman numerals|finds the nearest point",
}
_TASKS = {
    "en": "Write a story about {}|Describe {}|Write a poem about {}|Invent a headline about {}|"
    "Tell a surprising fact about {}|Write a diary entry about {}|Make up a riddle about {}|Give an opinion on {}",
    "zh": "写一个关于{}的故事|描写{}|以{}为题写诗|为{}拟一条新闻标题|讲一件关于{}的趣事|写一篇关于{}的日记|"
    "编一个关于{}的谜语|谈谈你对{}的看法",
    "code": "Write one line of {1} that {0}|Suggest names for a {1} function that {0}|"
    "Write a test for {1} code that {0}|Name a likely bug in {1} code that {0}|"
    "Write a comment for {1} code that {0}|Write a {1} function that {0}|"
    "Write a commit message for {1} code that {0}|How would you speed up {1} code that {0}",
}
_MANNERS = {
    "en": (". Be brief.", ", for a child.", ", with humour.", ", as a sailor would.", ". No preamble."),
    "zh": ("，要简短。", "，给孩子看。", "，要幽默。", "，用口语。", "，不要开场白。"),
    "code": ("Python", "C", "Go", "Rust", "JavaScript"),
}
_ENTRIES = {
    "en": "On day {day}, {0} made me think of {1}, and I wrote {n} pages about it.",
    "zh": "第{day}天，{0}让我想起{1}，我为此写了{n}页。",
    "code": "def step_{day}(data):\n    # {0}, then {1}\n    return run(data, limit={n})\n",
}
_QUESTIONS = {
    "en": "Choose one of the first days above, and tell its story in your own words.",
    "zh": "从上面最早的几天里选一天，用自己的话讲讲那天的故事。",
    "code": "Choose one of the first functions above, and say how you would improve it.",
}
MOST_PROMPTS = 3000  # the short ones would repeat soon after


class Prompt(msgspec.Struct):
    id: str
    group: str | None
    messages: list[dict[str, Any]]
    parameters: dict[str, Any] = {}

    @property
    def text(self) -> str:
        """Of its last message."""
        return _text(self.messages[-1])


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def group_name(group: str, say: Language) -> str:
    names = {"zh": ("Chinese", "中文"), "en": ("English", "英文"), "code": ("code", "代码"), LONG: ("long", "长提示词")}
    return say(*names.get(group, (group, group)))


def _short(kind: str, seed: int) -> Iterator[str]:
    choices = list(product(_TASKS[kind].split("|"), _SUBJECTS[kind].split("|"), _MANNERS[kind]))
    random.Random(f"{seed}/{kind}").shuffle(choices)
    for task, subject, manner in choices:
        yield f"{task.format(subject, manner)}." if kind == "code" else task.format(subject) + manner


def _long(tokens: int, seed: int) -> Iterator[str]:
    chance = random.Random(f"{seed}/{LONG}")
    for kind in cycle(("en", "code", "zh")):
        text, days = "", count(1)
        while len(text.encode()) < tokens * BYTES_A_TOKEN:
            subjects = chance.sample(_SUBJECTS[kind].split("|"), 2)
            text += _ENTRIES[kind].format(*subjects, day=next(days), n=chance.randint(2, 99)) + "\n"
        yield f"{text}\n{_QUESTIONS[kind]}"


def built_in(limit: int, seed: int, long_tokens: int) -> list[Prompt]:
    """Chinese, English and code take turns, and every tenth is long. A larger `limit` only adds to the end."""
    texts = {**{kind: _short(kind, seed) for kind in _TASKS}, LONG: _long(long_tokens, seed)}
    kinds = islice(cycle(kind for kind in TURNS if long_tokens or kind != LONG), limit)
    return [Prompt(str(i), kind, [{"role": "user", "content": next(texts[kind])}]) for i, kind in enumerate(kinds)]


def read_prompts(path: Path) -> list[Prompt]:
    """A table's rows, or the lines of any other file."""
    from metax_bench.config.files import read_saved_text
    from metax_bench.config.prompts import COLUMNS, name_unused, read_prompt
    from metax_bench.config.rows import TABLES, Row, read_rows, spelt_alike

    if path.suffix.lower() in TABLES:
        rows = spelt_alike(read_rows(path, {**COLUMNS, "group": ("category", "分类")}), "group")
    else:
        lines = (line.strip() for line in read_saved_text(path).split("\n"))
        rows = [Row(str(path), {"question": line}) for line in lines if line]
    prompts, unused = dict[bytes, Prompt](), list[str]()
    for row in rows:
        read = read_prompt(row, path.parent)
        if not read.messages:
            raise SettingsError(f"{row.where} has no prompt. Give it a question, or messages with one from the user.")
        unused += [*read.unused, *(name for name in NOT_SENT if name in row.values or name in read.parameters)]
        unused += ["turns after the first"] if read.later else []
        parameters = {name: value for name, value in read.parameters.items() if name not in NOT_SENT}
        is_long = sum(len(_text(message).encode()) for message in read.messages) >= LONG_FROM_TOKENS * BYTES_A_TOKEN
        group = LONG if is_long else str(row.values.get("group", "")).strip() or None
        prompt = Prompt(str(len(prompts)), group, read.messages, parameters)
        prompts.setdefault(msgspec.json.encode([read.messages, parameters]), prompt)
    if not prompts:
        raise SettingsError(f"{path} holds no prompts. Write one a line.")
    if repeats := len(rows) - len(prompts):  # they would narrow the interval, and add nothing
        print(f"{path} repeats some prompts, and each is asked once. Rows left out: {repeats:,}.", file=sys.stderr)
    name_unused(path, unused)
    return list(prompts.values())
