"""A sweep in which a server dies under load, or cannot be taken down."""

import sys
from pathlib import Path

import pytest
from common import ROOT

import metax_bench as mb
from metax_bench.analysis.load_points import LoadPoint
from metax_bench.study.overload import with_misses
from metax_bench.verify import verify

SERVER = f"['{sys.executable}', -S, '{ROOT / 'tests/support/seated_server.py'}', '{{port}}', '{{seats}}', tight]"


def study_file(launch, runs):
    Path("study.yaml").write_text(f"targets: {{s: {{launch: {{{launch}}}}}}}\nruns: [{runs}]")
    return "study.yaml"


def tight(seats, runs):
    return study_file(f"command: {SERVER}, env: {{SEATED_S: 0.04}}, sweep: {{seats: {seats}}}", runs)


def values(name):
    """Of the first run."""
    found = reversed(mb.RunFolder("out").summary.measurements)
    return {each.target: each.value for each in found if each.name == f"study.{name}"}


def test_the_level_that_kills_a_server_is_a_miss_and_its_other_runs_get_a_new_start(cli):
    capacity = "{suite: capacity, concurrency: [1, 2, 3, 4], runs: 6, limit: [ttft_ms.p50=60000]}"
    by_rate = "{suite: capacity, rate: [9], runs: 1, limit: [success_rate=1]}"
    ended = cli("study", tight([1, 2], f"{capacity}, {by_rate}"), "--out", "out")
    assert (ended.code, verify("out").verdict) == (0, "verified")
    assert (values("max_load"), values("missed_load")) == (
        {"s-seats1": 1, "s-seats2": 2},
        {"s-seats1": 2, "s-seats2": 3},
    )
    assert values("runs_finished") == {"s-seats1": 2, "s-seats2": 2} and not any(values("failed").values())
    result, rest = Path("out/report.md").read_text("utf-8").split("## How far to trust it")
    assert "| best; died at a load of 3 |" in result and "so keep it to the levels that it met" in result
    assert "They hold 2 users or 9 calls a second" in result
    assert "even a gap beyond the noise may come from the machine" in result
    assert "MACA out of memory" in rest and "--resume" not in rest


def test_a_level_that_a_search_tried_on_a_dead_server_is_no_miss():
    four, six, eight = (LoadPoint("m", "s", "users", n, n == 4, 9, 9, 9, None, "≤") for n in (4, 6, 8))
    kept = with_misses([four, six, eight], [eight, six])
    assert [(point.load, point.met, point.tokens_per_s) for point in kept] == [(4, True, 9), (8, False, None)]


def test_a_server_that_dies_before_its_last_shape_does_not_qualify(cli):
    capacity = "{suite: capacity, shapes: [9/1, 9/2], concurrency: [1, 2], runs: 2, limit: [success_rate=1]}"
    assert cli("study", tight([1], capacity), "--out", "out").code == 1
    assert (values("failed"), values("qualifies")) == ({"s": 1}, {"s": 0})
    assert "give each shape its own entry" in Path("out/report.md").read_text("utf-8")


@pytest.mark.posix
def test_nothing_is_brought_up_beside_what_down_has_left(server, cli, monkeypatch):
    monkeypatch.setenv("METAX_LEDGER_DIR", "ledger")
    launch = f"up: 'echo {{n}} >> ups; echo {server.url}', down: 'test -e mended', price_per_hour: 0, max_hours: 1"
    study = "study", study_file(f"{launch}, sweep: {{n: [1, 2]}}", "{suite: latency, runs: 1}"), "--yes"
    assert cli(*study, "--out", "out").code == 1
    assert "finish the run in it with --resume" in cli(*study, "--out", "out").err
    assert "Remove it first: metax-bench down metax-bench-" in cli(*study, "--resume", "out").err
    assert Path("ups").read_text() == "1\n"
    Path("mended").touch()
    assert cli("down").code == 0
    finished = cli(*study, "--resume", "out")
    assert (finished.code, Path("ups").read_text(), verify("out").verdict) == (0, "1\n2\n", "verified")
    assert "failed for s-n1, which may have cost more" in finished.out and "Target 2 of 2: s-n2" in finished.err
