"""The gitee target, against a stand-in on loopback over real TLS."""

import hashlib
import socket
import socketserver
import ssl
import threading
from pathlib import Path

import pytest
import trustme
from common import GITEE_TOKEN
from mock_server import MockServer, Response, said

from metax_bench import CallError, MetaXClient, SettingsError

QUESTION = [{"role": "user", "content": "你好"}]


def refusal(message, status=400):
    return Response(status, {"error": {"code": str(status), "message": message, "type": "server_error"}})


def test_a_call_is_pinned(gitee):
    with MetaXClient() as client:
        record = client.chat(QUESTION).record
    assert (record.endpoint, record.model) == ("https://ai.gitee.com/v1/chat/completions", "DeepSeek-V3.2")
    certificate = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", gitee.port)))
    assert (record.attribution, record.tls_cert_sha256) == ("pinned", hashlib.sha256(certificate).hexdigest())
    headers = gitee.calls[0].headers
    assert (headers["x-failover-enabled"], headers["authorization"]) == ("false", f"Bearer {GITEE_TOKEN}")


@pytest.mark.parametrize("name", ["X-Failover-Enabled", "x-failover-enabled", "Host"])
def test_no_caller_can_turn_failover_on(gitee, monkeypatch, name):
    with pytest.raises(SettingsError, match="cannot be overridden"):
        MetaXClient(headers={name: "true"})
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"{name}: true")
    with MetaXClient() as client:
        with pytest.raises(SettingsError, match="cannot be overridden"):
            client.chat(QUESTION, extra_headers={name: "true"})
        client.chat(QUESTION)
    assert [(seen.headers["x-failover-enabled"], seen.headers["host"]) for seen in gitee.calls] == [
        ("false", "ai.gitee.com")
    ]


@pytest.mark.parametrize(
    "url",
    [
        "http://ai.gitee.com/v1",
        "https://ai.gitee.com.example/v1",
        "https://evil-ai.gitee.com/v1",
        "https://ai.gitee.com@localhost/v1",
        "https://ai.gitee.com\\@localhost/v1",
        "https://localhost/ai.gitee.com",
        "https://localhost#ai.gitee.com",
        "https://\u0430i.gitee.com/v1",
        "ai.gitee.com/v1",
    ],
)
def test_look_alike_hosts_are_refused_before_any_connection(gitee, monkeypatch, url):
    monkeypatch.setenv("GITEE_AI_BASE_URL", url)
    with pytest.raises(SettingsError, match="GITEE_AI_BASE_URL"):
        MetaXClient()


@pytest.mark.parametrize("fault", ["another name", "another authority"])
def test_a_wrong_certificate_never_sees_the_token(gitee, tls_for, fault, logged):
    gitee.tls = tls_for("other.example")
    if fault == "another authority":
        trustme.CA().issue_cert("ai.gitee.com").configure_cert(gitee.tls)
    with MetaXClient() as client, pytest.raises(CallError, match=r"TLS with ai\.gitee\.com failed"):
        client.chat(QUESTION)
    assert not gitee.requests and logged()[0]["error_kind"] == "tls"


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirect_is_not_followed(gitee, status):
    with MockServer() as elsewhere, MetaXClient() as client:
        gitee.reply = Response(status, headers={"Location": elsewhere.url + "/chat/completions"})
        with pytest.raises(CallError, match="never followed"):
            client.chat(QUESTION)
    assert not elsewhere.requests


def test_failures_are_not_retried_and_the_token_is_in_no_file_or_message(gitee, cli):
    gitee.reply = lambda seen: refusal(f"overloaded for {seen.headers['authorization']}", 503)
    result = cli("--runs", 3)
    assert (result.code, len(gitee.calls)) == (1, 3)
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert b"overloaded for Bearer [redacted]" in written
    assert b"MARKER" not in written + (result.out + result.err).encode()


@pytest.mark.parametrize(
    ("reply", "kind", "cure"),
    [
        (refusal("invalid token", 401), "auth", "GITEE_AI_TOKEN"),
        (refusal("当前资源包不支持当前模型或算力"), "not_entitled", "runs on MetaX"),
        (refusal("已达到最大当日免费次数"), "trial_spent", "paid MetaX package"),
        (refusal("Reached the free API access limit"), "trial_spent", "paid MetaX package"),
        (refusal("该令牌不能访问任何资源"), "no_access", "Bind it"),
        (refusal("This token cannot access any resources"), "no_access", "Bind it"),
        (refusal("资源未购买或未授权"), "no_package", "Top it up"),
        (refusal("Resource not purchased or authorized"), "no_package", "Top it up"),
        (refusal("服务不存在"), "unknown_model", "spelling"),
        (refusal("Service not found"), "unknown_model", "spelling"),
        (refusal("max_tokens is too large"), "request", "max_tokens is too large"),
    ],
)
def test_refusals_are_told_apart(gitee, reply, kind, cure):
    gitee.reply = reply
    with MetaXClient() as client, pytest.raises(CallError, match=cure) as caught:
        client.chat(QUESTION)
    assert caught.value.record.error_kind == kind


@pytest.mark.parametrize("reply", [refusal("invalid token", 401), refusal("资源未购买或未授权")])
def test_a_bad_token_or_an_empty_package_stops_the_run(gitee, cli, reply):
    gitee.reply = lambda _: said() if len(gitee.calls) <= 2 else reply
    result = cli("--runs", 50, "--json")
    assert (result.code, len(gitee.calls), result.json["status"], result.json["seal_sha256"]) == (1, 3, "partial", None)
    assert reply.body["error"]["message"] in result.err


def test_a_model_outside_the_package_does_not_stop_the_others(gitee, cli):
    gitee.offer("in", "out")
    gitee.reply = lambda seen: said() if seen.json["model"] == "in" else refusal("不支持当前模型或算力")
    assert cli("--model", "out", "--model", "in", "--runs", 4).code == 1
    assert [seen.json["model"] for seen in gitee.calls] == ["out", "in", "in", "in", "in"]


def test_a_model_that_is_not_on_offer_lists_the_models_with_metax_first(gitee, cli):
    vendors = {"elsewhere": ["iluvatar"], "mixed": ["bailian", "metax"], "ours": ["metax"]}
    gitee.offer(*vendors, "an-image-model")
    catalogue = [
        {"service": {"ident": model}, "operations": [{"type": "text2text", "vendor": vendor} for vendor in names]}
        for model, names in vendors.items()
    ]
    gitee.routes["/api/pay/service/operations"] = Response(body=catalogue)
    result = cli("--model", "DeepSeek-V3.2")
    assert (result.code, gitee.calls) == (2, [])
    assert "'DeepSeek-V3.2'" in result.err and "from: ours (MetaX only), mixed, elsewhere." in result.err


def test_over_200_calls_need_a_yes(gitee, cli):
    result = cli("--runs", 201)
    assert (result.code, gitee.calls, list(Path().glob("reports/*"))) == (2, [], [])
    assert "201 calls" in result.err and "cost is unknown" in result.err
    assert (cli("--runs", 201, "--concurrency", 4, "--yes").code, len(gitee.calls)) == (0, 201)


def test_tls_passes_through_a_proxy_unread(gitee):
    heads = []

    def copy(source, sink):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            heads.append(self.request.recv(65536))
            with socket.create_connection(("127.0.0.1", gitee.port)) as upstream:
                self.request.sendall(b"HTTP/1.1 200 Established\r\n\r\n")
                onward = threading.Thread(target=copy, args=(self.request, upstream))
                onward.start()
                copy(upstream, self.request)
                onward.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request).start()
        with MetaXClient(proxy=f"http://127.0.0.1:{proxy.server_address[1]}") as client:
            record = client.chat(QUESTION).record
    assert heads == [b"CONNECT ai.gitee.com:443 HTTP/1.1\r\nHost: ai.gitee.com:443\r\n\r\n"]
    assert record.attribution == "pinned" and record.proxy


@pytest.mark.parametrize("host", ["api.moark.com", "api.moark.ai"])
def test_the_platforms_other_hosts_are_pinned_too(gitee, monkeypatch, cli, host):
    MetaXClient(f"https://{host}/v1").chat(QUESTION)
    monkeypatch.setenv("GITEE_AI_BASE_URL", f"https://{host}/v1")
    assert cli("--runs", 1, "--out", "run", "--json").json["attribution"] == "pinned"
    assert {(seen.headers["host"], seen.headers["x-failover-enabled"]) for seen in gitee.calls} == {(host, "false")}
    assert cli("verify", "run").code == 0


def test_messages_go_where_the_platform_serves_them(gitee, cli):
    message = {"type": "message", "content": [{"text": "a"}], "stop_reason": "end_turn"}
    gitee.routes["/anthropic/v1/messages"] = Response(body=message)
    assert cli("--runs", 1, "--api", "messages", "--out", "run").code == cli("verify", "run").code == 0
    (headers,) = (seen.headers for seen in gitee.requests if seen.body)
    assert (headers["x-api-key"], headers["x-failover-enabled"]) == (GITEE_TOKEN, "false")


def test_without_the_default_model_the_cheapest_on_metax_alone_is_announced(gitee, capsys):
    def entry(model, *vendors, **prices):
        return {
            "service": {"ident": model},
            "operations": [{"type": "text2text", "vendor": v, **prices} for v in vendors],
        }

    catalogue = [
        entry("free", "iluvatar", price=0),
        entry("mixed", "metax", "bailian", price="0.0001"),
        entry("dear", "metax", price="0.02", input_million_tokens_price=0.1),
        entry("cheap", "metax", price=0, input_million_tokens_price=1, output_million_tokens_price=4),
        entry("unpriced", "metax"),
        entry("not-offered", "metax", price=0),
    ]
    gitee.offer("free", "mixed", "dear", "cheap", "unpriced")
    gitee.routes["/api/pay/service/operations"] = lambda seen: (
        Response(body=catalogue) if seen.headers["user-agent"].startswith("Mozilla/5.0") else Response(403)
    )
    assert MetaXClient().chat(QUESTION).record.model == "cheap"
    assert "is used: cheap" in capsys.readouterr().err
    with pytest.raises(SettingsError, match="does not offer"):
        MetaXClient().chat(QUESTION, "DeepSeek-V3.2")
    gitee.routes["/api/pay/service/operations"] = Response(403)
    with pytest.raises(SettingsError, match="answered HTTP 403"):
        MetaXClient().chat(QUESTION)
