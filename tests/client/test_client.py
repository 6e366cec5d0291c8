"""MetaXClient as a library: what it logs, what it sends, and what it refuses."""

import asyncio
import hashlib
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from mock_server import MockServer, Response, delta, event, said

from metax_bench import CallError, MetaXClient, SettingsError

QUESTION = [{"role": "user", "content": "你好"}]
FIRST_FIELDS = (
    "id timestamp model endpoint prompt_tokens completion_tokens total_tokens ttft_ms total_ms http_status ok error"
)
KEY = "key-MARKER/0123456789"


def test_a_call_to_the_embedded_simulator_is_one_line(tmp_path):
    with MetaXClient(target="sim") as client:
        result = client.chat(QUESTION, max_tokens=5)
    record = result.record
    assert (tmp_path / f"logs/metax-{datetime.now(UTC):%Y%m%d}.jsonl").read_text("utf-8") == record.to_json() + "\n"
    line = json.loads(record.to_json())
    assert list(line)[:12] == FIRST_FIELDS.split()
    assert (record.model, record.attribution, record.completion_tokens, record.prev) == (
        "sim-fast",
        "simulated",
        5,
        None,
    )
    assert 0 < record.ttft_ms < record.total_ms
    assert record.reply_sha256 == hashlib.sha256(result.content.encode()).hexdigest()
    assert "你好" not in record.to_json() and result.content not in record.to_json()


def test_blocking_and_async_calls_work_inside_a_running_loop(server):
    async def cell():
        with MetaXClient(server.url) as client:
            together = await asyncio.gather(*(client.achat(QUESTION) for _ in range(3)))
            return [client.chat(QUESTION), *together]

    assert [result.content for result in asyncio.run(cell())] == ["hello"] * 4


def test_a_cancelled_call_is_logged(server, logged):
    server.reply = [delta(content="a"), 5]

    async def cancel_one(client):
        begun = asyncio.Event()
        loop = asyncio.get_running_loop()
        call = asyncio.create_task(client.achat(QUESTION, on_text=lambda _: loop.call_soon_threadsafe(begun.set)))
        await begun.wait()
        call.cancel()
        server.reply = said()
        await asyncio.wait([call])
        await client.achat(QUESTION)

    with MetaXClient(server.url) as client:
        asyncio.run(cancel_one(client))
    assert [line["error_kind"] for line in logged()] == ["cancelled", None]


def test_parameters_reach_the_server_and_text_streams_back(server):
    server.reply, heard = [delta(content="a"), 0.02, *said("b")], []
    with MetaXClient(server.url + "/chat/completions") as client:
        client.chat(QUESTION, max_tokens=7, temperature=None, extra_body={"top_k": 3}, on_text=heard.append)
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    assert server.calls[0].json == {"model": "mock", "messages": QUESTION, "max_tokens": 7, "top_k": 3, **streaming}
    assert heard == ["a", "b"]


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_failed_call_is_logged_then_raised_and_never_retried(server, logged, status):
    server.reply = Response(status, {"error": {"message": "busy"}}, {"Retry-After": "0", "x-should-retry": "true"})
    with MetaXClient(server.url) as client, pytest.raises(CallError, match=f"HTTP {status}: busy"):
        client.chat(QUESTION)
    (line,) = logged()
    assert (len(server.calls), line["ok"], line["http_status"], line["ttft_ms"]) == (1, False, status, None)


def test_a_call_to_a_dead_port_is_logged(logged):
    with MockServer() as gone:
        pass
    with MetaXClient(gone.url) as client, pytest.raises(CallError, match="Cannot connect"):
        client.chat(QUESTION, model="any")
    assert (logged()[0]["error_kind"], logged()[0]["total_ms"]) == ("connect", None)


def test_no_variable_of_openai_gitee_or_a_proxy_changes_a_call(server, monkeypatch):
    def sent():
        with MetaXClient(server.url) as client:
            assert client.chat(QUESTION).record.proxy is None
        return server.calls[-1].path, server.calls[-1].headers, server.calls[-1].body

    plain = sent()
    with MockServer() as elsewhere:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "GITEE_AI_TOKEN"):
            monkeypatch.setenv(name, KEY)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: 值\nAuthorization: Bearer other")
        assert sent() == plain and not elsewhere.requests
    assert "authorization" not in plain[1]


def test_an_explicit_proxy_is_used_and_recorded_without_its_password(server):
    with MetaXClient("http://localhost:9/v1", proxy=f"http://me:secret@127.0.0.1:{server.port}") as client:
        record = client.chat(QUESTION).record
    assert server.calls[0].path == "http://localhost:9/v1/chat/completions"
    assert server.calls[0].headers["proxy-authorization"] == "Basic bWU6c2VjcmV0"
    assert record.proxy == f"http://127.0.0.1:{server.port}"


@pytest.mark.parametrize("place", ["status", "stream", "fields"])
def test_secrets_that_the_server_echoes_are_removed(server, monkeypatch, tmp_path, place):
    def echo(seen):
        text = f"{'x' * 470} {seen.path} {seen.headers['authorization']} {seen.headers['x-team']}"
        fields = {"id": text[470:], "model": text[470:], "usage": {"prompt_tokens": 1, "note": text}}
        return {
            "status": Response(403, json.dumps({"odd": text}).replace("/", r"\/").encode()),
            "stream": [event({"error": text[440:]})],
            "fields": [event(fields), *said(text)],
        }[place]

    server.reply = echo
    monkeypatch.setenv("MY_KEY", KEY)
    url = server.url.replace("//", "//me:password-MARKER@") + "?sig=query-MARKER-123"
    with MetaXClient(url, api_key_env="MY_KEY", headers={"X-Team": "header-MARKER"}) as client:
        try:
            shown = repr(client.chat(QUESTION))
        except CallError as error:
            shown = repr(error) + str(error)
        shown += repr(client.target)
    (log,) = tmp_path.glob("logs/*.jsonl")
    assert "MARKER" in server.calls[0].path and server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert "MARKER" not in shown + log.read_text("utf-8")


def test_a_target_file_names_endpoint_model_and_key(server):
    server.offer("3.10", "other")
    Path(".env").write_text(f"MY_KEY={KEY}\n", encoding="utf-8-sig")
    Path("t.yaml").write_text(f"target:\n  endpoint: {server.url}\n  model: 3.10\n  credentials_ref: env:MY_KEY\n")
    with MetaXClient("t.yaml") as client:
        record = client.chat(QUESTION).record
    assert (record.model, record.attribution) == ("3.10", "declared")
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_several_models_and_no_choice_lists_them(server):
    server.offer("a", "b")
    with MetaXClient(server.url) as client, pytest.raises(SettingsError, match="from: a, b"):
        client.chat(QUESTION)
    assert not server.calls


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "GITEE_AI_TOKEN is not set"),
        ({"target": "localhost:8000"}, "The target must be"),
        ({"target": "ftp://localhost/v1"}, "not a valid address"),
        ({"target": "absent.yaml"}, "Cannot read absent.yaml"),
        ({"target": "http://localhost/v1", "api_key_env": "NO_SUCH"}, "NO_SUCH"),
        ({"target": "http://localhost/v1", "api_key_env": "sk-MARKER"}, "The variable that was named"),
        ({"target": "http://localhost/v1", "headers": {"X-A": "b\r\nX-C: d"}}, "does not allow"),
        ({"target": "http://localhost/v1", "proxy": "socks5://localhost"}, "--proxy"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(SettingsError, match=cause):
        MetaXClient(**options)


def test_no_call_is_made_that_could_not_be_logged(server):
    Path("taken").write_text("a file")
    with MetaXClient(server.url, log_dir="taken/logs") as client, pytest.raises(SettingsError, match="METAX_LOG_DIR"):
        client.chat(QUESTION)
    assert not server.calls


@pytest.mark.parametrize("arguments", [None, ["--help"], ["run", "capacity", "--help"], ["verify", "--help"]])
def test_import_and_help_load_nothing_heavy(arguments):
    action = f"from metax_bench.cli import dispatch; assert dispatch({arguments}) == 0" if arguments else "pass"
    check = "assert not {'pandas', 'matplotlib', 'openai'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys, metax_bench; {action}; {check}"], check=True)
