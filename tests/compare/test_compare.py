"""Comparing runs, through the library and the command."""

import json
import shutil

import msgspec
import numpy as np
import pytest
from common import ROOT
from mock_server import MockServer

import metax_bench as mb
from metax_bench.compare import compare, comparison_document, load_sides
from metax_bench.compare.contrasts import quantile_contrast
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.folder import Outcome
from metax_bench.evidence.record import Operation
from metax_bench.evidence.seal import seal
from metax_bench.report.markdown import to_markdown
from metax_bench.suites.capacity.suite import Capacity
from metax_bench.suites.quality.gsm8k import Gsm8k

SAME = "no detectable difference"


def jitter(n, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, 0.1, n))


@pytest.fixture
def made(tmp_path):
    """A function that writes a latency run whose calls took the given times. A time of None is a failure."""
    with MockServer() as server:
        server.routes.clear()

        def write(name, times, attribution="declared", tokens=50, **settings):
            suite = mb.Latency(runs=max(map(len, times.values())), **settings)
            with mb.MetaXClient(server.url) as client:
                folder = mb.start(mb.make_plan(suite, client, list(times)), tmp_path / name)
            records = (
                mb.Record(
                    id=f"{model}{index}",
                    timestamp=timestamp(1e9 + index),
                    model=model,
                    endpoint=server.url,
                    item=str(index),
                    attribution=attribution,
                    ok=ms is not None,
                    ttft_ms=ms and ms / 10,
                    total_ms=ms or 1,
                    completion_tokens=tokens,
                )
                for model, each in times.items()
                for index, ms in enumerate(None if ms is None else float(ms) for ms in each)
            )
            folder.calls_file.write_bytes("".join(record.to_json() + "\n" for record in records).encode())
            folder.observe("outcome", Outcome())
            return folder.path

        yield write


def verdicts(comparison):
    return {each.name: each.verdict for each in comparison.differences if each.verdict != "not tested"}


def codes(comparison):
    return {flag.code for flag in comparison.flags}


def test_the_same_thing_twice_shows_no_detectable_difference(made, cli):
    a, b = made("a", {"m": 100 * jitter(30, 1)}), made("b", {"m": 100 * jitter(40, 2)})
    result = cli("compare", a, b, "--output", "notes/comparison.md")
    assert result.code == 0 and result.out.startswith("Comparable")
    assert "No detectable difference. Measurements tested: 4." in result.out
    assert "| runs | sample | 30 | 40 |" in (a.parent / "notes/comparison.md").read_text("utf-8")
    printed = cli("compare", a, b, "--json")
    assert printed.json["comparable"] and str(a.parent) not in printed.out
    assert "未检出差异" in cli("compare", a, b, "--lang", "zh").out


def test_a_slower_run_is_found_with_the_medians_of_its_report(made):
    before, after = 100 * jitter(60, 1), 150 * jitter(60, 2)
    comparison = compare([made("a", {"m": before}), made("b", {"m": after})])
    total = next(each for each in comparison.differences if each.name == "latency.total_ms.p50")
    assert total.values == pytest.approx((np.median(before), np.median(after)))
    assert total.verdict == "higher" and total.ci[0] < 0.5 < total.ci[1] and total.n == (60, 60)
    assert verdicts(comparison)["latency.success_rate"] == SAME and "latency.total_ms.p95" in verdicts(comparison)


def test_every_test_in_a_comparison_widens_the_intervals_of_all(made):
    before, after = 100 * jitter(20, 1), 100 * jitter(20, 2)
    a, b = made("a", {"m": before}), made("b", {"m": after})
    for runs, tests in (([a, b], 4), ([a, b, b, a], 12)):
        found = compare(runs).differences
        assert len(found) == tests and found[3].ci == quantile_contrast(before, after).interval(among=tests)


def test_other_work_is_not_comparable_and_the_setting_is_named_first(made, cli):
    long = "请写一篇文章。" * 30
    a = made("a", {"m": jitter(10)}, max_tokens=8, prompt=long + "甲")
    b = made("b", {"m": jitter(10)}, max_tokens=9, prompt=long + "乙")
    result = cli("compare", a, b)
    first_line = result.out.splitlines()[0]
    assert result.code == 1 and first_line.startswith("Not comparable") and "max_tokens" in first_line
    assert "甲" in result.out and "乙" in result.out and "may be the cause" in result.out


def test_simulated_numbers_never_stand_beside_real_ones(made):
    comparison = compare([made("a", {"m": [123.0] * 9}), made("b", {"m": [456.0] * 9}, attribution="simulated")])
    assert not comparison.comparable and not comparison.differences
    assert [obstacle.code for obstacle in comparison.obstacles] == ["simulated"]


def test_models_meet_themselves_unless_others_are_named(made, cli):
    a = made("a", {"x": 100 * jitter(20), "y": 300 * jitter(20)})
    b = made("b", {"x": 100 * jitter(20, 1), "z": 100 * jitter(20)})
    by_name = compare([a, b])
    assert "Each model is set against itself" in cli("compare", a, a).out
    assert {each.models for each in by_name.differences} == {("x", "x")}
    assert "y (A), z (B)" in next(flag.message for flag in by_name.flags if flag.code == "left_out")
    assert verdicts(compare([a, b], models=["y", "z"]))["latency.total_ms.p50"] == "lower"
    assert verdicts(compare([a, a], models=["x", "y"]))["latency.total_ms.p50"] == "higher"
    three = compare([made("c", {"w": 100 * jitter(20)}), a, b])
    assert {(each.run, each.models[1]) for each in three.differences} == {
        ("B", "x"),
        ("B", "y"),
        ("C", "x"),
        ("C", "z"),
    }


def test_failures_and_unequal_lengths_are_not_passed_over(made):
    a = made("a", {"m": 100 * jitter(60)})
    comparison = compare([a, made("b", {"m": [20, None] * 30}, tokens=5)])
    assert verdicts(comparison)["latency.success_rate"] == "lower"
    assert {"failures", "unequal_lengths"} <= codes(comparison)
    dead = verdicts(compare([a, made("c", {"m": [None] * 60})]))
    assert (dead["latency.success_rate"], dead["latency.total_ms.p50"]) == ("lower", "too few samples")


def test_three_calls_name_no_winner_and_a_cut_run_says_so(made):
    a, b = made("a", {"m": [100, 101, 102]}), made("b", {"m": [900, 901, 902]})
    (b / "observations/outcome.json").unlink()
    comparison = compare([a, b])
    assert set(verdicts(comparison).values()) == {"too few samples"} and "partial" in codes(comparison)
    assert "too few samples to tell" in to_markdown(comparison_document(comparison))
    (b / "calls.jsonl").write_bytes(b"")
    assert not compare([a, b]).comparable


def test_a_models_name_stays_text(made, cli):
    name = "<script>|\x1b[31m{0}"
    a = made("a", {name: jitter(9)})
    assert "\x1b" not in cli("compare", a, a, "--output", "c.md").out
    assert "<script>" not in (a.parent / "c.md").read_text("utf-8")


def test_wrong_usage_names_the_cure(made, cli):
    a = made("a", {"m": jitter(9)})
    sealed = shutil.copytree(ROOT / "tests/evidence/format1/runs/latency-en", "sealed")
    for arguments, cure in [
        ([a], "2 to 26 runs"),
        ([a, "nowhere"], "no plan.json"),
        ([a, a, "--model", "other"], "Choose from: m"),
        ([a, a, *["--model", "m"] * 3], "once for each"),
        ([a, a, "--output", f"{sealed}/report.md"], "in a sealed run"),
    ]:
        result = cli("compare", *arguments)
        assert result.code == 2 and cure in result.err


def test_operations_are_paired_by_item(made):
    """The queries' times span four orders of magnitude, which hides a fifth from any test that does not pair them."""
    folders = [made(name, {"db": [1]}) for name in "ab"]
    for seed, (folder, factor) in enumerate(zip(folders, (1, 1.2), strict=True)):
        times = np.logspace(0, 4, 40) * factor * jitter(40, seed)
        lines = [
            Operation(id=str(i), timestamp=timestamp(1e9 + i), model="db", item=f"q{i}", ok=True, total_ms=float(ms))
            for i, ms in enumerate(times)
        ]
        (folder / "calls.jsonl").write_bytes(b"")
        (folder / "operations.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(lines[seed:]))
    total = compare(folders).differences[-1]
    assert (total.name, total.verdict, total.paired, total.n) == ("latency.total_ms.geomean", "higher", True, (39, 39))


def measured(suite, url, out):
    with mb.MetaXClient(url) as client:
        folder = mb.start(mb.make_plan(suite, client, ["sim-fast"]), out)
        mb.measure(folder, suite, client)
    return folder


def test_scores_are_paired_by_item_and_another_suite_is_refused(sim_url, made):
    run = mb.analyse(measured(Gsm8k(), sim_url, "a"))
    worse = shutil.copytree(run.folder.path, run.folder.path.with_name("b"))
    items = [json.loads(line) for line in run.folder.items_file.read_bytes().splitlines()]
    lost = [item | {"scores": item["scores"] | {"gsm8k.accuracy": 0}} for item in reversed(items)]
    (worse / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in lost))
    (worse / "seal.json").unlink()
    seal(mb.RunFolder(worse))
    comparison = compare([run.folder, worse])
    accuracy = comparison.differences[0]
    assert accuracy.values == (run.summary.find("gsm8k.accuracy", "sim-fast").value, 0)
    assert (accuracy.verdict, accuracy.paired, accuracy.n[0]) == ("lower", True, len(items))
    assert {verdicts(comparison)[name] for name in ("gsm8k.strict_accuracy", "gsm8k.total_ms.geomean")} == {SAME}
    assert "Comparison (simulated)" in to_markdown(comparison_document(comparison))
    other = compare([run.folder, made("c", {"sim-fast": jitter(9)}, attribution="simulated")])
    assert not other.comparable and not other.differences and [each.name for each in other.settings] == ["suite"]


def test_capacity_is_compared_level_by_level_with_the_figures_of_its_report(sim_url):
    folders = [
        measured(Capacity(concurrency=levels, runs=12, max_tokens=16), sim_url, name)
        for name, levels in (("a", (1, 2)), ("b", (2, 3)))
    ]
    comparison, reported = compare(folders), load_sides(folders)[0].summary
    tested = [each for each in comparison.differences if each.ci]
    assert {each.group for each in tested} == {"concurrency=2"} and "left_out" in codes(comparison)
    assert {"capacity.output_tokens_per_s", "capacity.scheduled_ttft_ms.p50"} <= {each.name for each in tested}
    for each in tested:
        assert each.values[0] == pytest.approx(reported.find(each.name, "sim-fast", each.group).value, rel=1e-4)
