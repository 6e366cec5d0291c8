"""What the simulator says."""

import json
import re
from itertools import cycle, islice
from typing import Any

import msgspec

from metax_bench import plugins
from metax_bench.simulator import copilot
from metax_bench.simulator.settings import MODELS

# A token is a Chinese character, a short run of letters or digits, or a sign, with the space before it.
_TOKEN = re.compile(r"\s*(?:[A-Za-z]{1,12}|[0-9]{1,3}|\S)|\s+")
_FILLER = {
    False: "This reply is simulated, and no model or card had a part in it. Its words arrive on a known schedule. ",
    True: "这段回复来自模拟器，背后没有任何模型或显卡。每个字都按已知的时间表送出，用来检验计时是否准确。",
}
SUITES_REPLIES = [plugins.load("simulated_replies", name) for name in sorted(plugins.installed("simulated_replies"))]


class ChatRequest(msgspec.Struct):
    """A chat request, as far as the simulator heeds it."""

    model: str
    messages: list[dict[str, Any]]
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    ignore_eos: bool = False
    tools: list[dict[str, Any]] | None = None
    stream: bool = False
    stream_options: dict[str, Any] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = None
    generates: bool = True  # embeddings and reranking only read

    @property
    def cap(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def text(self) -> str:
        return "\n".join(map(message_text, self.messages))


class Script(msgspec.Struct, forbid_unknown_fields=True):
    """A reply. POST a list of these to /script, and the next calls get them in turn."""

    content: str = ""
    reasoning: str = ""
    tool_calls: list[dict[str, str]] = []  # each has a name, and arguments as JSON text
    usage: dict[str, int] = {}  # overrides any of prompt, completion, cache_read, cache_write and reasoning
    fault: str | None = None


def message_text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content)


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(text)


def filler(tokens: int, chinese: bool) -> str:
    words = tokenise(_FILLER[chinese] * 2)
    once = len(tokenise(_FILLER[chinese].strip()))
    return "".join(islice(cycle(words[once : 2 * once]), tokens)).lstrip()


def _as_copilot(ask: ChatRequest) -> Script:
    question = next((message_text(message) for message in ask.messages[::-1] if message.get("role") == "user"), "")
    if ask.messages[-1].get("role") == "tool":
        return Script(content=copilot.DONE[not question.isascii()])
    calls = [
        {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        for name, arguments in copilot.wanted_calls(question, ask.text())
    ]
    return Script(tool_calls=calls) if calls else Script(content=copilot.HINT[not question.isascii()])


def _suites_answer(ask: ChatRequest) -> str | None:
    """What a suite's hook in `metax_bench.simulated_replies` says to a prompt that it knows."""
    prompt = ask.text()
    return next(filter(None, (reply(ask.model, prompt) for reply in SUITES_REPLIES)), None)


def compose(ask: ChatRequest) -> Script:
    if not ask.generates:
        return Script()
    if copilot.is_copilot(ask.tools or []):
        return _as_copilot(ask)
    model, last = MODELS[ask.model], message_text(ask.messages[-1])
    length, chinese = ask.cap if ask.ignore_eos and ask.cap else model.answer_tokens, not last.isascii()
    answer = None if ask.ignore_eos else _suites_answer(ask)
    return Script(content=answer or filler(length, chinese), reasoning=filler(model.reasoning_tokens, chinese))
