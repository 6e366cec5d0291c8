"""OpenAI's completions API: bare text, with no chat template. Its replies are read like those of chat."""

from typing import Any

from metax_bench.client.request import text_of


def body(chat: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in chat.items() if name != "messages"}
    if "top_logprobs" in others:  # here `logprobs` is the number
        others["logprobs"] = others.pop("top_logprobs")
    return {**others, "prompt": "\n\n".join(text_of(message, "completions") for message in chat["messages"])}
