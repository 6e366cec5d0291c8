"""`MetaXClient.openai` is the real SDK, and each of its calls is logged and pinned."""

import asyncio

import openai
import pytest
from common import GITEE_TOKEN
from mock_server import HANG_UP, MockServer, Response, delta, said

import metax_bench as mb
from metax_bench.client.options import RequestOptions

QUESTION = [{"role": "user", "content": "你好"}]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_kind_of_call_works_and_is_logged_before_it_returns(sim_url, logged):
    with mb.MetaXClient(sim_url) as client:
        sdk, short = client.openai, {"model": "sim-fast", "max_tokens": 4}
        assert type(sdk) is openai.OpenAI and "sim-fast" in [model.id for model in sdk.models.list()]
        assert logged() == []
        whole = sdk.chat.completions.create(messages=QUESTION, **short)
        assert (logged()[0]["response_id"], logged()[0]["completion_tokens"]) == (whole.id, 4)
        chunks = list(sdk.chat.completions.create(messages=QUESTION, stream=True, **short))
        assert logged()[1]["chunks"] == sum(bool(chunk.choices[0].delta.content) for chunk in chunks) == 4
        assert sdk.completions.create(prompt="Hi", **short).choices[0].text
        assert sdk.responses.create(model="sim-fast", input="Hi", max_output_tokens=4).output_text
        assert len(sdk.embeddings.create(model="sim-fast", input=["a", "b"]).data) == 2
    paths = [line["endpoint"].removeprefix(sim_url) for line in logged() if line["ok"]]
    assert paths == [*["/chat/completions"] * 2, "/completions", "/responses", "/embeddings"]
    assert [line["ttft_ms"] is not None for line in logged()] == [False, True, False, False, False]


def test_the_async_twin_makes_calls_side_by_side(sim_url, logged):
    async def ask(sdk):
        stream = await sdk.chat.completions.create(model="sim-fast", messages=QUESTION, max_tokens=4, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    async def ask_all(sdk):
        return await asyncio.gather(*(ask(sdk) for _ in range(20)))

    with mb.MetaXClient(sim_url) as client:
        assert type(client.async_openai) is openai.AsyncOpenAI
        assert all(asyncio.run(ask_all(client.async_openai)))
    assert [line["ok"] for line in logged()] == [True] * 20


def test_it_is_pinned_whatever_the_environment_and_the_caller_say(gitee, monkeypatch, logged):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Failover-Enabled: true\nX-Other: 1")
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    sdk = mb.MetaXClient("gitee").openai  # the client lives as long as its SDK
    list(sdk.chat.completions.create(model="m", messages=QUESTION, stream=True, extra_headers={"X-Mine": "2"}))
    headers = gitee.calls[0].headers
    assert (headers["x-failover-enabled"], headers["authorization"]) == ("false", f"Bearer {GITEE_TOKEN}")
    assert [name for name in headers if name.startswith(("x-", "openai"))] == ["x-failover-enabled", "x-mine"]
    assert logged()[0]["attribution"] == "pinned" and GITEE_TOKEN not in sdk.api_key
    with MockServer() as elsewhere:
        for other in (sdk.with_options(base_url=elsewhere.url), sdk.with_options(default_headers={"X-Package": "1"})):
            with pytest.raises((mb.SettingsError, openai.APIConnectionError)):
                other.chat.completions.create(model="m", messages=QUESTION)
        assert (elsewhere.requests, len(gitee.calls)) == ([], 1)


@pytest.mark.parametrize(
    ("reply", "raised", "kind"),
    [
        (Response(429, {"error": {"message": "slow down"}}), openai.RateLimitError, "rate_limit"),
        (Response(307, headers={"Location": "/v1/elsewhere"}), openai.APIStatusError, "redirect"),
        ([delta(content="a"), HANG_UP], Exception, "truncated"),
        ([30], Exception, "timeout"),
    ],
)
def test_a_failure_is_logged_once_and_raised_as_the_sdk_does(server, logged, reply, raised, kind):
    server.reply = reply
    with mb.MetaXClient(server.url) as client, pytest.raises(raised):
        limit_s = 0.2 if kind == "timeout" else 60
        list(client.openai.chat.completions.create(model="mock", messages=QUESTION, stream=True, timeout=limit_s))
    assert ([line["error_kind"] for line in logged()], len(server.requests)) == ([kind], 1)


def test_a_stream_that_is_left_early_is_logged_as_cancelled(server, logged):
    server.reply = [delta(content="a"), 30, *said()]
    with mb.MetaXClient(server.url) as client:
        with client.openai.chat.completions.create(model="mock", messages=QUESTION, stream=True) as stream:
            next(stream)
        assert [line["error_kind"] for line in logged()] == ["cancelled"]


def test_another_api_is_logged_and_the_targets_options_are_used_or_refused(server, logged):
    server.routes["/v1/audio/transcriptions"] = Response(
        body={"text": "hello"}, headers={"content-type": "application/json"}
    )
    with mb.MetaXClient(server.url, request=RequestOptions(extra_body={"top_k": 1})) as client:
        assert client.openai.audio.transcriptions.create(model="ear", file=("a.wav", b"\xff")).text == "hello"
        list(client.openai.chat.completions.create(model="mock", messages=QUESTION, stream=True))
    assert server.requests[0].headers["content-type"].startswith("multipart/") and server.calls[0].json["top_k"] == 1
    assert [line["ok"] for line in logged()] == [True, True]
    with pytest.raises(mb.SettingsError, match="its own system"):
        _ = mb.MetaXClient(server.url, request=RequestOptions(system="s")).openai
