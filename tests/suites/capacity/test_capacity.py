"""The capacity suite against real sockets: what the server sees, and what the report says of it."""

import itertools
import subprocess
import sys
import threading
import time

import pytest
from common import ROOT
from load_runs import Measured, after
from mock_server import DONE, Response, delta, said, usage

import metax_bench as mb
from metax_bench.client.wire.engine import engine


def prompts_seen(server):
    return [seen.json["messages"][0]["content"] for seen in server.calls]


def test_the_server_sees_150_calls_at_once(server):
    together = threading.Barrier(150)
    server.reply = lambda _: (together.wait(30), said())[1]
    run = Measured(server.url, concurrency=150, runs=150)
    assert (server.peak, len(server.calls), run("success_rate", "concurrency=150")) == (150, 150, 1)


def test_limits_are_judged_from_the_schedule(server):
    server.reply = after(0.5)
    run = Measured(server.url, rate=10, arrivals="constant", runs=8, concurrency=1, limits="total_ms.p50=1000")
    assert server.peak == 1
    assert run("total_ms.mean", "rate=10") >= 500
    assert run("scheduled_total_ms.mean", "rate=10") >= run("total_ms.mean", "rate=10") + 1400
    assert run("limits_met", "rate=10") == 0
    assert run("achieved_load", "rate=10") <= 2.4
    assert "load_not_reached" in run.flags and "client_limit" not in run.flags


def test_an_open_loop_does_not_wait_for_replies(server):
    together = threading.Barrier(20)
    server.reply = lambda _: (together.wait(30), said())[1]
    run = Measured(server.url, rate=40, duration=0.5, arrivals="constant")
    due = run.calls.timestamp.astype("int64") / 1e3 - run.calls.wait_ms
    assert run.calls.ok.sum() == 20
    assert due.sort_values().diff().median() == pytest.approx(25, abs=0.5)


def test_a_stalled_client_owns_up(server):
    arrived = itertools.count()

    def reply(_):
        if next(arrived) == 5:
            engine().loop.call_soon_threadsafe(time.sleep, 0.2)
        return after(0.1)

    server.reply = reply
    run = Measured(server.url, rate=50, runs=30, arrivals="constant")
    assert run("lag_ms.max", "rate=50") > 150 and run("queue_ms.max", "rate=50") > 150
    assert {"client_lag", "client_limit"} <= set(run.flags)


def test_a_rate_beyond_the_client_is_reported_as_it_was(server):
    run = Measured(server.url, rate=50_000, runs=100)
    assert run("achieved_load", "rate=50000") < 25_000
    assert "client_limit" in run.flags


def test_no_prompt_is_seen_twice_in_ramps_levels_or_runs(server):
    server.reply = after(0.02)
    for _ in range(2):
        Measured(server.url, concurrency=(1, 2), runs=4, ramp=0.1)
    prompts = prompts_seen(server)
    assert len({prompt[:12] for prompt in prompts}) == len(prompts) > 16
    first = mb.Capacity()._workloads[None].script("measure", 0)[0][0]["content"]
    assert [prompt[13:] for prompt in prompts].count(first) == 4


@pytest.mark.parametrize(
    ("settings", "cached"),
    [({}, 0), ({"shared_prefix": 0.5}, 0.45), ({"cache": "warm", "seed": 7}, 0.97), ({"turns": 2}, 0.33)],
)
def test_only_a_wanted_prefix_is_cached(sim_url, tmp_path, settings, cached):
    target = tmp_path / "target.yaml"
    target.write_text(f"target: {{endpoint: {sim_url}, model: sim-fast}}")
    run = Measured(target, concurrency=(2, 1), runs=10, input_tokens=640, max_tokens=2, **settings)
    assert run("cached_share", "concurrency=1") == pytest.approx(cached, abs=0.04)
    assert "cache_hits" not in run.flags and "input_length" not in run.flags


def test_timeouts_show_beside_the_times_and_miss_a_p95(server, monkeypatch):
    monkeypatch.setenv("METAX_TIMEOUT_S", "2")
    arrived = itertools.count()
    server.reply = lambda _: after(4 if next(arrived) < 10 else 0.1)
    run = Measured(server.url, concurrency=20, runs=100, limits="total_ms.p95=5000")
    assert (run("success_rate", "concurrency=20"), run("limits_met", "concurrency=20")) == (0.9, 0)
    assert run("total_ms.p50", "concurrency=20") == pytest.approx(run.calls[run.calls.ok].total_ms.median())
    assert "10%" in run.flags["failures"]


def test_a_server_that_always_refuses_gets_no_retry_and_a_report(server, cli, tmp_path):
    server.reply = Response(429, {"error": "slow down"}, {"Retry-After": 0})
    done = cli("run", "capacity", "--target", server.url, "--runs", 5, "--limit", "ttft_ms.p95=9", "--out", "run")
    assert (done.code, len(server.calls)) == (1, 10)
    assert "missed the limits" in (tmp_path / "run/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("load", [{"concurrency": (2, 4), "ramp": 60}, {"rate": (2, 4)}])
def test_a_refused_key_ends_a_long_run_at_once(server, load):
    server.reply = Response(401)
    run = Measured(server.url, duration=600, **load)
    assert len(server.calls) <= 2 and "401" in run.flags["partial"]


def test_a_ramp_adds_users_one_by_one_and_a_duration_ends_the_level(server):
    server.reply = after(0.1)
    run = Measured(server.url, concurrency=4, ramp=1, duration=1, max_tokens=10)
    due = run.calls.timestamp.astype("int64") / 1e6 - run.calls.wait_ms / 1e3
    since, ramping = due - due.min(), run.calls.phase == "ramp"
    assert (since < 0.09).sum() == 1 and server.peak == 4
    assert since[ramping].max() < 1 < since[~ramping].min() + 0.01 and since.max() < 2
    assert run.summary.find("capacity.success_rate", "mock", "concurrency=4").n == (~ramping).sum()
    assert run.summary.status == "completed" and "call_cap" not in run.flags


def test_a_duration_stops_at_its_frozen_cap_and_says_so(server):
    run = Measured(server.url, concurrency=2, duration=60, runs=10)
    assert len(server.calls) == run.folder.plan.max_calls == 10
    assert "--runs" in run.flags["call_cap"]


def test_each_turn_carries_the_replies_so_far_and_keeps_its_user(server):
    server.reply = lambda seen: said(f"reply {len(seen.json['messages'])}")
    run = Measured(server.url, concurrency=1, runs=2, turns=3)
    sent = [seen.json["messages"] for seen in server.calls]
    assert [len(messages) for messages in sent] == [1, 3, 5, 1, 3, 5]
    assert sent[2][:3] == sent[1] and [sent[2][1]["content"], sent[2][3]["content"]] == ["reply 1", "reply 3"]
    assert list(run.calls.item) == list("012345")


def test_a_trace_is_replayed_on_its_own_times(server, tmp_path):
    (tmp_path / "t.csv").write_text("timestamp,input_tokens,output_tokens\n100,50,3\n100.2,500,4\n101,50,5\n900,9,9\n")
    run = Measured(server.url, trace=tmp_path / "t.csv", speed=2, duration=5)
    due = (run.calls.timestamp.astype("int64") / 1e3 - run.calls.wait_ms).sort_values()
    assert list(due - due.min()) == pytest.approx([0, 100, 500], abs=20)
    asked = {seen.json["max_tokens"]: len(seen.json["messages"][0]["content"]) for seen in server.calls}
    assert asked == pytest.approx({3: 50, 4: 500, 5: 50}, abs=12)


def test_the_search_finds_a_servers_known_capacity_and_the_run_verifies(server, cli):
    seats = threading.Semaphore(11)

    def reply(_):
        if not seats.acquire(blocking=False):
            return Response(503)
        time.sleep(0.25)
        seats.release()
        return [delta(content="a"), delta("stop"), usage(256, 1), DONE]

    server.reply = reply
    limits = ["--limit", "ttft_ms.p95=5000", "--limit", "success_rate=1"]
    flags = ["--search", "--concurrency", "4,64", "--duration", 0.45, "--lang", "zh", "--out", "run", "--json"]
    done = cli("run", "capacity", "--target", server.url, *limits, *flags)
    found = {(m["name"], m["group"]): m["value"] for m in done.json["measurements"]}
    assert (done.code, found["capacity.max_load", None]) == (0, 11)
    tried = {group for name, group in found if name == "capacity.limits_met"}
    assert tried == {f"concurrency={load}" for load in (4, 8, 16, 12, 10, 11)}
    assert cli("verify", "run").code == 0


def test_a_level_cut_short_has_no_throughput_and_is_measured_again_whole(server, cli):
    cancel = threading.Event()

    def reply(_):
        if len(server.calls) == 9:
            cancel.set()
        return after(5 if cancel.is_set() else 0.1)

    server.reply = reply
    cut = Measured(server.url, cancel=cancel, concurrency=(1, 2), runs=6, limits="ttft_ms.p50=4000")
    assert (cut.summary.status, cut("max_load")) == ("partial", 1)
    assert cut("calls_per_s", "concurrency=2") is None and "level_cut" in cut.flags

    server.reply, before = after(0.1), len(server.calls)
    done = cli("run", "capacity", "--resume", cut.folder.path, "--json")
    found = {m["name"]: m for m in done.json["measurements"] if m["group"] == "concurrency=2"}
    assert (done.code, len(server.calls) - before, found["capacity.success_rate"]["n"]) == (0, 6, 6)
    assert 0 < found["capacity.calls_per_s"]["value"] <= 30  # 20, and so short a window may hold one reply more
    assert "retaken" in {flag["code"] for flag in done.json["flags"]}
    assert cli("verify", cut.folder.path).code == 0


@pytest.mark.posix  # Windows has no such limit
@pytest.mark.parametrize(("hard", "code", "said"), [(1024, 0, "1,200 calls"), (256, 2, "ulimit")])
def test_the_open_file_limit_is_raised_or_explained_before_any_call(server, hard, code, said):
    script = f"ulimit -Sn 128; ulimit -Hn {hard}; exec $0 -m metax_bench run capacity $1 --concurrency 300 --dry-run"
    done = subprocess.run(
        ["sh", "-c", script, sys.executable, f"--target={server.url}"], capture_output=True, text=True
    )
    assert (done.returncode, server.calls) == (code, []) and said in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--search", "--limit"),
        ("--search --limit ttft_ms.p95=1 --rate 5", "--rate 1,64"),
        ("--limit ttft=2s", "ttft_ms.p95=2000"),
        ("--limit ttft_ms.p95=1 --limit ttft_ms.p95=2", "twice"),
        ("--concurrency 0,4", "at least 1"),
        ("--concurrency 1,x", "--concurrency"),
        ("--rate nan", "--rate"),
        ("--concurrency 8 --runs 4", "too few"),
        ("--rate 5 --concurrency 1,2", "one value"),
        ("--shared-prefix 50", "between 0 and 1"),
        ("--speed 2", "--trace"),
        ("--prompts missing.txt", "Cannot read"),
    ],
)
def test_wrong_settings_stop_before_any_call(server, cli, flags, said):
    done = cli("run", "capacity", "--target", server.url, *flags.split())
    assert (done.code, server.calls) == (2, []) and said in done.err


@pytest.mark.parametrize(
    ("flags", "size"),
    [
        ("", "is 568 calls"),
        ("--rate 2,50", "is 560 calls"),
        ("--concurrency 1 --limit ttft_ms.p99=2000", "is 300 calls"),
        ("--concurrency 2 --duration 10 --max-tokens 500", "is at most 22 calls"),
    ],
)
def test_the_plan_says_its_size_beforehand(server, cli, flags, size):
    assert size in cli("run", "capacity", "--target", server.url, "--dry-run", *flags.split()).out


def test_the_example_files_can_be_sent(server):
    for setting, name in (("prompts", "prompts.txt"), ("prompts", "conversations.jsonl"), ("trace", "trace.csv")):
        assert Measured(server.url, runs=2, **{setting: ROOT / "data" / name}).calls.ok.tolist() == [True, True]
