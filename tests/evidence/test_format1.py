"""A sealed folder and a log of format version 1, which every later release must open. They are never made again."""

from common import ROOT

import metax_bench as mb
from metax_bench.evidence.summary import ANALYSIS_VERSION
from metax_bench.verify import verify

KEPT = ROOT / "tests/evidence/format1"
FOLDER = mb.RunFolder(KEPT / "runs/stamped")


def median_ttft(summary):
    return next(m["value"] for m in summary["measurements"] if m["name"] == "latency.ttft_ms.p50")


def test_the_folder_verifies():
    digest = (KEPT / "digest.txt").read_text()
    found = verify(FOLDER, expect=digest, timestamp_root=KEPT / "root.pem", log=KEPT / "stamped.jsonl")
    assert found.faults == [], "If the same evidence now gives another report, raise ANALYSIS_VERSION."
    assert (FOLDER.plan.schema, found.calls, found.operations, found.anchored) == (1, 5, 2, True)
    assert {result for name, result in found.checks.items() if name not in ("signer", "report")} == {"passed"}
    assert found.ok or (found.checks["report"] == "differs" and FOLDER.summary.analysis_version < ANALYSIS_VERSION)


def test_the_folder_and_the_log_can_be_reported_again(cli):
    published = FOLDER.summary.find("latency.ttft_ms.p50", "sim-fast").value
    assert median_ttft(cli("report", FOLDER.path, "--out", "again", "--json").json) == published
    assert median_ttft(cli("report", KEPT / "stamped.jsonl", "--json").json) == published
    assert verify("again").ok
