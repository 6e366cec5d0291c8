"""How each kind of server spells a reply and its usage."""

import pytest
from mock_server import DONE, delta, event, usage

from metax_bench import CallError, MetaXClient
from metax_bench.client.usage import tokens

COUNTS = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
SO_FAR = {"prompt_tokens": 100, "completion_tokens": 1, "total_tokens": 101}
TEXT, STOP, TRAILER = delta(content="hi"), delta("stop"), usage(100, 20)


def chunk(fields, finish=None, inside=None, **beside):
    return event({"choices": [{"delta": fields, "finish_reason": finish, **(inside or {})}], **beside})


STREAMS = {
    "OpenAI": [chunk({"content": "hi"}, usage=None, obfuscation="xYz"), STOP, TRAILER, DONE],
    "Azure": [event({"id": "", "model": "", "choices": [], "prompt_filter_results": []}), TEXT, STOP, TRAILER, DONE],
    "vLLM": [delta(role="assistant", content=""), delta(reasoning="hm"), TEXT, STOP, TRAILER, DONE],
    "vLLM with the alias": [delta(reasoning="hm", reasoning_content="hm"), TEXT, STOP, TRAILER, DONE],
    "vLLM with running totals": [chunk({"content": "hi"}, usage=SO_FAR), STOP, TRAILER, DONE],
    "vLLM without a reasoning parser": [delta(content="<think>hm</think>"), TEXT, STOP, TRAILER, DONE],
    "SGLang": [
        delta(content=None, reasoning_content="hm"),
        TEXT,
        STOP,
        usage(100, 20, prompt_tokens_details=None),
        DONE,
    ],
    "llama.cpp": [delta(role="assistant", content=None), TEXT, STOP, TRAILER, DONE],
    "older llama.cpp": [TEXT, chunk({}, "stop", usage=COUNTS, timings={"predicted_n": 20}), DONE],
    "Ollama": [
        delta(role="assistant", content="", reasoning="hm"),
        delta(role="assistant", content="hi"),
        STOP,
        TRAILER,
        DONE,
    ],
    "DeepSeek": [
        b": keep-alive\n\n",
        b"\n",
        delta(reasoning_content="hm"),
        TEXT,
        chunk({}, "stop", usage=COUNTS),
        DONE,
    ],
    "DashScope": [
        delta(content=None, reasoning_content="hm"),
        delta(content="hi", reasoning_content=None),
        STOP,
        TRAILER,
        DONE,
    ],
    "Zhipu": [delta(reasoning_content="hm"), chunk({"content": "hi"}, "stop", usage=COUNTS), DONE],
    "Moonshot": [TEXT, chunk({}, "stop", inside={"usage": COUNTS}), DONE],
    "SiliconFlow": [chunk({"content": "h"}, usage=SO_FAR), chunk({"content": "i"}, "stop", usage=COUNTS), DONE],
    "OpenRouter": [
        b": OPENROUTER PROCESSING\n\n",
        TEXT,
        STOP,
        chunk({"content": ""}, usage=COUNTS | {"cost": 0.1}),
        DONE,
    ],
    "no [DONE]": [TEXT, STOP, TRAILER],
    "no finish reason": [TEXT, TRAILER, DONE],
    "no last blank line": [TEXT, STOP, TRAILER.rstrip()],
    "a later report omits fields": [
        TEXT,
        STOP,
        TRAILER,
        event({"usage": {"completion_tokens": 20, "total_tokens": None}}),
        DONE,
    ],
}
FAILURES = {
    "vLLM": ([TEXT, event({"error": {"message": "engine died", "code": 500}}), DONE], "engine died"),
    "older vLLM": ([TEXT, event({"object": "error", "message": "engine died"}), DONE], "engine died"),
    "a bare string": ([TEXT, event({"error": "engine died"}), DONE], "engine died"),
    "an error event": ([TEXT, b"event: error\ndata: engine died\n\n"], "engine died"),
    "older llama.cpp": ([TEXT, b'error: {"code":500,"message":"engine died"}\n\n', DONE], "engine died"),
    "OpenRouter": ([TEXT, chunk({}, "error", error={"message": "upstream gone"}), DONE], "upstream gone"),
    "Azure's filter": ([TEXT, delta("content_filter")], "content_filter"),
    **{
        f"Zhipu's {reason}": ([TEXT, delta(reason), DONE], reason)
        for reason in ("network_error", "sensitive", "model_context_window_exceeded")
    },
}


def ask(server, steps):
    server.reply = steps
    with MetaXClient(server.url) as client:
        return client.chat([{"role": "user", "content": "?"}])


@pytest.mark.parametrize("name", STREAMS)
def test_every_dialect_gives_the_same_result(server, name):
    result = ask(server, STREAMS[name])
    record = result.record
    assert (result.content, record.prompt_tokens, record.completion_tokens, record.total_tokens) == ("hi", 100, 20, 120)
    assert result.reasoning == ("hm" if b"hm" in b"".join(STREAMS[name]) else "")
    assert (record.cache_read_tokens, record.cache_write_tokens, record.reasoning_tokens) == (None, None, None)


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_under_http_200_is_a_failure(server, name, logged):
    steps, message = FAILURES[name]
    with pytest.raises(CallError, match=message):
        ask(server, steps)
    (line,) = logged()
    assert (line["ok"], line["http_status"]) == (False, 200)


def details(prompt=None, completion=None, **top):
    return {**COUNTS, "prompt_tokens_details": prompt, "completion_tokens_details": completion, **top}


REASONED = {"reasoning_tokens": 5}
CLASSES = {
    "OpenAI and OpenRouter": (details({"cached_tokens": 30, "cache_write_tokens": 7}, REASONED), (30, 7, 5)),
    "OpenAI Responses": (
        {
            "input_tokens": 100,
            "output_tokens": 20,
            "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 7},
            "output_tokens_details": REASONED,
        },
        (30, 7, 5),
    ),
    "Anthropic": (
        {
            "input_tokens": 63,
            "output_tokens": 20,
            "cache_read_input_tokens": 30,
            "cache_creation_input_tokens": 7,
            "output_tokens_details": {"thinking_tokens": 5},
        },
        (30, 7, 5),
    ),
    "vLLM": (details({"cached_tokens": 30, "created_cache_tokens": 7}, REASONED), (30, 7, 5)),
    "SGLang and GLM on Gitee.AI": (details(reasoning_tokens=5), (None, None, 5)),
    "llama.cpp": (details({"cached_tokens": 0}), (0, None, None)),
    "Ollama": (COUNTS, (None, None, None)),
    "DeepSeek": (details(None, REASONED, prompt_cache_hit_tokens=30, prompt_cache_miss_tokens=70), (30, None, 5)),
    "DashScope": (details({"cached_tokens": 30, "cache_creation_input_tokens": 7}, REASONED), (30, 7, 5)),
    "Moonshot": (details({"cached_tokens": 30}, cached_tokens=30), (30, None, None)),
    "Zhipu and SiliconFlow": (details({"cached_tokens": 30}, REASONED), (30, None, 5)),
    "nonsense": (details({"cached_tokens": -1, "cache_write_tokens": True}, {"reasoning_tokens": "5"}), (None,) * 3),
}


@pytest.mark.parametrize("name", CLASSES)
def test_token_classes_stay_apart(name):
    reported, classes = CLASSES[name]
    assert tokens(reported) == (100, 20, 120, *classes)


def test_usage_of_all_zeros_is_unreported():
    assert set(tokens(dict.fromkeys(COUNTS, 0))) == {None}
