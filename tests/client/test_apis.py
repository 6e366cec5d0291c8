"""One request, put to each API."""

import json

import pytest
from mock_server import DONE, Response, delta, said

import metax_bench as mb
from metax_bench.client.options import RequestOptions
from metax_bench.text import REASONING_MARKS
from metax_bench.verify import verify

QUESTION = [{"role": "user", "content": "Name a city."}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {"id": "c1", "type": "function", "function": {"name": "time", "arguments": '{"city": "Oslo"}'}}
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "When?"}, IMAGE]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "noon"},
]
TOOLS = [{"type": "function", "function": {"name": "time", "parameters": {"type": "object"}}}]


def client_of(url, **options):
    return mb.MetaXClient(url, request=RequestOptions(**options))


def body_for(server, api, **parameters):
    with client_of(server.url, api=api) as client, pytest.raises(mb.CallError, match=f"404 from {server.url}/{api}"):
        client.chat(CONVERSATION, tools=TOOLS, max_tokens=9, **parameters)
    return server.requests[-1].json


@pytest.mark.parametrize("no_stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "completions", "responses", "messages"])
def test_each_api_that_writes_gives_text_and_counts(sim_url, api, no_stream):
    with client_of(sim_url, api=api, no_stream=no_stream, system="Be brief.") as client:
        result = client.chat(QUESTION, "sim-fast", max_tokens=5)
    record = result.record
    assert result.content and record.prompt_tokens and (record.completion_tokens, record.finish_reason) == (5, "length")
    assert (record.ttft_ms is None) == no_stream


def test_tools_and_images_as_the_responses_api_has_them(server):
    body = body_for(server, "responses", response_format={"type": "json_schema", "json_schema": {"name": "n"}})
    assert body["input"][1:] == [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "When?"},
                {"type": "input_image", "image_url": IMAGE["image_url"]["url"], "detail": "auto"},
            ],
        },
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "noon"},
    ]
    assert (body["tools"], body["max_output_tokens"]) == ([{"type": "function", **TOOLS[0]["function"]}], 9)
    assert body["text"] == {"format": {"type": "json_schema", "name": "n"}}


def test_tools_and_images_as_the_messages_api_has_them(server):
    body = body_for(server, "messages", stop="END", tool_choice="required")
    assert [turn["content"][-1] for turn in body["messages"]] == [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
        {"type": "tool_use", "id": "c1", "name": "time", "input": {"city": "Oslo"}},
        {"type": "tool_result", "tool_use_id": "c1", "content": "noon"},
    ]
    assert (body["system"], body["stop_sequences"], body["tool_choice"]) == ("Be brief.", ["END"], {"type": "any"})
    assert body["tools"] == [{"name": "time", "input_schema": {"type": "object"}}]


def test_an_api_of_bare_text_refuses_an_image(server):
    with client_of(server.url, api="completions") as client, pytest.raises(mb.SettingsError, match="only text"):
        client.chat(CONVERSATION)


@pytest.mark.parametrize(("api", "field"), [("embeddings", "input"), ("rerank", "documents")])
def test_a_batch_has_inputs_that_differ_and_the_run_verifies(cli, server, api, field):
    answers = {"data": [{"embedding": [0.1]}] * 3, "results": [{"index": n} for n in range(3)]}
    server.routes[f"/v1/{api}"] = Response(body=answers | {"usage": {"total_tokens": 30}})
    ended = cli("--target", server.url, "--api", api, "--batch", 3, "--runs", 2, "--out", "run", "--json")
    inputs = [text for seen in server.requests if seen.body for text in seen.json[field]]
    assert len({text[:12] for text in inputs}) == 6 and len(set(map(len, inputs))) == 1
    assert "max_tokens" not in server.requests[-1].json
    assert ended.json["counts"]["failed"] == 0 and verify("run").ok


@pytest.mark.parametrize(
    ("api", "body", "kind"),
    [
        ("embeddings", {"data": []}, "empty"),
        ("embeddings", {"data": [{"embedding": []}, {"embedding": None}]}, "empty"),
        ("embeddings", {"data": [{"embedding": [1]}]}, "stream_error"),
        ("embeddings", {"error": "no"}, "stream_error"),
        ("embeddings", b"<html>", "malformed"),
        ("rerank", {"results": []}, "empty"),
        ("rerank", [{"index": 0}], "stream_error"),
    ],
)
def test_http_200_is_not_enough(server, api, body, kind):
    server.routes[f"/v1/{api}"] = Response(body=body)
    with client_of(server.url, api=api, batch=2) as client, pytest.raises(mb.CallError) as caught:
        client.chat(QUESTION)
    assert caught.value.record.error_kind == kind


def test_content_that_comes_as_a_list_of_parts(server):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "France…"}]}
    server.reply = [delta(content=[thought]), delta(content=[{"type": "text", "text": "Paris"}]), delta("stop"), DONE]
    result = mb.MetaXClient(server.url).chat(QUESTION)
    assert (result.reasoning, result.content) == ("France…", "Paris")


@pytest.mark.parametrize(("listed", "asked"), [("tiny:latest", "tiny"), ("vendor/*", "vendor/tiny"), ("models/g", "g")])
def test_a_model_that_is_listed_in_another_form_is_called(server, listed, asked):
    server.offer(listed, "other")
    mb.MetaXClient(server.url).chat(QUESTION, asked)
    assert json.loads(server.calls[0].body)["model"] == asked


@pytest.mark.parametrize(("opening", "closing"), REASONING_MARKS.items())
def test_reasoning_that_is_left_in_the_content_is_taken_out(server, opening, closing):
    server.reply = said(f"{opening}France…{closing}Paris")
    result = mb.MetaXClient(server.url).chat(QUESTION)
    assert (result.reasoning, result.content) == ("France…", "Paris")
