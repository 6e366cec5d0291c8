"""Long levels: their intervals, outages and drift, and going on after a break."""

import threading

import numpy as np
import pytest
from common import ROOT
from load_runs import Measured, after
from mock_server import Response

import metax_bench as mb
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.folder import RunFolder
from metax_bench.evidence.log import RunWriter
from metax_bench.evidence.plan import Endpoint, Plan, Provenance
from metax_bench.language import Language
from metax_bench.report.layout import layout_for
from metax_bench.run.progress import Pulse
from metax_bench.suites.capacity.attempts import LevelAttempt, read_attempts, save_attempts
from metax_bench.verify.accounting import plan_faults

EIGHT_O_CLOCK, GROUP = 1_800_000_000, "concurrency=1"


def one_user(began, ended, ttft_s=lambda at: 0.1, down=lambda at: False):
    """Calls of 10 tokens, which take 0.9 s after the first."""
    at, chance = began, np.random.default_rng(0)
    while at < ended:
        sent, wait = {"timestamp": timestamp(EIGHT_O_CLOCK + at)}, 1e3 * ttft_s(at) + chance.uniform(-5, 5)
        if down(at):
            yield sent | {"ok": False, "error_kind": "server", "total_ms": 1}
            at += 1
            continue
        times = {"ttft_ms": wait, "last_token_ms": wait + 900, "total_ms": wait + 900, "chunk_gaps_us": [100_000] * 9}
        yield sent | times | {"ok": True, "chunks": 10, "prompt_tokens": 256, "completion_tokens": 10}
        at += (wait + 900) / 1e3


class Soaked:
    def __init__(self, *sittings):
        suite = mb.Capacity(concurrency=1, duration=600, max_tokens=10, limits="success_rate=1")
        plan = Plan(
            run_id="run",
            created="",
            provenance=Provenance(suite="capacity", suite_version="1", evaluator="capacity"),
            target=Endpoint(kind="sim", url=None, attribution="simulated"),
            models=["m"],
            settings=suite.settings(),
            work=suite.resolve(["m"], None).blocks,
        )
        self.folder, attempts = RunFolder.create(plan), []
        writer = RunWriter(self.folder, None)
        for n, calls in enumerate(sittings, start=1):
            attempts.append(
                LevelAttempt(model="m", group=GROUP, attempt=n, finished=n == len(sittings), continues=n > 1)
            )
            for item, fields in enumerate(calls):
                writer.write(mb.Record(id="", model="m", endpoint="", item=str(item), group=GROUP, attempt=n, **fields))
        save_attempts(self.folder, attempts)
        evidence = mb.Evidence.load(self.folder)
        self.summary = mb.summarise(evidence, mb.evaluate(evidence))
        self.flags = {flag.code: flag.message for flag in self.summary.flags}

    def __call__(self, name):
        return self.summary.find(f"capacity.{name}", "m", GROUP).value


def test_a_steady_server_has_even_intervals_and_no_event():
    run = Soaked(one_user(0, 600))
    assert [run(f"interval_{n}.output_tokens_per_s") for n in range(1, 21)] == pytest.approx([10] * 20, rel=0.01)
    assert run("outage_s") == 0 and not {"outage", "soak_drift", "resumed"} & set(run.flags)
    table = layout_for(run.folder.plan, run.summary).details()[-1].parts[0]
    assert len(table.rows) == 20 and table.rows[1][:2] == ["2027-01-15 08:00:30", "30"]


def test_outages_and_drift_are_named_with_their_times():
    def ttft_s(at):
        return 20.1 if 200.5 < at < 201.5 else 0.3 if at > 419.5 else 0.1

    run = Soaked(one_user(0.25, 600, ttft_s, down=lambda at: 100 < at < 130))
    assert "08:01:40 to 2027-01-15 08:02:09 UTC" in run.flags["outage"] and "30 calls failed" in run.flags["outage"]
    assert "08:03:21 to 2027-01-15 08:03:41 UTC" in run.flags["outage"] and "every call waited" in run.flags["outage"]
    assert run("outage_s") == pytest.approx(49.1, abs=0.1)
    assert "from 2027-01-15 08:07:00 UTC to the end" in run.flags["soak_drift"]


def test_scattered_failures_are_no_outage():
    assert Soaked(one_user(0.5, 600, down=lambda at: int(at) % 7 == 0))("outage_s") == 0


def test_nothing_is_counted_across_a_break():
    lost = {"timestamp": timestamp(EIGHT_O_CLOCK + 401), "ok": False, "error_kind": "lost", "settled": False}
    run = Soaked([*one_user(0, 400), lost], one_user(7200, 7400))
    assert (run("output_tokens_per_s"), run("window_s")) == pytest.approx((10, 600), rel=0.01)
    assert (run("success_rate"), run("outage_s")) == pytest.approx((1 - 1 / 601, 0), abs=1e-5)
    assert "08:06:41 to 2027-01-15 10:00:00 UTC; calls that it cut off: 1" in run.flags["resumed"]
    assert not {"retaken", "call_cap", "level_cut"} & set(run.flags)


@pytest.mark.parametrize("load", [{"concurrency": 2}, {"rate": 40}])
def test_a_long_level_goes_on_where_it_was_cut(server, monkeypatch, load):
    monkeypatch.setattr("metax_bench.suites.capacity.attempts.SOAK_S", 1)
    cancel, settings = threading.Event(), load | {"duration": 1.5, "runs": 40}
    server.reply = lambda _: (len(server.calls) > 25 and cancel.set(), after(0.01))[1]
    cut = Measured(server.url, cancel=cancel, **settings)
    assert "keeps what was measured" in cut.flags["level_cut"]
    run = Measured(server.url, cut.folder, **settings)
    timed = run.calls[run.calls.phase == "measure"]
    assert timed.item.is_unique and 38 <= len(timed) <= 40 and set(timed.attempt) == {1, 2}
    assert [attempt.continues for attempt in read_attempts(run.folder)] == [False, True]
    assert run.summary.status == "completed" and "resumed" in run.flags and not plan_faults(run.folder, complete=True)


def test_an_outage_does_not_use_up_the_cap_on_calls(server, monkeypatch):
    monkeypatch.setattr("metax_bench.suites.capacity.attempts.SOAK_S", 0.1)
    monkeypatch.setattr("metax_bench.suites.capacity.traffic.level.PAUSE_AFTER_FAILURE_S", 0.3)
    server.reply = lambda _: Response(status=503)
    run = Measured(server.url, concurrency=1, duration=0.25, runs=50, prompts=ROOT / "README.md")
    assert 1 <= len(run.calls) <= 2


def test_the_progress_line_shows_the_latest_ttft_and_the_failures(tmp_path):
    log = tmp_path / "calls.jsonl"

    def add(count, **fields):
        with log.open("a") as file:
            file.write(count * (mb.Record(id="", timestamp="", model="m", endpoint="", **fields).to_json() + "\n"))

    add(3, ok=False)
    pulse = Pulse(log)
    assert pulse.text(Language.EN) == ""
    add(500, ok=True, ttft_ms=100.0, total_ms=900.0, http_status=200)
    add(40, ok=True, ttft_ms=250.0, total_ms=900.0, http_status=200)
    assert pulse.text(Language.EN) == "TTFT 250 ms, 0 failed"
    add(2, ok=False)
    assert pulse.text(Language.EN) == "2 failed"
