"""The latency suite through the command line: its calls, its numbers, and the doubts that it raises."""

import hashlib
import json
import re
import time
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from mock_server import DONE, Response, delta, event, said, usage

import metax_bench as mb
from metax_bench.analysis.checks import thin_load
from metax_bench.report.sentences import Sentences

BUSY_MACHINE = {"client_lag", "thin_load", "dependent_calls", "drift"}


def summary_of(url, suite, *models):
    """A run without its figures, which take longer than its calls."""
    with mb.MetaXClient(url) as client:
        run = mb.start(mb.make_plan(suite, client, models))
        mb.measure(run, suite, client)
    evidence = mb.Evidence.load(run)
    return mb.summarise(evidence, mb.evaluate(evidence))


def flags(summary):
    return {flag.code: flag.message for flag in summary.flags}


def test_five_runs_make_five_chained_lines_and_a_report(cli, logged, tmp_path):
    result = cli("--target", "sim", "--runs", 5, "--max-tokens", 16, "--out", "my run", "--output", "docs/b.md")
    assert (result.code, result.err) == (0, "")
    assert "Simulated" in result.out and "sim-fast" in result.out
    lines = Path("my run/calls.jsonl").read_bytes().splitlines()
    assert [json.loads(line) for line in lines] == logged() and len(lines) == 5
    before = [Path("my run/plan.json").read_bytes(), *lines[:-1]]
    assert [line["prev"] for line in logged()] == [hashlib.sha256(data).hexdigest() for data in before]
    assert [line["seq"] for line in logged()] == list(range(5))

    report = Path("docs/b.md").read_text("utf-8")
    links = re.findall(r"!\[.*?\]\((.*?)\)", report)
    assert len(links) == 2 and all(Path("docs", unquote(link)).read_bytes()[:4] == b"\x89PNG" for link in links)
    assert report.index("## Result") < report.index("## How far to trust it") < report.index("## Figures")
    assert all("(simulated)" in caption for caption in re.findall(r"^\*\*(.*)\*\*$", report, re.MULTILINE))
    assert "†" in report and "proof" not in report and str(tmp_path) not in report

    again = cli("--target", "sim", "--out", "my run")
    assert (again.code, len(logged())) == (2, 5) and "not empty" in again.err and "--resume" not in again.err


def test_a_chinese_report(cli, sim_url):
    result = cli("--target", sim_url, "--model", "sim-reasoning", "--runs", 2, "--lang", "zh", "--json")
    assert result.json["attribution"] == "simulated", "the simulator is known as such even by its URL"
    assert "样本太少" in Path("benchmark.md").read_text("utf-8")


def test_chinese_arguments_survive_an_ascii_locale(cli, server):
    server.offer("模型")
    model, prompt = (text.encode().decode("ascii", "surrogateescape") for text in ("模型", "你好"))
    assert cli("--target", server.url, "--model", model, "--prompt", prompt, "--runs", 1, "--cache", "warm").code == 0
    assert server.calls[0].json["messages"][0]["content"] == "你好"


def test_models_are_interleaved_after_their_warm_up(server):
    server.offer("a", "b", "c")
    summary = summary_of(server.url, mb.Latency(runs=3, warmup=1), "a", "b", "c")
    assert "".join(seen.json["model"] for seen in server.calls) == "abc" + "abc" + "bca" + "cab"
    assert [summary.find("latency.ttft_ms.p50", model).n for model in "abc"] == [3, 3, 3]


def test_prompts_differ_from_their_start_across_calls_and_runs(server, logged):
    for _ in range(2):
        summary_of(server.url, mb.Latency(runs=3, warmup=1, prompt="同一个问题"))
    sent = [seen.json["messages"][0]["content"].split("\n") for seen in server.calls]
    assert len({nonce for nonce, _ in sent}) == 8 and {prompt for _, prompt in sent} == {"同一个问题"}
    assert [line["nonce_sha256"] for line in logged()] == [hashlib.sha256(n.encode()).hexdigest() for n, _ in sent]
    assert len({line["prompt_sha256"] for line in logged()}) == 1


def test_only_warm_mode_meets_the_servers_cache(sim_url):
    cold, warm = (summary_of(sim_url, mb.Latency(runs=3, max_tokens=2, cache=c), "sim-fast") for c in ("cold", "warm"))
    assert cold.find("latency.cache_read_tokens.max", "sim-fast").value == 0 and "cache_hits" not in flags(cold)
    assert warm.find("latency.cache_read_tokens.p50", "sim-fast").value == 48
    assert {"cache_hits", "warm_cache"} <= flags(warm).keys()


def test_the_server_sees_150_calls_at_once_and_never_more(server):
    def once_all_have_come(_):
        deadline = time.monotonic() + 20
        while server.peak < 150 and time.monotonic() < deadline:
            time.sleep(0.05)
        return Response(200, b"".join(said()))

    server.reply = once_all_have_come
    assert summary_of(server.url, mb.Latency(runs=300, concurrency=150)).counts.failed == 0
    assert server.peak >= 150 and len({seen.port for seen in server.calls}) == 150


def test_a_good_run_raises_no_doubt(server):
    assert flags(summary_of(server.url, mb.Latency(runs=59))).keys() <= BUSY_MACHINE


DOUBTS = {
    "failures": (lambda n: Response(500, b"boom") if n % 2 else said(), "3 of 6 calls failed (50%)"),
    "missing_usage": (lambda n: [delta(content="a"), DONE], "no token counts for 6 of 6"),
    "buffered": (lambda n: [delta(content="a") * 50, usage(9, 50), DONE], "6 of 6 replies arrived in clumps"),
    "other_model": (lambda n: [event({"model": "cheaper", "choices": []}), *said()], "another model: cheaper"),
    "unequal_lengths": (lambda n: [delta(content="a"), usage(9, 2 + n % 2 * 4), DONE], "2 to 6 tokens"),
    "cache_hits": (lambda n: [delta(content="a"), usage(100, 1, cached_tokens=90), DONE], "90% of the prompt"),
    "few_samples": (lambda n: said(), "n = 6, where a 95% interval needs 59"),
}


@pytest.mark.parametrize("code", DOUBTS)
def test_each_doubt_is_raised_with_its_figure(server, code):
    reply, figure = DOUBTS[code]
    server.reply = lambda _: reply(len(server.calls))
    found = flags(summary_of(server.url, mb.Latency(runs=6)))
    assert figure in found[code] and found.keys() <= {code, "few_samples", *BUSY_MACHINE}


def test_a_stalled_client_is_flagged(server):
    with mb.MetaXClient(server.url) as bystander:
        server.reply = lambda _: bystander.engine.loop.call_soon_threadsafe(time.sleep, 0.2) and [0.3, *said()]
        assert "The client fell behind" in flags(summary_of(server.url, mb.Latency(runs=1)))["client_lag"]


def test_a_concurrency_that_the_client_cannot_hold_is_flagged():
    calls = pd.DataFrame({"queue_ms": [40.0, 50.0, 60.0], "total_ms": 30.0})
    (flag,) = mb.doubts(calls, [thin_load])
    assert "50 ms to follow one call of 30 ms" in Sentences(mb.Language.EN).flag(flag).message
    assert not mb.doubts(calls.assign(total_ms=1500.0), [thin_load])


def test_failed_calls_are_in_the_success_rate_and_in_no_time(server):
    failure = [0.2, delta(content="a"), usage(9, 500), event({"error": "died"}), DONE]
    server.reply = lambda _: failure if len(server.calls) == 1 else said()
    summary = summary_of(server.url, mb.Latency(runs=10))
    assert (summary.status, summary.find("latency.success_rate", "mock").value) == ("completed", 0.9)
    assert (summary.find("latency.ttft_ms.max", "mock").n, summary.find("latency.output_tokens.max", "mock").value) == (
        9,
        1,
    )


def test_when_every_call_fails_there_is_a_report_and_exit_1(cli, server):
    server.reply = Response(429, b"slow down")
    result = cli("--target", server.url, "--runs", 3)
    assert (result.code, len(server.calls)) == (1, 3) and "slow down" in result.err
    assert "Failed" in Path("benchmark.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--runs", "0"], "--runs is 0"),
        (["--runs", "ten"], "--runs"),
        (["--concurency", "2"], "--concurency"),
        (["--lang", "fr"], "--lang"),
        (["--model", "absent"], "from: mock"),
        (["--output", "."], "is a folder"),
        (["--output", "/dev/null/report.md"], "--output"),
        (["--prompt", "\udcff"], "cannot be written"),
        (["--label", "\udcff"], "cannot be written"),
    ],
)
def test_wrong_usage_exits_2_before_any_call(cli, server, arguments, cause):
    result = cli("--target", server.url, *arguments)
    assert (result.code, result.out, server.calls) == (2, "", [])
    assert cause in result.err and not Path("reports").exists()
