"""Every call is accounted for, and a failure of the service costs no score."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from mock_server import DONE, HANG_UP, Response, delta, event, said, usage
from scoring import asked, flags, values, write_lines

import metax_bench as mb
from metax_bench.evidence.seal import seal
from metax_bench.load.remaining import remaining
from metax_bench.verify import verify

PRICES = {"127.0.0.1": {"mock": {"per_call": 1, "currency": "CNY", "source": "A test", "date": "2026-01-31"}}}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("metax_bench.load.job.FIRST_BACKOFF_S", 0.001)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def questions(count, **more):
    return write_lines("q.jsonl", [{"question": f"Q{n}.", "answer": "yes", **more} for n in range(count)])


def killed_at(server, received, answered, *arguments):
    """Kill a run when the server has received so many calls, of which it answered only the first few."""
    reached, released, lock, seen = threading.Event(), threading.Event(), threading.Lock(), []

    def reply(call):
        with lock:
            seen.append(call)
            place = len(seen)
        if place >= received:
            reached.set()
        if place > answered:
            released.wait(120)
        return said("yes")

    server.reply = reply
    command = [sys.executable, "-m", "metax_bench", "run", *map(str, arguments), "--target", server.url, "--out", "run"]
    with subprocess.Popen(command) as child:
        assert reached.wait(120)
        child.kill()
    released.set()
    server.reply = said("yes")


def test_a_kill_does_not_stretch_a_budget_or_cost_a_score(server, cli):
    Path("prices.yaml").write_text(json.dumps(PRICES))
    data = "--data", questions(20)
    killed_at(server, 10, 2, "custom", *data, "--prices", "prices.yaml", "--budget", 10)
    with pytest.raises(mb.EvidenceError, match="not logged yet"):
        seal(mb.RunFolder("run"))
    assert cli("report", "run", "--out", "copy", "--json").json["counts"]["lost"] == 8
    stopped = cli("run", "custom", *data, "--resume", "run", "--json").json
    assert (len(server.calls), values(stopped, "cost", "total"), stopped["flags"][0]["code"]) == (10, [10], "lost")
    done = cli("run", "custom", *data, "--resume", "run", "--budget", 28, "--json").json
    assert (done["status"], values(done, "custom", "accuracy"), len(server.calls)) == ("completed", [1], 28)
    assert verify("run", log="logs").ok


def test_a_kill_at_256_streams_leaves_no_call_out(server, cli, logged):
    killed_at(server, 556, 300, "capacity", "--concurrency", 256, "--runs", 2000, "--input-tokens", 16)
    counts = cli("report", "run", "--json").json["counts"]
    assert (counts["made"], len(logged()), len(server.calls)) == (556, 556, 556)
    assert counts["lost"] >= 256 and remaining(mb.RunFolder("run")).max_calls == 2000
    assert not verify("run", log="logs").faults


OUTAGES = {
    "503": Response(503),
    "429": Response(429, headers={"Retry-After": "0"}),
    "404": Response(404),
    "cut": [delta(content="y"), HANG_UP],
    "error": [event({"error": {"message": "overloaded"}})],
    "page": Response(200, b"<html>Maintenance</html>"),
}


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_item_that_the_service_failed_is_asked_again(server, cli, outage):
    attempts = Counter()

    def reply(seen):
        attempts[asked(seen)] += 1
        return OUTAGES[outage] if "Q1" in asked(seen) and attempts[asked(seen)] <= 7 else said("yes")

    server.reply = reply
    done = cli("run", "custom", "--target", server.url, "--data", questions(3), "--out", "run", "--json")
    assert (done.code, values(done.json, "custom", "accuracy", "failed"), len(server.calls)) == (0, [1, 0], 10)


def test_a_long_outage_leaves_the_run_open(server, cli):
    server.reply = lambda _: said("yes") if len(server.calls) <= 5 else Response(503)
    command = "run", "custom", "--target", server.url, "--data", questions(100), "--out", "run", "--json"
    stopped = cli(*command).json
    assert (stopped["status"], stopped["seal_sha256"], values(stopped, "custom", "accuracy")) == ("partial", None, [1])
    assert len(server.calls) < 200
    server.reply = said("yes")
    assert values(cli(*command, "--resume", "run").json, "custom", "accuracy", "correct") == [1, 100]
    assert verify("run").ok


def test_a_judge_that_is_down_costs_no_score(server, cli):
    server.offer("mock", "umpire")
    server.reply = lambda seen: Response(503) if seen.json["model"] == "umpire" else said("yes")
    command = "run", "custom", "--target", server.url, "--model", "mock", "--judge", "umpire", "--out", "run", "--json"
    command += "--data", questions(2, metric="judge")
    assert "still owed" in cli(*command).err
    server.reply = said("Verdict: correct")
    assert values(cli(*command, "--resume", "run").json, "custom", "accuracy", "correct") == [1, 2]


def test_a_time_out_leaves_its_item_owed_and_may_be_raised(server, cli, monkeypatch):
    server.reply = lambda _: time.sleep(1.2) or said("yes")
    command = "run", "custom", "--target", server.url, "--data", questions(1), "--retries", 0, "--out", "run", "--json"
    monkeypatch.setenv("METAX_TIMEOUT_S", "0.8")
    assert cli(*command).json["seal_sha256"] is None
    monkeypatch.setenv("METAX_TIMEOUT_S", "0.7")
    assert "timeout_s has changed" in cli(*command, "--resume", "run").err
    monkeypatch.setenv("METAX_TIMEOUT_S", "60")
    done = cli(*command, "--resume", "run").json
    assert values(done, "custom", "accuracy") == [1] and "timeout_raised" in flags(done) and verify("run").ok


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, {"code": "1113", "message": "请充值"}, "no_credit"),
        (403, {"message": "用户额度不足, 剩余额度: 0"}, "no_credit"),
        (429, {"type": "insufficient_quota", "message": "Check your plan"}, "no_credit"),
        (400, {"message": "Your credit balance is too low"}, "no_credit"),
        (400, {"message": "Bad input: " + "余额不足怎么办？" * 60}, "request"),
        (429, {"code": "1302", "message": "并发数过高"}, "rate_limit"),
        (404, {"message": "The model `mock` does not exist."}, "unknown_model"),
        (404, "model 'mock' not found", "unknown_model"),
    ],
)
def test_refusals_are_told_apart(server, status, error, kind):
    server.reply = Response(status, {"error": error})
    with mb.MetaXClient(server.url) as client, pytest.raises(mb.CallError) as failed:
        client.chat([{"role": "user", "content": "Hi"}])
    assert failed.value.record.error_kind == kind


def test_tokens_that_came_without_text_give_no_speed(server, cli):
    text = [step for n in range(10) for step in (0.02 * n, delta(content="x"))]
    server.reply = [*text, 0.98, delta("stop"), usage(10, 50), DONE]
    summary = cli("run", "latency", "--target", server.url, "--runs", 1, "--json").json
    assert values(summary, "latency", "decode_tokens_per_s.p50") == [None] and "silent_end" in flags(summary)


def test_a_level_with_a_duration_counts_its_progress_in_seconds(server):
    server.reply, shown = [0.1, *said()], []
    suite = mb.Capacity(concurrency=(1, 8), duration=1, input_tokens=16)
    with mb.MetaXClient(server.url) as client:
        mb.measure(mb.start(mb.make_plan(suite, client)), suite, client, progress=lambda *both: shown.append(both))
    assert shown[-1] == (2, 2) and (1, 2) in shown


def test_a_suites_exception_is_saved_without_key_or_path(server, monkeypatch):
    def fail(*_):
        raise ValueError("sk-0123456789abcdef is not in /home/me/notes.txt")

    monkeypatch.setenv("OWN_KEY", "sk-0123456789abcdef")
    monkeypatch.setattr(mb.Latency, "run", fail)
    with mb.MetaXClient(server.url, api_key_env="OWN_KEY") as client:
        folder = mb.start(mb.make_plan(mb.Latency(), client))
        with pytest.raises(ValueError, match="notes"):
            mb.measure(folder, mb.Latency(), client)
    assert folder.stop_reasons()[0].message == "It ended with an error: ValueError: [redacted] is not in notes.txt."


def test_a_missing_evaluator_is_found_before_any_call(server, cli, monkeypatch):
    monkeypatch.setattr(mb.Latency, "evaluator", "absent")
    result = cli("run", "latency", "--target", server.url, "--out", "run")
    assert (result.code, "absent" in result.err, server.calls, Path("run").exists()) == (2, True, [], False)


@pytest.mark.parametrize("line", ["run latency {}", "run latency --key={}", "--key {}", "--runs {}", "run {}"])
def test_a_stray_key_is_not_echoed(cli, line):
    key = "A1B2C3D4E5F6G7H8I9J0KLMNOPQRSTUVWXYZ0123"
    result = cli(*line.format(key).split())
    assert (result.code, key in result.err + result.out) == (2, False)
