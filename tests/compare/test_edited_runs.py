"""A sealed folder that was edited is not used as if it were sound."""

import shutil

import pytest
from common import ROOT

import metax_bench as mb
from metax_bench.viewer import history
from metax_bench.viewer.runs import RunIndex

KEPT = ROOT / "tests/evidence/format1/runs/latency-en"


@pytest.mark.parametrize("name", ["summary.json", "calls.jsonl", "seal.json", "observations/added.json"])
def test_compare_the_history_and_gates_see_an_edit(name, cli, tmp_path):
    edited = shutil.copytree(KEPT, tmp_path / "edited")
    index = RunIndex([edited])

    def point():
        return history.charts(history.measured(index.runs())["latency"]["latency.ttft_ms.p50"][""])[0].points[0]

    assert point().joined and cli("compare", KEPT, edited).code == 0
    with (edited / name).open("ab") as file:
        file.write(b"\n")
    result = cli("compare", KEPT, edited, "--json")
    assert (result.code, result.json["differences"]) == (1, [])
    assert f"Run B was edited after it was sealed ({name})" in result.json["obstacles"][0]["message"]
    assert point().edited and not point().joined
    with pytest.raises(AssertionError, match="edited after it was sealed"):
        mb.assert_thresholds(edited)
