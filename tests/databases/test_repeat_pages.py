"""A run of repeats in the viewer."""

from pathlib import Path

from common import ROOT
from replaying import replay, write_workloads
from viewer_fixtures import viewing

import metax_bench as mb


def test_a_repeat_shows_its_figures_and_its_files(cli, monkeypatch):
    results = (ROOT / "tests/suites/ycsb/recorded/f.txt").read_text()
    write_workloads("harness")
    replay(monkeypatch, mb.Ycsb, lambda _: {"results.txt": results})
    assert cli("run", "ycsb", "--threads", 2, "--workload", "f", "--runs", 1, "--out", "run").code == 0
    with viewing(Path("run")) as viewer:
        page = viewer.page("operations", run="run")
        assert page.select_one("td[data-label=Made]").text == "8,780"
        assert [cell.text for cell in page.aside.select("tr")[-1].select("td")][::3] == ["Read-modify-write", "13.3"]
        address = page.aside.find("a", string="results.txt")["href"]
        assert viewer.page(address).pre.text.strip() == results.strip()
        viewer.page(address.replace("results.txt", "../../../plan.json"), expect=404)
        next(Path("run").rglob("results.txt")).write_text("changed")
        assert "is not the file that its operation names" in viewer.page(address, expect=422).text
