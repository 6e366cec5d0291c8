"""What the request options send, freeze and refuse."""

import hashlib
import json
import ssl
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from mock_server import DONE, MockServer, Response, delta, said, usage

import metax_bench as mb
from metax_bench.client.options import RequestOptions, merge_patch
from metax_bench.verify import verify

QUESTION = [{"role": "user", "content": "?"}]
SECRET = "gateway-MARKER-0123456789"
WHOLE = {"choices": [{"message": {"content": "a"}, "finish_reason": "stop"}], "usage": {"completion_tokens": 9}}
THINKING_OFF = {"chat_template_kwargs": {"enable_thinking": False}}


def plan_of(*targets, suite=None, **options):
    with mb.open_targets(targets, request=RequestOptions(**options)) as client:
        return mb.make_plan(suite or mb.Latency(), client)


@pytest.mark.parametrize("suite", ["latency --runs 2", "capacity --concurrency 1 --runs 2", "gsm8k --limit 2"])
def test_every_option_is_sent_and_frozen_and_no_headers_value_is_saved(cli, server, monkeypatch, suite):
    server.stream_headers = {"x-metax-simulated": "1"}
    server.routes["/v1/models"].headers = server.stream_headers
    monkeypatch.setenv("TEAM", SECRET)
    body = json.dumps(THINKING_OFF | {"stream_options": None})
    flags = "--temperature", 0.6, "--system", "Be brief.", "--ignore-eos", "--extra-body", body
    headers = "--header", "X-Team=env:TEAM", "--header", f"X-Other={SECRET}=="
    ended = cli("run", *suite.split(), "--target", server.url, *flags, *headers, "--out", "run")
    assert ended.code == 0, ended.err
    sent, seen = server.calls[-1].json, server.calls[-1].headers
    assert (THINKING_OFF | {"temperature": 0.6, "ignore_eos": True}).items() <= sent.items()
    assert "stream_options" not in sent and sent["messages"][0]["content"].endswith("Be brief.")
    assert (seen["x-team"], seen["x-other"]) == (SECRET, f"{SECRET}==")
    folder = mb.RunFolder("run")
    assert (folder.plan.target.headers, folder.plan.target.request["system"]) == (["x-other", "x-team"], "Be brief.")
    assert not folder.plan.provenance.unmodified and verify(folder).ok
    assert not any(SECRET.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_options_count_in_comparisons_and_their_defaults_do_not(server):
    def benchmark(**options):
        return plan_of(server.url, **options).fingerprints()["benchmark"]

    assert benchmark() == benchmark(api="chat", extra_body="{}", header="X-A=1")
    changes = {"temperature": 0}, {"system": "s"}, {"ignore_eos": True}, {"no_stream": True}, {"api": "responses"}
    assert len({benchmark(), benchmark(extra_body=THINKING_OFF), *(benchmark(**each) for each in changes)}) == 7


def test_a_target_file_has_its_own_options_under_the_flags(server):
    Path("a.yaml").write_text(
        f"target:\n  mode: runtime\n  endpoint: {server.url}\n  temperature: .5\n  system: Be brief.\n  ignore-eos: true\n"
        "  extra_body: {chat_template_kwargs: {enable_thinking: False}, min_p: 1e-2, stop: ['3', END], top_k: 4}\n"
        f"  headers: {{X-Key: {SECRET}}}\n"
    )
    flags = RequestOptions(temperature=0, extra_body='{"top_k": null}')
    with mb.open_targets(["a=a.yaml", f"b={server.url}"], request=flags) as clients:
        for client in clients.clients.values():
            client.chat(QUESTION)
    a, b = server.calls
    assert (THINKING_OFF | {"temperature": 0, "min_p": 0.01, "stop": ["3", "END"]}).items() <= a.json.items()
    assert "top_k" not in a.json and (a.headers["x-key"], len(a.json["messages"])) == (SECRET, 2)
    assert (
        b.json.keys() == {"model", "messages", "stream", "stream_options", "temperature"} and "x-key" not in b.headers
    )


def test_a_resumed_run_keeps_its_options_and_asks_for_its_headers(cli, server):
    server.reply = lambda _: Response(401) if len(server.calls) == 2 else said()
    cli("--target", server.url, "--runs", 3, "--system", "S", "--header", "X-A=1", "--out", "run")
    resume = "run", "latency", "--resume", "run"
    assert "header x-a" in cli(*resume).err
    assert "request.system has changed" in cli(*resume, "--header", "X-A=1", "--system", "T").err
    assert cli(*resume, "--header", "X-A=1").code == 0
    assert [seen.json["messages"][0]["content"][-1] for seen in server.calls] == ["S"] * 4


@pytest.mark.parametrize("options", [{"no_stream": True}, {"extra_body": {"stream": False}}])
def test_a_whole_reply_has_a_total_time_and_no_first_token(server, options):
    server.reply = Response(body=WHOLE)
    with mb.MetaXClient(server.url, request=RequestOptions(**options)) as client:
        record = client.chat(QUESTION).record
    assert server.calls[0].json["stream"] is False and "stream_options" not in server.calls[0].json
    assert (record.ttft_ms, record.chunks, record.completion_tokens) == (None, None, 9) and record.total_ms


def test_the_quote_covers_what_the_options_add(server):
    read, written = plan_of(server.url).tokens_per_call
    assert plan_of(server.url, extra_body={"max_completion_tokens": 999}).tokens_per_call[1] == 999 > written
    assert plan_of(server.url, system="x" * 500).tokens_per_call[0] > read + 500
    assert plan_of(server.url, api="embeddings", batch=8).tokens_per_call[0] == 8 * read
    assert plan_of(server.url, extra_body={"max_tokens": None}).tokens_per_call is None


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("latency --extra-body {top_p:1}", "JSON object"),
        ("latency --extra-body [1]", "JSON object"),
        ('latency --extra-body {"model":"other"}', "cannot set model"),
        (f"latency --header {SECRET}", "NAME=VALUE"),
        ("latency --header X-A=env:UNSET_VARIABLE", "UNSET_VARIABLE"),
        ("latency --header x_failover_enabled=true", "cannot be overridden"),
        ("latency --batch 2", "does not go with --api chat"),
        ("latency --api embeddings --temperature 1", "does not go with --api embeddings"),
        ("gsm8k --api rerank", "gives none"),
        ("latency --cert-sha256 abc", "64 hexadecimal"),
        (f"latency --target b=URL --header X-Api-Key={SECRET}", "every target"),
    ],
)
def test_what_cannot_be_used_is_refused_before_any_call(cli, server, flags, cause):
    ended = cli("run", *flags.replace("URL", server.url).split(), "--target", f"a={server.url}")
    assert (ended.code, server.calls) == (2, []) and cause in ended.err and SECRET not in ended.err


@pytest.mark.parametrize("name", ["X-Compute-Id", "X-Package", "X-Failover-Enabled"])
def test_no_header_undoes_the_pinning(gitee, name):
    with pytest.raises(mb.SettingsError, match="cannot be overridden"):
        mb.MetaXClient("gitee", request=RequestOptions(header={name: "1"}))


def test_a_certificate_for_another_name_is_accepted_by_its_digest_alone(tls_for):
    with MockServer(tls_for("gpu.internal")) as server:
        der = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", server.port)))
        digest = hashlib.sha256(der).digest()
        for pin, cause in (("", "--cert-sha256"), ("0" * 64, f"another digest: {digest.hex()}")):
            with pytest.raises(mb.SettingsError, match=cause):
                mb.MetaXClient(server.url, request=RequestOptions(cert_sha256=pin)).models()
        assert server.requests == []
        pinned = RequestOptions(cert_sha256=f"sha256 Fingerprint={digest.hex(':').upper()}")
        with mb.MetaXClient(server.url, request=pinned) as client:
            assert client.chat(QUESTION).record.tls_cert_sha256 == digest.hex()


@pytest.mark.parametrize(("drip", "ok"), [(delta(content="a"), True), (b": ping\n\n", False)])
def test_a_patient_call_is_timed_out_only_by_silence(server, drip, ok):
    server.reply = [*(step for n in range(60) for step in (0.025 * n, drip)), delta("stop"), usage(1, 60), DONE]
    with mb.MetaXClient(server.url, timeout_s=1) as client:
        client.log.check()
        record = client.engine.run(client.call(mb.Request(model="mock", messages=QUESTION, patient=True))).record
    assert (record.ok, record.error_kind) == (ok, None if ok else "timeout")


OBJECTS = st.recursive(st.none() | st.integers(), lambda inner: st.dictionaries(st.sampled_from("abc"), inner))


@given(*[st.dictionaries(st.sampled_from("abc"), OBJECTS)] * 2)
def test_a_patch_is_applied_once_and_for_all(body, patch):
    patched = merge_patch(body, patch)
    assert merge_patch(patched, patch) == patched
    assert patched.keys() == (body.keys() | patch.keys()) - {name for name, value in patch.items() if value is None}
