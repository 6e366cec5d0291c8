"""A study from its file to its seal, on servers of known capacity."""

import contextlib
import csv
import shutil
import threading
import time
from pathlib import Path

import openpyxl
import pytest
from common import ROOT
from forging import edit, edit_json, edit_line, rechain, sign_again
from mock_server import MockServer, Response, said

import metax_bench as mb
from metax_bench.study import StudyOptions, read_study, run_study
from metax_bench.verify import verify

FILE = """\
title: "=Cheap <b>or</b> dear"
targets:
  cheap: {{endpoint: "{a}", hardware: {{card: C1, cards: 4, price_per_hour: 16, currency: CNY}}}}
  dear:
    endpoint: {b}
    hardware: {{card: C2, cards: 2, price_per_hour: 90, currency: CNY}}
baseline: dear
need: {{users: 10}}
runs:
{runs}
"""
LOAD = "  - {suite: capacity, concurrency: [2, 3, 4, 5], runs: 10, limit: [success_rate=1]}"
SHORT = "  - {suite: latency, runs: 3}\n  - {suite: latency, runs: 3, system: S}"


@contextlib.contextmanager
def seating(count):
    """A server that refuses a call while it holds so many."""
    seats = threading.Semaphore(count)

    def reply(_):
        if not seats.acquire(blocking=False):
            return Response(503)
        time.sleep(0.15)
        seats.release()
        return said("Paris")

    with MockServer() as server:
        server.reply = reply
        yield server


def write_study(a, b, runs, path="study.yaml"):
    text = FILE.format(a=a.url, b=b.url, runs=runs)
    Path(path).write_text(text if "capacity" in runs else text.replace("need", "# need"))
    return path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    (home / "quiz.csv").write_text("question,answer\n" + "".join(f"Q{n},Paris\n" for n in range(8)))
    with seating(3) as a, seating(4) as b:
        runs = (
            f"{LOAD}\n  - {{suite: custom, data: quiz.csv, concurrency: 2, assert: {{custom.accuracy: {{min: 0.9}}}}}}"
        )
        return run_study(read_study(write_study(a, b, runs, home / "study.yaml")), StudyOptions(out=home / "out"))


@pytest.fixture
def folder(original):
    return mb.RunFolder(shutil.copytree(original.folder.path, "study"))


@pytest.fixture
def pair():
    with MockServer() as a, MockServer() as b:
        yield a, b


def values(summary, name):
    return {each.target: each.value for each in summary.measurements if each.name == f"study.{name}"}


def test_the_number_of_cards_is_right_and_the_page_opens_with_the_choice(folder):
    summary, page = folder.summary, folder.markdown_file.read_text("utf-8")
    assert values(summary, "max_load") == {"cheap": 3, "dear": 4}
    assert values(summary, "cards_needed") == {"cheap": 16, "dear": 6}
    assert values(summary, "recommended") == {"cheap": 1, "dear": 0}
    assert page.split("## Result\n\n")[1].startswith("Choose cheap.")
    assert "64 CNY an hour, against 270 CNY for dear" in page and "replicas add up" in page
    assert "The limits, with times in milliseconds: success_rate ≥ 1." in page
    assert "higher" not in page and "<b>" not in folder.html_file.read_text("utf-8")
    assert {*folder.figure_names()} == {"frontier", "matrix", "accuracy"} and verify(folder).verdict == "verified"


def test_the_runs_flags_are_quoted_as_data_and_worded_by_their_own_suite(folder):
    quoted = next(flag for flag in folder.summary.flags if flag.code == "of_run" and flag.params["run"] == "capacity")
    first = quoted.params["flags"][0]
    own = next(flag for flag in folder.runs()["capacity"].summary.flags if flag.code == first["code"])
    assert first == {"evaluator": "capacity", "code": own.code, "params": own.params}
    assert quoted.message.startswith(f"capacity: {own.message}")


def test_it_is_reported_again_in_chinese(folder, cli):
    assert "建议选择 cheap" in cli("report", "study", "--lang", "zh", "--out", "zh").out
    assert verify("zh").verdict == "verified"
    assert openpyxl.load_workbook("zh/results.xlsx").sheetnames == ["结果", "1 capacity", "2 custom"]


@pytest.mark.parametrize("signed_again", [False, True])
def test_verify_reaches_down_to_the_calls(folder, signed_again):
    edit_line(folder.runs_dir / "custom/calls.jsonl", 2, total_ms=9999.0)
    if signed_again:
        sign_again(folder)
    assert verify(folder.path).faults[0].file == "runs/custom/calls.jsonl"


def test_no_run_can_be_swapped(folder):
    run = folder.runs()["custom"]
    folder.signature_file.unlink()
    sign_again(run)
    sign_again(folder)
    assert "not the run that the study planned" in verify(folder.path).faults[0].message


def test_the_hardware_must_be_that_of_the_runs(folder):
    edit_json(folder.plan_file, lambda plan: plan["targets"]["dear"]["hardware"].update(price_per_hour=1))
    rechain(folder)
    sign_again(folder)
    assert verify(folder.path).faults[0].file == "plan.json"


def test_the_spreadsheets_hold_the_summary_and_an_edit_is_caught(folder):
    header, *rows = openpyxl.load_workbook(folder.path / "results.xlsx").active.values
    assert ("cheap", "mock", "study.cards_needed", 16, "cards") in [(*row[:2], *row[3:5], row[8]) for row in rows]
    assert next(csv.reader((folder.path / "results.csv").read_text("utf-8-sig").splitlines())) == list(header)
    edit(folder.path / "results.csv", "study.cards_needed,16", "study.cards_needed,12")
    book = openpyxl.load_workbook(folder.path / "results.xlsx")
    book.worksheets[1]["E5"] = 123
    book.save(folder.path / "results.xlsx")
    sign_again(folder)
    assert [fault.file for fault in verify(folder.path).faults] == ["results.csv", "results.xlsx"]


def test_a_name_that_looks_like_a_formula_stays_text(server, cli):
    server.offer("=1+1")
    cli("--target", server.url, "--runs", 1, "--out", "run")
    cell = openpyxl.load_workbook("run/results.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert ",'=1+1," in Path("run/results.csv").read_text("utf-8") and verify("run").ok


def test_one_budget_covers_all_runs_and_resuming_repeats_no_call(pair, cli):
    Path("prices.yaml").write_text("127.0.0.1: {mock: {per_call: 1, currency: CNY, source: a test, date: 2027-01-01}}")
    study = "study", write_study(*pair, SHORT), "--prices", "prices.yaml"
    assert "at most 12 calls. Its cost is at most 12 CNY." in cli(*study, "--dry-run").out
    assert not Path("reports").exists()
    stopped = cli(*study, "--budget", 8, "--out", "out")
    assert (stopped.code, sum(len(server.calls) for server in pair)) == (1, 8)
    assert "1 of its 2 runs unfinished. The run latency-2 stopped" in stopped.err and "do not decide" in stopped.out
    edit(Path("study.yaml"), "system: S", "system: T")
    assert "has changed" in cli(*study, "--resume", "out").err
    edit(Path("study.yaml"), "system: T", "system: S")
    assert cli(*study, "--resume", "out", "--budget", 99).code == 0
    assert sum(len(server.calls) for server in pair) == 12 and verify("out").verdict == "verified"


@pytest.mark.parametrize(
    ("old", "new", "line", "cure"),
    [
        ("baseline: dear", "baseline: deer", 7, "cheap, dear"),
        ("baseline:", "basline:", 7, "Did you mean baseline?"),
        ("users: 10", "users: many", 8, "need: {users: 500}"),
        ("cards: 2", "cards: two", 6, "cards"),
        ("    hardware:", "    hardwear:", 6, "hardware"),
        ("suite: capacity", "suite: capasity", 10, "capacity"),
        ("runs: 10,", "\n      runs: ten,", 11, "whole number"),
        ("limit:", "limt:", 10, "Did you mean limit?"),
        ("success_rate=1]", "fast]", 10, "ttft_ms.p95=2000"),
        ("runs: 10,", "targets: [cheep],", 10, "cheap"),
        ("runs: 10,", "model: absent,", 10, "Choose with"),
        ("endpoint: http://127.0.0.1:", "endpoint: http://127.0.0.1:1/", 4, "running"),
        (LOAD, "  - {suite: latency}", 8, "applies load"),
    ],
)
def test_a_mistake_names_its_line_and_its_cure_before_any_call(pair, cli, old, new, line, cure):
    edit(Path(write_study(*pair, LOAD)), old, new)
    ended = cli("study", "study.yaml", "--out", "out")
    assert (ended.code, pair[0].calls, pair[1].calls, Path("out").exists()) == (2, [], [], False)
    assert f"study.yaml, line {line}: " in ended.err and cure in ended.err


def test_runs_that_exist_become_a_study(pair, cli):
    pair[0].reply, pair[1].reply = [0.1, *said()], said()
    for name, server in zip(("slow", "quick"), pair, strict=True):
        cli("--target", server.url, "--runs", 20, "--out", name)  # enough that one stalled call widens no interval
    made = cli("report", "slow", "quick", "--title", "Entry", "--out", "entry")
    assert made.code == 0 and "Choose quick." in made.out and "quick is faster" in made.out
    assert verify("entry").verdict == "verified"
    edit(Path("slow/summary.json"), '"n": 20', '"n": 21')
    assert "does not verify" in cli("report", "slow", "quick").err
    assert "Name it once" in cli("report", "quick", "quick").err


def test_runs_of_the_first_release_become_a_study(cli):
    kept = [ROOT / "tests/evidence/format1/runs" / name for name in ("capacity-en", "gsm8k-en", "tpch-en")]
    made = cli("report", *kept, "--users", 9, "--out", "entry", "--json")
    assert [m["value"] for m in made.json["measurements"] if m["name"] == "study.replicas"] == [3]
    assert verify("entry").verdict == "verified"


def test_a_target_that_is_another_model_is_not_recommended(cli, sim_url):
    Path("study.yaml").write_text(
        f"targets:\n  new: {{endpoint: '{sim_url}', model: sim-large}}\n  ref: {{endpoint: '{sim_url}', model: sim-fast}}\n"
        "baseline: ref\nruns: [{suite: fidelity, tolerance: 0.0001}]"
    )
    summary = cli("study", "study.yaml", "--out", "out", "--json").json
    (claim,) = (finding for finding in summary["findings"] if finding["code"] == "same_model")
    assert (claim["target"], claim["verdict"]) == ("new", "contradicted")
    assert values(mb.RunFolder("out").summary, "recommended") == {"ref": 1, "new": 0}
    assert claim["message"][:30] in Path("out/report.md").read_text("utf-8") and verify("out").ok
