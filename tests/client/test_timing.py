"""Times and outcomes over real sockets. A busy machine can only make the mock late, so no time has a fixed ceiling."""

import contextlib
import socket
import threading
import time

import pytest
from mock_server import DONE, HANG_UP, MockServer, Response, delta, said, usage

from metax_bench import CallError, MetaXClient, read_log, with_metrics
from metax_bench.client.wire import connection, engine, poller

QUESTION = [{"role": "user", "content": "?"}]


@pytest.fixture(params=["native", "portable"])
def any_poller(request, monkeypatch):
    """Also take the path of macOS and Windows, which have no kernel time stamps."""
    if request.param == "portable":
        monkeypatch.setattr(engine, "_engines", {})
        monkeypatch.setattr(engine, "new_poller", poller.Poller)


@pytest.fixture
def ask(server, any_poller):
    def call(steps, **options):
        server.reply = steps
        with MetaXClient(server.url, **options) as client:
            return client.chat(QUESTION, max_tokens=256).record

    return call


def failed(ask, steps, **options):
    with pytest.raises(CallError) as caught:
        ask(steps, **options)
    return caught.value.record


def test_only_a_real_token_stops_the_clock(ask):
    record = ask([delta(role="assistant"), delta(content=""), b": hello\n\n", 0.2, *said()])
    assert record.ttft_ms >= 200


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_is_the_first_token_but_not_the_answer(ask, field):
    record = ask([0.1, delta(**{field: "hm"}), 0.4, *said()])
    assert 100 <= record.ttft_ms < record.first_answer_ms and record.first_answer_ms >= 400
    assert ask([delta(**{field: "hm"}), delta("length"), DONE]).first_answer_ms is None


def test_tokens_are_the_servers_not_chunks_nor_the_cap(ask):
    chunks = [step for index in range(5) for step in (0.04 * index, delta(content="four more tokens here"))]
    record = ask([*chunks, delta("stop"), usage(9, 20), DONE])
    assert (record.completion_tokens, record.chunks, len(record.chunk_gaps_us)) == (20, 5, 4)
    assert sum(record.chunk_gaps_us) / 1e3 == pytest.approx(record.last_token_ms - record.ttft_ms, abs=0.01)
    assert ask([*chunks, delta("stop"), DONE]).completion_tokens is None


def test_total_time_ends_at_the_last_event_not_at_the_close(ask):
    record = ask([0.1, b"".join(said()), 0.5])
    assert record.total_ms == record.ttft_ms >= 100


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([], "empty"),
        (Response(200), "empty"),
        ([delta(role="assistant"), DONE], "empty"),
        ([delta(content="a")], "truncated"),
        ([delta(content="a"), HANG_UP], "truncated"),
        ([delta(content="a"), b"data: {oops\n\n", *said()], "malformed"),
        (Response(200, b"<html>Sign in to the Wi-Fi</html>"), "malformed"),
        (Response(200, {"error": {"message": "no"}}), "stream_error"),
    ],
)
def test_http_200_is_not_enough(ask, steps, kind):
    record = failed(ask, steps)
    assert (record.error_kind, record.http_status) == (kind, 200)
    assert record.ttft_ms != 0


def test_a_break_after_the_finish_reason_loses_only_the_usage(ask):
    record = ask([delta(content="a"), delta("stop"), HANG_UP])
    assert record.ok and record.completion_tokens is None


@pytest.mark.parametrize("drip", [b": ping\n\n", delta(content="a")])
def test_the_time_limit_covers_the_whole_call(ask, drip):
    record = failed(ask, [step for index in range(6000) for step in (0.1 * index, drip)], timeout_s=0.5)
    assert record.error_kind == "timeout" and record.total_ms > 400


@pytest.mark.parametrize(
    "reply",
    [
        [0.1, b"".join([delta(content="a")] * 100), delta("stop"), usage(9, 100), DONE],
        Response(
            200,
            b'\n\n{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}],"usage":{"completion_tokens":100}}',
        ),
    ],
)
def test_a_buffered_reply_has_no_decode_speed(ask, reply, tmp_path):
    ask(reply)
    (log,) = tmp_path.glob("logs/*.jsonl")
    call = with_metrics(read_log(log).to_pandas())
    assert call.buffered.all() and call.decode_tokens_per_s.isna().all() and call.e2e_tokens_per_s.notna().all()


def test_a_long_reply_and_a_long_prompt(server, any_poller):
    server.reply = [*[delta(content="字")] * 3000, *said("!")]
    with MetaXClient(server.url) as client:
        result = client.chat([{"role": "user", "content": "长" * 3_000_000}])
    assert (result.content, result.record.chunks) == ("字" * 3000 + "!", 3001)
    assert len(server.calls[0].json["messages"][0]["content"]) == 3_000_000


@pytest.mark.linux  # only Linux stamps TCP data as it arrives
@pytest.mark.parametrize("secure", [False, True])
def test_a_stalled_client_still_stamps_truly_and_records_its_lag(tls_for, secure):
    with MockServer(tls_for("127.0.0.1") if secure else None) as server, MetaXClient(server.url) as client:
        stalled, sent = threading.Event(), threading.Event()

        def stall():
            stalled.set()
            sent.wait(30)
            time.sleep(0.5)

        def stall_the_client(_):
            client.engine.loop.call_soon_threadsafe(stall)
            stalled.wait(30)
            yield b"".join(said())
            sent.set()
            yield 1.0

        server.reply = stall_the_client
        began = time.perf_counter()
        record = client.chat(QUESTION).record
        waited_ms = (time.perf_counter() - began) * 1e3
    assert record.ttft_ms + 500 <= waited_ms and record.lag_ms >= 500


@pytest.mark.parametrize("secure", [False, True])
def test_connections_are_reused_and_connecting_is_timed_apart(tls_for, secure, any_poller):
    with MockServer(tls_for("127.0.0.1") if secure else None) as server, MetaXClient(server.url) as client:
        first, second = client.chat(QUESTION).record, client.chat(QUESTION).record
    assert len({seen.port for seen in server.requests}) == 1
    assert first.connect_ms > 0 and second.connect_ms is None
    assert bool(first.tls_cert_sha256) == secure


def raw_server(*replies, linger_s=0):
    """Answers each connection with fixed bytes, and hangs up."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve():
        with listener:
            for place, reply in enumerate((b"HTTP/1.0 404 No\r\n\r\n", *replies)):
                with listener.accept()[0] as peer:
                    if place == len(replies):  # so that the client's next connection is surely refused
                        listener.close()
                    peer.recv(65536)
                    peer.sendall(reply)
                    time.sleep(linger_s)

    threading.Thread(target=serve, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


def test_replies_that_end_by_closing_and_other_odd_http(any_poller):
    body = b"".join(said("ok"))
    url = raw_server(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\n" + body, b"SSH-2.0-server\r\n", b"")
    with MetaXClient(url) as client:
        assert client.chat(QUESTION, "any").content == "ok"
        for kind in ("malformed", "disconnected", "connect"):
            with pytest.raises(CallError) as caught:
                client.chat(QUESTION, "any")
            assert (caught.value.record.error_kind, caught.value.record.http_status) == (kind, None)


@pytest.mark.parametrize(("name", "most_lost"), [(b"llama.cpp", 0), (b"another", 1)])
def test_a_server_that_hangs_up_unannounced_gets_new_connections(monkeypatch, logged, name, most_lost):
    monkeypatch.setattr(connection, "PROMPT_CLOSE_S", 10)  # the machine may be busy
    body = b"".join(said())
    reply = b"HTTP/1.1 200 OK\r\nServer: %s\r\nContent-Length: %d\r\n\r\n%s" % (name, len(body), body)
    with MetaXClient(raw_server(*[reply] * 8, linger_s=0.02)) as client:
        for _ in range(8):
            with contextlib.suppress(CallError):
                client.chat(QUESTION, "any")
    assert sum(not line["ok"] for line in logged()) <= most_lost
