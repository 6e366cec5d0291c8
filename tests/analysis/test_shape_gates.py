"""A gate for one shape."""

from pathlib import Path

import pytest

import metax_bench as mb

RUN = "run", "capacity", "--shapes", "8/4,16/4", "--concurrency", "1,2", "--runs", 2, "--limit", "success_rate=1"


def test_a_shapes_own_gate_takes_the_place_of_the_general_one(server, cli):
    Path("gates.yaml").write_text("capacity.max_load: {min: 2}\n16/4:capacity.max_load: {min: 3}\n")
    ended = cli(*RUN, "--target", server.url, "--assert", "gates.yaml", "--out", "run")
    gates = [(gate.group, gate.limit.min, gate.passed) for gate in mb.RunFolder("run").summary.gates]
    assert (ended.code, gates) == (1, [("shape=8/4", 2, True), ("shape=16/4", 3, False)])
    with pytest.raises(AssertionError, match=r"shape=8/4,concurrency=2 is .* above"):
        mb.assert_thresholds("run", {"8/4:capacity.calls_per_s": {"max": 0}})


def test_a_gate_for_a_shape_that_is_not_run_is_refused_before_any_call(server, cli):
    Path("gates.yaml").write_text("32/4:capacity.max_load: {min: 3}\n")
    ended = cli(*RUN, "--target", server.url, "--assert", "gates.yaml")
    assert (ended.code, server.calls) == (2, []) and "Its shapes: 8/4, 16/4" in ended.err
