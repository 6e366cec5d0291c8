"""Streams of a crowd that are read in batches. A crowd is made small here, so that the mock can serve it."""

import json
import time
from pathlib import Path

import pandas as pd
import pytest
from load_runs import Measured
from mock_server import DONE, HANG_UP, delta, usage

import metax_bench as mb
from metax_bench.client.wire import batching
from metax_bench.client.wire.exchange import Exchange, Reader

pytestmark = pytest.mark.linux  # only Linux stamps what lies unread

TOKENS, GAP_S = 60, 0.005
LOAD = {"concurrency": "8", "runs": 24, "max_tokens": TOKENS}


@pytest.fixture(autouse=True)
def small_crowd(monkeypatch):
    monkeypatch.setattr(batching, "CROWD", 0)
    monkeypatch.setattr(batching, "SAMPLE", 0)


@pytest.fixture
def some_are_sampled(monkeypatch):
    monkeypatch.setattr(batching.Batching, "leaves_out", lambda _, exchange: (exchange.draw or 0) >= 0.5)


def paced(count=TOKENS, thinking=0):
    words = [delta(**{"reasoning_content" if n < thinking else "content": f"{n} "}) for n in range(count)]
    return [step for n, word in enumerate(words) for step in (0.02 + n * GAP_S, word)]


def whole(count=TOKENS, thinking=0):
    return [*paced(count, thinking), delta("length") + usage(10, count) + DONE]


def lines(folder):
    return [json.loads(line) for line in Path(folder, "calls.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("secure", [False, True])
def test_a_batch_loses_the_gaps_and_nothing_else(server, tls_for, cli, some_are_sampled, secure):
    with type(server)(tls_for("127.0.0.1") if secure else None) as mock:
        mock.reply = whole()
        ended = cli("--target", mock.url, "--concurrency", 8, "--runs", 32, "--max-tokens", TOKENS, "--out", "run")
    calls = lines("run")
    batched, sampled = [c for c in calls if c["batched"]], [c for c in calls if c["draw"] < 0.5]
    assert batched and all(call["chunk_gaps_us"] is None and call["draw"] >= 0.5 for call in batched)
    assert sampled and all(len(call["chunk_gaps_us"]) == TOKENS - 1 for call in sampled)
    assert {(call["ok"], call["chunks"], call["completion_tokens"]) for call in calls} == {(True, TOKENS, TOKENS)}
    assert len({call["reply_sha256"] for call in calls}) == 1
    assert "read in batches" in ended.out and cli("verify", "run").code == 0


def test_an_end_that_is_read_late_keeps_its_time(server, monkeypatch):
    written = []

    def reply(_):
        yield from whole(20)
        written.append(time.time())

    server.reply = reply
    monkeypatch.setattr(batching.Batching, "pause", lambda *_: (1.0, 1.0))
    (call,) = Measured(server.url, concurrency="1", runs=1, max_tokens=1000).calls.query("phase == 'measure'").iloc
    assert call.batched and call.timestamp.timestamp() + call.total_ms / 1e3 < written[-1] + 0.25


def test_an_early_end_is_noticed_by_its_silence(server, monkeypatch):
    server.reply = whole(20)
    monkeypatch.setattr(batching.Batching, "pause", lambda *_: (3600.0, GAP_S))
    calls = Measured(server.url, concurrency="2", runs=4, max_tokens=1000).calls
    assert calls.ok.all() and calls.batched.all()


@pytest.mark.parametrize(("end", "kind"), [(whole(10), None), ([*paced(10), 5.0], "timeout")])
def test_what_lay_unread_at_a_time_out_counts(server, monkeypatch, end, kind):
    server.reply = end
    monkeypatch.setenv("METAX_TIMEOUT_S", "1")
    monkeypatch.setattr(batching.Batching, "pause", lambda *_: (3600.0, 3600.0))
    (call,) = lines(Measured(server.url, concurrency="1", runs=1).folder.path)
    assert (call["error_kind"], call["chunks"]) == (kind, 10)


def test_a_break_is_still_a_failure(server):
    server.reply = [*paced(30), HANG_UP]
    calls = Measured(server.url, concurrency="2", runs=2, max_tokens=1000).calls
    assert set(zip(calls.error_kind, calls.chunks, strict=True)) == {("truncated", 30)}


@pytest.mark.parametrize("limit", ["max_gap_ms.p99=5000", "first_answer_ms.p95=5000"])
def test_a_limit_that_needs_every_chunk_gets_it(server, limit):
    server.reply = whole(thinking=30)
    run = Measured(server.url, **LOAD | {"runs": 8}, limits=[limit])
    assert run.calls.batched.isna().all() and "batched" not in run.flags and run("limits_met", "concurrency=8")


def test_so_does_a_gate(server, cli):
    server.reply = whole()
    Path("gates.yaml").write_text("capacity.chunk_gap_ms.max: {max: 5000}")
    flags = "--concurrency 4 --runs 4 --assert gates.yaml --out run"
    assert cli("run", "capacity", "--target", server.url, *flags.split()).code == 0
    assert not any(call["batched"] for call in lines("run"))


def test_a_level_takes_its_gaps_from_the_sample_and_its_throughput_from_all(server, some_are_sampled):
    server.reply = whole(thinking=30)
    run = Measured(server.url, **LOAD)
    calls = mb.measured(run.calls)
    gaps = run.summary.find("capacity.chunk_gap_ms.p50", "mock", "concurrency=8")
    assert 0 < calls.sampled.sum() < len(calls) and gaps.n == calls.sampled.sum() * (TOKENS - 1)
    assert calls.first_answer_ms.notna().equals(calls.sampled) and calls.max_gap_ms.notna().equals(calls.sampled)
    little = 8 * TOKENS / (run("total_ms.mean", "concurrency=8") / 1e3) * run("in_flight", "concurrency=8") / 8
    assert run("output_tokens_per_s", "concurrency=8") == pytest.approx(little, rel=0.3)


def test_the_sample_is_by_lot_and_not_by_what_happened_to_be_seen():
    call = {"model": "m", "group": None, "ttft_ms": 10.0, "first_answer_ms": 10.0, "last_token_ms": 90.0}
    call |= {"total_ms": 90.0, "prompt_tokens": 5, "completion_tokens": 40, "total_tokens": 45, "chunks": 40}
    seen = {"reasoning_tokens": 0, "batched": None, "bursts": 2.0, "max_gap_ms": 80.0}
    unseen = {"reasoning_tokens": 0, "batched": True, "bursts": None, "max_gap_ms": None}
    rows = [{**seen, "draw": 0.1}, {**unseen, "draw": 0.3}, {**seen, "draw": 0.7}, {**seen, "draw": 0.9, "model": "n"}]
    calls = mb.with_metrics(pd.DataFrame([call | row for row in rows]))
    assert list(calls.sampled) == list(calls.max_gap_ms.notna()) == [True, False, False, True]
    assert calls.buffered.all() and calls.tpot_ms.isna().all()  # the sample came in clumps, so the batched one did


def flowing(chunks, cap, size=200, tail_s=0.0):
    """An exchange that has had a chunk every 10 ms until now."""
    exchange, end = Exchange(Reader()), time.perf_counter()
    exchange.reader.token_times = [end - 0.01 * n for n in reversed(range(chunks))]
    exchange.sent, exchange.latest, exchange.complete = end - 0.01 * chunks, end + tail_s, True
    exchange.cap, exchange.size = cap, size * chunks
    return exchange


def after(*finished):
    crowd = batching.Batching()
    for exchange in finished:
        crowd.learn(exchange)
    return crowd


def test_an_end_that_can_be_foreseen_is_read_on_arrival():
    for crowd, cap in ((after(), 100), (after(flowing(100, 4096)), 4096), (after(flowing(100, None)), None)):
        assert 0.1 < crowd.pause(flowing(80, cap))[0] < 0.14
        assert crowd.pause(flowing(94, cap)) is None


def test_so_is_any_end_of_a_server_that_lingers():
    assert after(flowing(20, 999), flowing(500, 999)).pause(flowing(100, 999))
    assert after(flowing(20, 999, tail_s=0.02), flowing(500, 999)).pause(flowing(100, 999)) is None


def test_and_of_one_whose_end_waits_for_our_acknowledgement():
    assert after(flowing(20, 999, tail_s=0.0005), flowing(500, 999, tail_s=0.0005)).pause(flowing(100, 999)) is None


def test_large_chunks_are_not_left_to_fill_the_window():
    assert after().pause(flowing(50, 999, size=4096))[0] == pytest.approx(0.04)
    assert after().pause(flowing(50, 999, size=20_000)) is None
