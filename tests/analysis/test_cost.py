"""Prices, the cost ahead, the cost afterwards, and the budget."""

import time
from pathlib import Path

import pytest
from common import ROOT
from mock_server import DONE, Response, delta, said, usage

from metax_bench.evidence.prices import read_prices
from metax_bench.verify import verify

BY_CALL, BY_TOKEN = "per_call: 0.02", "input: 2, output: 8, cache_read: 0.5"


@pytest.fixture
def run(server, cli, monkeypatch):
    monkeypatch.setattr("metax_bench.suites.latency.report.LatencyLayout.draw", lambda *_: None)

    def priced(rates, *flags):
        Path("data").mkdir(exist_ok=True)
        entry = f"mock: {{currency: CNY, date: 2026-01-31, source: A test, {rates}}}" if rates else "{}"
        Path("data/prices.yaml").write_text(f"127.0.0.1:\n  {entry}\n")
        return cli("run", "latency", "--target", server.url, "--out", "run", *flags)

    return priced


def cost(result, name="total"):
    return next((m["value"] for m in result.json["measurements"] if m["name"] == f"cost.{name}"), None)


def test_each_token_class_has_its_price_and_the_warm_up_is_paid_for(run, server):
    server.reply = [
        delta(content="x"),
        delta("stop"),
        usage(1000, 200, prompt_tokens_details={"cached_tokens": 400}),
        DONE,
    ]
    result = run(BY_TOKEN, "--runs", 2, "--warmup", 1, "--json")
    assert cost(result, "per_call") == 0.003  # 600 at 2, 400 at 0.5 and 200 at 8, a million
    assert cost(result) == 0.009
    assert "| mock | A test, 2026-01-31 | 0.00900 CNY | 0.00300 CNY |" in Path("run/report.md").read_text("utf-8")


def test_a_refused_call_is_free_and_prices_are_frozen_in_the_plan(run, server):
    server.reply = lambda _: Response(500) if len(server.calls) == 2 else said()
    assert cost(run(BY_CALL, "--runs", 4, "--json")) == 0.06
    Path("data/prices.yaml").unlink()
    assert verify("run").ok


@pytest.mark.parametrize("rates", [None, BY_TOKEN])
def test_without_a_price_or_a_count_the_cost_is_unknown(run, server, rates):
    server.reply = lambda _: said() if len(server.calls) == 1 else [delta(content="x"), delta("stop"), DONE]
    assert cost(run(rates, "--runs", 2, "--json")) is None
    assert "| unknown | unknown |" in Path("run/report.md").read_text("utf-8")


def test_a_dry_run_shows_calls_and_cost_and_leaves_nothing(run, server):
    assert "12 calls" in (out := run(BY_CALL, "--warmup", 2, "--dry-run").out)
    assert "at most 0.240 CNY" in out
    assert "cost is unknown" in run(None, "--dry-run").out
    assert run(None, "--dry-run", "--json").json["most_cost"] is None
    assert (server.calls, Path("run").exists()) == ([], False)


def test_the_cost_ahead_is_an_upper_bound(run, server):
    server.reply = [delta(content="x"), delta("length"), usage(60, 256), DONE]
    most = run(BY_TOKEN, "--dry-run", "--json").json["most_cost"]["CNY"]
    assert most / 2 < cost(run(BY_TOKEN, "--json")) <= most


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_budget_stops_the_run_at_the_limit_and_counts_what_was_spent_before(run, server, concurrency):
    result = run(BY_CALL, "--budget", 0.07, "--concurrency", concurrency, "--json")
    assert (result.code, result.json["status"], len(server.calls), cost(result)) == (1, "partial", 3, 0.06)
    assert "budget of 0.07" in result.err
    for flags, calls in (([], 3), (["--budget", 0.1], 5), (["--budget", 0.2], 10)):
        result = run(BY_CALL, "--resume", "run", *flags)
        assert len(server.calls) == calls
    assert (result.code, verify("run").ok) == (0, True)


@pytest.mark.parametrize("counted", [True, False])
def test_a_budget_by_tokens_is_never_passed(run, server, counted):
    server.reply = [delta(content="x"), delta("length"), *[usage(60, 256)] * counted, DONE]
    run(BY_TOKEN, "--budget", 0.01, "--concurrency", 8)
    assert 3 <= len(server.calls) <= 0.01 / ((60 * 2 + 256 * 8) / 1e6)


def test_a_call_that_was_sent_and_never_answered_counts_against_the_budget(run, server, monkeypatch):
    monkeypatch.setenv("METAX_TIMEOUT_S", "1")
    server.reply = lambda _: time.sleep(3) or said()
    run(BY_CALL, "--budget", 0.02, "--runs", 2)
    assert len(server.calls) == 1


@pytest.mark.parametrize(("status", "sent"), [(504, 3), (500, 3), (408, 3), (400, 10), (429, 10)])
def test_a_call_that_may_have_been_served_counts_against_the_budget(run, server, status, sent):
    server.reply = Response(status)
    flags = {flag["code"]: flag for flag in run("per_call: 1", "--budget", 3, "--json").json["flags"]}
    assert len(server.calls) == sent
    assert flags["maybe_billed"]["params"]["most"] == 3 if sent == 3 else "maybe_billed" not in flags


@pytest.mark.parametrize(
    "counts", [usage(100, 256, total_tokens=0), usage(10, 5, cache_read_input_tokens=2000), usage(100, 0)]
)
def test_impossible_counts_have_no_cost_and_are_budgeted_at_the_most(run, server, counts):
    server.reply = [delta(content="x"), delta("stop"), counts, DONE]
    result = run(BY_TOKEN, "--budget", 0.007, "--json")
    assert (cost(result), 0 < len(server.calls) <= 2) == (None, True)
    assert "impossible_usage" in [flag["code"] for flag in result.json["flags"]]
    assert not verify("run").faults


def test_resuming_quotes_what_is_left_at_the_frozen_prices(run, server, cli):
    entry = "{mock: {currency: CNY, date: 2026-01-31, source: A test, per_call: %d}}"
    Path("own.yaml").write_text(f"127.0.0.1: {entry % 7}\n127.0.0.1:{server.port}: {entry % 1}")
    run(None, "--prices", "own.yaml", "--budget", 3)
    left = run(None, "--resume", "run", "--dry-run", "--json").json
    assert (left["calls"], left["most_cost"]) == (7, {"CNY": 7})
    assert "keeps the prices" in run(BY_CALL, "--resume", "run", "--prices", "data/prices.yaml").err
    assert cost(run(None, "--resume", "run", "--budget", 10, "--json")) == len(server.calls) == 10


def test_a_budget_is_refused_without_a_cap(run, server):
    result = run(BY_TOKEN, "--budget", 1, "--extra-body", '{"max_tokens": null}')
    assert (result.code, "cannot be kept" in result.err, server.calls) == (2, True, [])


def test_a_budget_without_a_price_is_an_error(run, server):
    result = run(None, "--budget", 5)
    assert (result.code, "none is known for mock" in result.err, server.calls) == (2, True, [])
    server.reply = Response(401)
    run(None)
    assert run(BY_CALL, "--resume", "run", "--budget", 5).code == 2


@pytest.mark.parametrize(
    "rates",
    [
        "input: 1",
        "per_call: 1, output: 2",
        "per_call: -1",
        "per_call: nan",
        "per_call: ¥2",
        "percall: 1",
        "input: 1,5, output: 2",
    ],
)
def test_a_wrong_price_is_refused(run, server, rates):
    result = run(rates)
    assert (result.code, "prices.yaml: the price of mock" in result.err, server.calls) == (2, True, [])


def test_every_shipped_price_has_a_currency_a_date_and_a_source():
    for service in ("ai.gitee.com", "sim"):
        prices = read_prices([service], ROOT / "data/prices.yaml").values()
        assert prices
        assert all(len(price.currency) == 3 and len(price.date) == 10 and price.source for price in prices)
