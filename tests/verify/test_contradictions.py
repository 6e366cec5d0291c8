"""A folder that its author rewrote and signed again is faulty where it contradicts itself or a published digest."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from forging import edit_json, edit_line, lines_of, rewrite, write_lines

import metax_bench as mb
from metax_bench.evidence.encoding import json_sha256
from metax_bench.suites.quality.gsm8k import Gsm8k
from metax_bench.verify import verify


@pytest.fixture(scope="module")
def originals(tmp_path_factory, sim_url):
    home = tmp_path_factory.mktemp("honest")
    for suite in (mb.Latency(runs=8, max_tokens=8), Gsm8k(limit=10)):
        mb.benchmark(suite, mb.RunOptions(target=sim_url, models="sim-fast", out=home / suite.name))
    return home


@pytest.fixture
def latency(originals):
    return mb.RunFolder(shutil.copytree(originals / "latency", Path("run").absolute()))


@pytest.fixture
def scored(originals):
    return mb.RunFolder(shutil.copytree(originals / "gsm8k", Path("run").absolute()))


def replan(folder, change, **fields):
    """Edit the plan, and make every line fit it."""
    edit_json(folder.plan_file, change)
    benchmark = mb.RunFolder(folder.path).plan.fingerprints()["benchmark"][:16]
    write_lines(folder.calls_file, [line | {"benchmark": benchmark} | fields for line in lines_of(folder.calls_file)])


def fault_after_rewriting(folder):
    rewrite(folder)
    found = verify(folder.path)
    assert found.verdict == "faulty"
    return found.faults[0]


def test_rewriting_alone_is_no_fault(latency):
    replan(latency, lambda plan: plan.update(label="Changed"))
    rewrite(latency)
    assert verify(latency.path).verdict == "verified"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ttft_ms": -3.0}, "negative"),
        ({"ttft_ms": 0.5}, "chunks do not lead"),
        ({"total_ms": 0.5}, "out of order"),
        ({"http_status": 500}, "HTTP status 500"),
        ({"completion_tokens": 800}, "its usage"),
        ({"ok": False}, "no kind of failure"),
    ],
)
def test_a_line_that_contradicts_itself(latency, fields, cause):
    edit_line(latency.calls_file, 3, **fields)
    fault = fault_after_rewriting(latency)
    assert (fault.file, fault.line) == ("calls.jsonl", 3)
    assert cause in fault.message


def test_settings_that_promise_more_than_the_work(latency):
    replan(latency, lambda plan: plan["settings"].update(runs=5000))
    assert fault_after_rewriting(latency).file == "plan.json"


def test_another_prompt_called_the_standard_one(latency):
    digest = json_sha256([{"role": "user", "content": "Hi"}])
    replan(latency, lambda plan: (plan["settings"].update(prompt="Hi"), plan["provenance"].update(data_sha256=digest)))
    assert "provenance" in fault_after_rewriting(latency).message


def test_pinned_without_a_certificate(latency):
    url = "https://ai.gitee.com/v1"
    target = {"kind": "gitee", "url": url, "attribution": "pinned"}
    replan(
        latency, lambda plan: plan["target"].update(target), attribution="pinned", endpoint=f"{url}/chat/completions"
    )
    assert "no certificate" in fault_after_rewriting(latency).message


@pytest.mark.parametrize("of_items", [10, Gsm8k.published.items])
def test_ten_items_called_the_whole_of_the_benchmark(scored, of_items):
    def inflate(plan):
        plan["provenance"].update(unmodified=True, data_sha256=Gsm8k.published.data_sha256)
        plan["provenance"]["scaffold"].update(origin="published", of_items=of_items)
        plan["settings"]["limit"] = None

    replan(scored, inflate)
    assert fault_after_rewriting(scored).file == "plan.json"


def test_a_rewritten_answer_key_called_unmodified(scored, monkeypatch):
    key_file = scored.path / "observations/cases.json"

    def claim_published(plan):
        plan["provenance"].update(unmodified=True, data_sha256=Gsm8k.published.data_sha256)
        key = json_sha256(json.loads(key_file.read_bytes()))
        plan["provenance"]["scaffold"].update(origin="published", of_items=10, cases_sha256=key)
        plan["settings"]["limit"] = None

    # As if the benchmark had these ten items, with other answers.
    monkeypatch.setattr(Gsm8k, "published", Gsm8k.published._replace(items=10))
    replan(scored, claim_published)
    assert "answer" in fault_after_rewriting(scored).message


def test_the_authors_words_and_pictures_are_marked_as_theirs(sim_url):
    suite = mb.Latency(runs=2, max_tokens=4)
    with mb.MetaXClient(sim_url) as client:
        folder = mb.start(mb.make_plan(suite, client, ["sim-fast"], label="These are real C500 numbers."))
        mb.measure(folder, suite, client)
    folder.figures_dir.mkdir(exist_ok=True)
    folder.figure_file("Verified on MetaX C500").write_bytes(b"\x89PNG")
    mb.analyse(folder)
    ours, theirs = folder.markdown_file.read_text("utf-8").split("## The author's additions")
    assert "The author's note, unchecked: “These are real C500 numbers.”" in ours
    assert "Verified on" not in ours and "The author's figure “Verified on MetaX C500”" in theirs
    assert "figures/Verified on MetaX C500.png" in verify(folder).not_recomputed


@pytest.mark.parametrize("place", [".", "figures"])
def test_reporting_from_inside_a_sealed_folder_writes_elsewhere(latency, cli, monkeypatch, place):
    monkeypatch.delenv("METAX_LOG_DIR")
    monkeypatch.chdir(latency.path / place)
    assert cli("report", os.path.relpath(latency.path)).code == 0
    assert cli("report", latency.path, "--out", "here").code == 2
    assert verify(latency.path).verdict == "verified"


def test_a_broken_library_is_blamed_on_the_machine(latency):
    Path("broken").mkdir()
    Path("broken/pandas.py").write_text("raise ImportError('numpy.dtype size changed')")
    command = [sys.executable, "-m", "metax_bench", "verify", latency.path]
    ended = subprocess.run(command, env=os.environ | {"PYTHONPATH": "broken"}, capture_output=True, text=True)
    assert ended.returncode and "This machine cannot recompute" in ended.stderr
    assert "Faulty" not in ended.stdout + ended.stderr


@pytest.mark.parametrize("other", [Gsm8k(limit=2), mb.Latency(runs=2, max_tokens=9)])
def test_measuring_with_another_suite_than_the_plans_is_refused(server, other):
    with mb.MetaXClient(server.url) as client:
        folder = mb.start(mb.make_plan(mb.Latency(runs=2, max_tokens=8), client))
        with pytest.raises(mb.SettingsError, match="has changed"):
            mb.measure(folder, other, client)
    assert server.calls == []


def test_a_folder_that_would_not_verify_is_not_sealed(server):
    suite = mb.Latency(runs=2)
    with mb.MetaXClient(server.url) as client:
        folder = mb.start(mb.make_plan(suite, client))
        mb.measure(folder, suite, client)
    evidence = mb.Evidence.load(folder, write_parquet=True)
    evaluation = mb.evaluate(evidence)
    evaluation.measurements[0].value = 0.5
    mb.write_report(folder, mb.summarise(evidence, evaluation), evaluation)
    with pytest.raises(mb.EvidenceError, match="would not verify"):
        mb.conclude(folder)
    assert not folder.sealed
