"""Several models in one run, and some subjects of many."""

from pathlib import Path

import pytest
from mock_server import said
from scoring import asked, flags, lines, write_lines

from metax_bench.errors import SettingsError
from metax_bench.suites.quality.cmmlu import Cmmlu


def test_a_run_says_which_models_differ(cli, server):
    misses = {"a": range(2), "b": range(1, 3), "c": range(20)}
    server.offer(*misses)
    server.reply = lambda seen: said("no" if int(asked(seen)) in misses[seen.json["model"]] else "yes")
    data = write_lines("q.jsonl", [{"question": str(n), "answer": "yes"} for n in range(40)])
    models = ["--model", "a", "--model", "b", "--model", "c"]
    summary = cli("run", "custom", "--target", server.url, "--data", data, *models, "--out", "run", "--json").json
    gaps = {m["model"] + m["group"]: m for m in summary["measurements"] if m["name"] == "custom.gap"}
    assert {pair: (gap["value"], gap["ci"][1] < 0) for pair, gap in gaps.items()} == {
        "ab": (0, False),
        "ac": (0.45, False),
        "bc": (0.45, False),
        "ba": (0, False),
        "ca": (-0.45, True),
        "cb": (-0.45, True),
    }
    assert "a scores higher than c. b scores higher than c." in Path("run/report.md").read_text("utf-8")
    assert cli("verify", "run").code == 0


def test_only_the_named_subjects_are_asked(cli, sim_url):
    subjects = ["--subject", "Stand-in sums,stand_in_products"]
    summary = cli("run", "mmlu", "--target", sim_url, "--model", "sim-fast", *subjects, "--out", "run", "--json").json
    assert {item["group"] for item in lines("run/items.jsonl")} == {"stand_in_sums", "stand_in_products"}
    assert flags(summary) & {"subjects", "sample"} == {"subjects"}
    assert cli("verify", "run").code == 0


def test_subjects_have_chinese_names_and_an_unknown_one_is_refused():
    suite = Cmmlu(subject=["病毒学，农学", "agronomy"])
    assert suite.subject == ("agronomy", "virology")
    with pytest.raises(SettingsError, match="Choose from: stand_in_differences"):
        suite.eligible(suite.load(stand_in=True).items)
