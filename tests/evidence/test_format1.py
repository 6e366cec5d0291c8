"""Runs of every suite and their daily log, as release 0.1.0 wrote them. They are never made again."""

import kept_runs
import pytest
from common import ROOT
from duckdb_extensions import extension

import metax_bench as mb
from metax_bench import plugins
from metax_bench.verify import verify

KEPT = ROOT / "tests/evidence/format1"
STAMPED = mb.RunFolder(KEPT / "runs/stamped")
# The flags that do the same work today.
FLAGS = {
    "latency": "--model sim-fast --model sim-reasoning --runs 6 --warmup 1 --max-tokens 56",
    "capacity": "--concurrency 1,2,4 --runs 12 --max-tokens 8 --limit ttft_ms.p95=2000",
    "gsm8k": "--limit 6",
    "mmlu": "--limit 6",
    "cmmlu": "--limit 6",
    "humaneval": "--limit 3 --samples 2",
    "custom": "",
    "clis": "--provider api --limit 5 --runs 1",
    "tpch": "--query 1,3,6,12,14 --runs 2",
    "tpcds": "--query 3,7,42,52,55 --runs 2",
}
SUITES = [suite for suite in FLAGS if suite in plugins.installed("suites")]
SEALED = [f"{suite}-{language}" for suite in SUITES for language in ("en", "zh")] + ["partial"]


@pytest.mark.parametrize("name", SEALED)
def test_a_kept_run_is_verified(name):
    kept_runs.check_verified(KEPT / "runs" / name, KEPT / "logs", schema=1)


def test_a_kept_run_is_verified_with_its_digest_and_time_stamps():
    digest = (KEPT / "digest.txt").read_text()
    found = verify(STAMPED, expect=digest, timestamp_root=KEPT / "root.pem", log=KEPT / "stamped.jsonl")
    assert (found.verdict, found.calls, found.operations, found.anchored) == ("verified", 5, 2, True)


@pytest.mark.parametrize("name", SEALED)
def test_a_kept_run_is_reported_again_with_the_same_numbers(name, cli, request):
    if name.endswith("zh"):  # so each suite's figures are rendered once, and a missing glyph fails
        request.getfixturevalue("real_figures")
    kept_runs.check_reported_again(cli, KEPT / "runs" / name, *(["--seal-partial"] if name == "partial" else []))


@pytest.mark.parametrize("suite", [pytest.param(s, marks=pytest.mark.linux) if s == "humaneval" else s for s in SUITES])
def test_a_kept_run_is_compared_with_a_new_one(suite, cli):
    files = ["--extension", extension(suite)] if suite.startswith("tpc") else []
    made = cli("run", suite, "--target", "sim", *FLAGS[suite].split(), *files, "--out", "new")
    assert made.code == 0, made.err
    compared = cli("compare", KEPT / "runs" / ("clis-zh" if suite == "clis" else f"{suite}-en"), "new", "--json").json
    assert compared["comparable"], compared
    assert compared["differences"]


def test_every_kept_run_is_viewed_in_both_languages():
    kept_runs.check_viewed_in_both_languages(KEPT / "runs", [*SEALED, "unfinished"])


def test_the_unfinished_run_is_resumed(cli):
    kept_runs.check_resumed(cli, KEPT / "runs/unfinished", calls=12)


def test_the_logs_are_read_whole_and_reported(cli):
    kept_runs.check_log_is_read_whole(cli, KEPT / "logs")
    measurements = cli("report", KEPT / "stamped.jsonl", "--json").json["measurements"]
    median = next(m["value"] for m in measurements if m["name"] == "latency.ttft_ms.p50")
    assert median == STAMPED.summary.find("latency.ttft_ms.p50", "sim-fast").value
