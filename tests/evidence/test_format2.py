"""Runs of every suite, a study, a recording and their daily log, as release 0.2.0 wrote them.

They are never made again. Their figures were saved at a low resolution, to keep the folders small.
"""

import kept_runs
import pytest
from common import ROOT

import metax_bench as mb
from metax_bench.verify import verify

KEPT = ROOT / "tests/evidence/format2"
SEALED = [
    "latency-en",
    "launched-zh",
    "batched-en",
    "capacity-zh",
    "gsm8k-en",
    "mmlu-zh",
    "cmmlu-en",
    "humaneval-zh",
    "custom-en",
    "needle-zh",
    "fidelity-en",
    "clis-zh",
    "tpch-en",
    "tpcds-zh",
    "swebench-en",
    "ycsb-zh",
    "tpcc-en",
    "recording-zh",
    "study-en",
]


@pytest.mark.parametrize("name", SEALED)
def test_a_kept_run_is_verified(name):
    kept_runs.check_verified(KEPT / "runs" / name, KEPT / "logs", schema=2)


@pytest.mark.parametrize("name", SEALED)
def test_a_kept_run_is_reported_again_with_the_same_numbers(name, cli):
    kept_runs.check_reported_again(cli, KEPT / "runs" / name)


def test_every_kept_run_is_viewed_in_both_languages():
    kept_runs.check_viewed_in_both_languages(KEPT / "runs", [*SEALED, "unfinished"])


def test_the_unfinished_run_is_resumed(cli):
    assert verify(KEPT / "runs/unfinished").verdict == "unsealed"
    kept_runs.check_resumed(cli, KEPT / "runs/unfinished", calls=12)


def test_the_log_is_read_whole_and_reported(cli):
    kept_runs.check_log_is_read_whole(cli, KEPT / "logs")
    assert mb.read_log(KEPT / "runs/batched-en/calls.jsonl").to_pandas().batched.sum() > 100
