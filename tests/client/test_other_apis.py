"""The Responses and Messages APIs: the simulator's side, and the readers'."""

import json

import httpx2
import openai
import pytest
from hypothesis import given, settings, strategies as st
from race import KNOWN, script

from metax_bench import MetaXClient
from metax_bench.client.dialects.messages import MessagesReply
from metax_bench.client.dialects.responses import ResponsesReply
from metax_bench.client.request import Request
from metax_bench.client.usage import tokens
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

READERS = {"/responses": ResponsesReply, "/messages": MessagesReply}
CALL = {"name": "look", "arguments": '{"at": "天"}'}
SCRIPT = {"reasoning": "Let me see.", "content": "你好, world", "tool_calls": [CALL], "usage": KNOWN}
each_api = pytest.mark.parametrize("path", READERS)


@pytest.fixture(scope="module")
def sim():
    with simulator(SimSettings(time_scale=0)) as url:
        yield url


def body(path, model="sim-fast", cap=100, stream=True):
    said = [{"role": "user", "content": "Count to ten."}]
    own = {"input": said, "max_output_tokens": cap} if path == "/responses" else {"messages": said, "max_tokens": cap}
    return {"model": model, "stream": stream, **own}


def call(url, path, api_key_env=None, **asked):
    sent = body(path, **asked)
    request = Request(model=sent["model"], messages=[], raw=json.dumps(sent).encode(), path=path)
    with MetaXClient(url, api_key_env=api_key_env) as client:
        client.log.check()
        return client.engine.run(client.call(request, reply=READERS[path]()))


@each_api
@pytest.mark.parametrize("stream", [True, False])
def test_text_reasoning_tools_and_usage_arrive(sim, path, stream):
    script(sim, [SCRIPT])
    result = call(sim, path, stream=stream)
    record, function = result.record, result.tool_calls[0]["function"]
    assert (result.content, result.reasoning, record.finish_reason) == ("你好, world", "Let me see.", "tool_calls")
    assert (function["name"], json.loads(function["arguments"])) == ("look", {"at": "天"})
    assert tokens(record.usage) == (1000, 50, 1050, 300, 70, 20) and record.reported_model == "sim-fast"


@each_api
def test_the_cap_is_a_finish_by_length(sim, path):
    record = call(sim, path, cap=3).record
    assert (record.ok, record.finish_reason, record.completion_tokens) == (True, "length", 3)


@each_api
@pytest.mark.parametrize(
    ("fault", "kind"),
    [("stream_error", "stream_error"), ("truncate", "truncated"), ("empty", "empty"), ("no_usage", None)],
)
def test_a_fault_leaves_the_output_uncounted(sim, path, fault, kind):
    script(sim, [{"content": "one two three", "fault": fault}])
    record = call(sim, path).record
    assert (record.error_kind, record.completion_tokens) == (kind, None)


@pytest.fixture(scope="module")
def streams(sim):
    script(sim, [SCRIPT] * 2)
    return {path: httpx2.post(sim + path, json=body(path), trust_env=False).content for path in READERS}


@each_api
@settings(max_examples=30)
@given(cuts=st.lists(st.integers(0, 6000)).map(sorted))
def test_a_stream_may_be_cut_anywhere(streams, path, cuts):
    reply = READERS[path]()
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        reply.feed([0.0], [streams[path][start:end]])
    reply.close(1.0, True)
    assert (reply.content, reply.reasoning, tokens(reply.usage).total) == ("你好, world", "Let me see.", 1050)


@each_api
def test_only_a_token_stops_the_clock(streams, path):
    events = [event + b"\n\n" for event in streams[path].split(b"\n\n")]
    reply = READERS[path]()
    reply.feed(list(range(len(events))), events)
    reply.close(99, True)
    assert reply.token_times[0] == next(at for at, event in enumerate(events) if b'"Let"' in event)
    assert reply.first_answer == next(at for at, event in enumerate(events) if '"你"'.encode() in event)


def test_the_openai_sdk_reads_the_simulated_responses(sim):
    script(sim, [SCRIPT])
    sdk = openai.OpenAI(base_url=sim, api_key="none", http_client=httpx2.Client(trust_env=False))
    with sdk, sdk.responses.stream(model="sim-fast", input="Hello") as stream:
        response = stream.get_final_response()
    assert (response.output_text, response.usage.input_tokens_details.cached_tokens) == ("你好, world", 300)


@each_api
def test_llama_cpp(llama, path, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    result = call(llama.url, path, "LLAMA_KEY", model="smollm2", cap=4)
    record = result.record
    assert record.ok and result.content and record.completion_tokens == 4 and record.prompt_tokens > 5
    assert 0 < record.ttft_ms <= record.total_ms
