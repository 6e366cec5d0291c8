"""Lengths crossed with load."""

import threading

import numpy as np
import pytest
from hypothesis import given, strategies as st
from load_runs import Measured
from mock_server import said

import metax_bench as mb
from metax_bench.analysis.thresholds import gates
from metax_bench.compare.pairing import Side
from metax_bench.compare.verdicts import differences
from metax_bench.evidence.plan import Limit
from metax_bench.report.layout import layout_for
from metax_bench.suites.capacity.chunks import Gaps
from metax_bench.suites.capacity.shapes import group_name, limits_of, place_of
from metax_bench.verify.accounting import plan_faults


@pytest.mark.parametrize("shapes", ["64/8,128/4", ["64/8", " 128 / 4", "64/8"], [(64, 8), [128, 4]], "[64/8, 128/4]"])
def test_shapes_are_written_in_any_usual_way(shapes):
    assert mb.Capacity(shapes=shapes).shapes == ("64/8", "128/4")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"shapes": "128"}, "like 1024/256"),
        ({"shapes": "128/0"}, "like 1024/256"),
        ({"max_tokens": 128}, "Leave out --input-tokens and --max-tokens"),
        ({"input_tokens": 256}, "Leave out --input-tokens and --max-tokens"),
        ({"prompts": "a.txt"}, "their own lengths"),
        ({"trace": "a.csv"}, "their own lengths"),
        ({"limits": "9/9:ttft_ms.p95=1"}, "does not name"),
        ({"shapes": (), "limits": "9/9:ttft_ms.p95=1"}, "does not name"),
        ({"limits": ["64/8:ttft_ms.p95=1", "64/8:ttft_ms.p95=2"]}, "twice"),
        ({"limits": "64/8:ttft_ms.p95=1", "search": True}, "128/4 has none"),
    ],
)
def test_what_conflicts_with_shapes_is_refused(settings, complaint):
    with pytest.raises(mb.SettingsError, match=complaint):
        mb.Capacity(**{"shapes": "64/8,128/4"} | settings)


def test_a_shapes_limit_takes_the_place_of_the_general_one():
    limits = {"128/4:ttft_ms.p95": 9, "ttft_ms.p95": 1, "tpot_ms.p95": 2}
    settings = mb.Capacity(shapes="64/8,128/4", limits=limits).settings()
    assert [[limit.most_ms for limit in limits_of(settings, shape)] for shape in ("64/8", "128/4")] == [[1, 2], [9, 2]]


def test_groups_read_back():
    assert group_name("concurrency", 4, "128/128") == "shape=128/128,concurrency=4"
    assert place_of("shape=128/128,rate=0.5") == ("128/128", "rate", 0.5)
    assert place_of("concurrency=4") == (None, "concurrency", 4)
    assert place_of("shape=1/2") == ("1/2", None, None)
    assert place_of(None) == (None, None, None)


@given(st.lists(st.lists(st.integers(0, 50), min_size=1), min_size=1), st.floats(0, 1))
def test_pooled_gaps_are_exact(blocks, q):
    gaps, every = Gaps(), np.concatenate(blocks) / 1e3
    for block in blocks:
        gaps.add(np.array(block))
    assert (len(gaps), gaps.mean_ms(), gaps.quantile_ms(q)) == pytest.approx(
        (len(every), every.mean(), np.quantile(every, q))
    )


def test_each_shape_is_sent_judged_gated_and_compared_by_itself(server):
    limits = ["total_ms.p50=60000", "400/4:total_ms.p50=0"]
    run = Measured(server.url, shapes="64/8,400/4", concurrency=[1, 2], runs=6, limits=limits)
    timed = run.calls[run.calls.phase == "measure"]
    asked = timed.groupby("group")[["asked_input_tokens", "asked_output_tokens"]].mean()
    assert asked.loc["shape=400/4,concurrency=2"].tolist() == [400, 4]
    assert [seen.json["max_tokens"] for seen in server.calls[-24:]] == [8] * 12 + [4] * 12
    assert (run("max_load", "shape=64/8"), run("max_load", "shape=400/4")) == (2, None)
    assert (
        run("good_calls_per_s", "shape=400/4,concurrency=1") == 0 < run("good_calls_per_s", "shape=64/8,concurrency=1")
    )
    plan, group = run.folder.plan, "shape=64/8,concurrency=1"
    assert run("total_tokens_per_s", group) == pytest.approx(
        run("input_tokens_per_s", group) + run("output_tokens_per_s", group)
    )
    assert run("ttft_ms.mean", group) == pytest.approx(timed.ttft_ms[timed.group == group].mean())
    assert run("chunk_gap_ms.max", group) == run("max_gap_ms.max", group)
    held = gates({"capacity.max_load": Limit(min=2)}, run.summary.measurements, plan)
    assert [(gate.group, gate.passed) for gate in held] == [("shape=64/8", True), ("shape=400/4", False)]
    assert [row[::2] for row in layout_for(plan, run.summary).result()[1].rows] == [["64/8", "≥ 2"], ["400/4", "none"]]
    side = Side("A", mb.Evidence.load(run.folder), run.summary, [], plan.models)
    assert {each.group for each in differences([side, side])} == {*timed.group, "shape=64/8"}


def test_a_search_of_two_shapes_is_resumed(server):
    limits, cancel = ["total_ms.p50=60000", "400/4:total_ms.p50=0"], threading.Event()
    settings = {"shapes": "64/8,400/4", "concurrency": [1, 4], "runs": 4, "limits": limits, "search": True}
    server.reply = lambda _: (len(server.calls) > 13 and cancel.set(), said())[1]
    cut = Measured(server.url, cancel=cancel, **settings)
    run = Measured(server.url, cut.folder, **settings)
    assert (cut.summary.status, run.summary.status, run("max_load", "shape=64/8")) == ("partial", "completed", 4)
    assert [group for group in run.calls.group.dropna().unique() if "400/4" in group] == ["shape=400/4,concurrency=1"]
    assert not plan_faults(run.folder, complete=True)
