"""A study that starts its servers, one at a time, on servers of known capacity."""

import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from common import ROOT
from forging import edit, edit_json, rechain, sign_again
from mock_server import said

import metax_bench as mb
from metax_bench.study import StudyOptions, read_study, run_study
from metax_bench.verify import verify

SERVER = f"['{sys.executable}', -S, '{ROOT / 'tests/support/seated_server.py'}', '{{port}}'"
FILE = f"""\
targets:
  own:
    hardware: {{cards: "{{seats}}", price_per_card_hour: 2, currency: CNY}}
    launch:
      command: {SERVER}, '{{seats}}', '{{kind}}']
      env: {{SEATED_S: 0.04}}
      sweep: {{seats: [2], kind: [broken, fragile, sound]}}
  big:
    hardware: {{cards: "{{seats}}", price_per_card_hour: 9, currency: CNY}}
    launch:
      command: {SERVER}, '{{seats}}', sound]
      env: {{SEATED_S: 0.04}}
      sweep: {{seats: [3]}}
need: {{users: 6}}
runs:
  - {{suite: capacity, concurrency: [2, 3, 4], runs: 8, limit: [success_rate=1]}}
  - {{suite: latency, runs: 2, targets: [own]}}
"""


def target_file(*kinds, more=""):
    launch = f"{{command: {SERVER}, '9', '{{kind}}'], sweep: {{kind: [{', '.join(kinds)}]}}{more}}}"
    Path("tuned.yaml").write_text(f"target:\n  launch: {launch}\n")
    return "tuned.yaml"


def study_file(runs, *kinds, more=""):
    Path("study.yaml").write_text(f"targets: {{s: {target_file(*kinds, more=more)}}}\nruns: {runs}\n")
    return "study.yaml"


def starts(home=Path()):
    file = home / "starts.txt"
    return [line.partition(" ")[2] for line in file.read_text().splitlines()] if file.exists() else []


def values(summary, name):
    return {each.target: each.value for each in summary.measurements if each.name == f"study.{name}"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("sweep")
    (home / "study.yaml").write_text(FILE)
    run_study(read_study(home / "study.yaml"), StudyOptions(out=home / "out"))
    return home


@pytest.fixture
def folder(home):
    shutil.copytree(home, ".", dirs_exist_ok=True)
    return mb.RunFolder("out")


def test_each_server_is_started_once_and_alone_and_the_page_names_the_best_flags(folder):
    assert starts() == ["2 broken alone", "2 fragile alone", "2 sound alone", "3 sound alone"]
    summary, page = folder.summary, folder.markdown_file.read_text("utf-8")
    assert values(summary, "best_flags") == {"own-broken": 0, "own-fragile": 0, "own-sound": 1, "big": 1}
    assert values(summary, "cost_per_hour") == {"own-sound": 12, "big": 54}
    assert summary.find("study.ready_s", "mock", target="own-sound").value > 0
    assert "Choose own-sound." in page and "The best flags of own under the limits are seats=2, kind=sound." in page
    assert "| own-broken | 2 | broken | did not start: error: no such 参数 |" in page
    assert (
        r"| own-fragile | 2 | fragile | died while measured: The server ended with exit code 9. / =MACA out of \<b\>memory"
        in page
    )
    assert "<b>" not in folder.html_file.read_text("utf-8") and "sweep" in folder.figure_names()
    assert folder.runs()["capacity-own-fragile.failed"].summary.status == "partial"
    assert verify(folder).verdict == "verified"


def test_a_chinese_page_says_in_chinese_why_a_server_failed(folder, cli):
    assert cli("report", "out", "--lang", "zh", "--out", "zh").code == 0
    page = Path("zh/report.md").read_text("utf-8")
    assert "服务器已退出，退出码为 9。 / " in page and "服务器始终未能就绪。" in page and "The server" not in page


def test_two_studies_are_compared_by_their_runs(folder, cli):
    refused = cli("compare", "out", "out")
    assert refused.code == 1 and "run by run" in refused.out and "capacity-big" in refused.out


def test_the_workbook_has_the_flags_as_columns_and_an_edit_is_caught(folder):
    book = openpyxl.load_workbook(folder.path / "results.xlsx")
    header, best, _, died = (sheet := book["Sweep own"]).values
    assert (header[:4], best[:4]) == (("Combination", "seats", "kind", "Result"), ("own-sound", "2", "sound", "best"))
    assert (died[-1], sheet.cell(4, len(header)).data_type) == ("=MACA out of <b>memory</b>", "s")
    sheet["C2"] = "other"
    book.save(folder.path / "results.xlsx")
    sign_again(folder)
    assert [fault.file for fault in verify(folder.path).faults] == ["results.xlsx"]


def test_a_failure_cannot_be_left_out_nor_a_command_changed(folder):
    lines = folder.operations_file.read_bytes().splitlines(keepends=True)
    folder.operations_file.write_bytes(b"".join(line for line in lines if b"not_started" not in line))
    edit_json(folder.plan_file, lambda plan: plan["targets"]["big"]["launch"].update(command="other"))
    rechain(folder)
    sign_again(folder)
    faults = " ".join(fault.message for fault in verify(folder.path).faults)
    assert "neither the run capacity-own-broken nor a failure" in faults and "not that of runs/capacity-big" in faults


def test_resuming_starts_only_what_failed_and_leaves_the_sealed_folder_alone(cli):
    cli("study", study_file("[{suite: latency, runs: 4}]", "broken", "sound", "fragile"), "--out", "out")
    folder = mb.RunFolder("out")
    seal, before = folder.seal_file.read_bytes(), starts()
    assert "s-sound" not in cli("study", "study.yaml", "--resume", "out", "--dry-run").out
    edit(Path("study.yaml"), "runs: 4", "runs: 3")
    assert "runs of latency has changed from 4 to 3" in cli("study", "study.yaml", "--resume", "out").err
    edit(Path("study.yaml"), "runs: 3", "runs: 4")
    assert starts() == before
    Path("mended").touch()
    again = cli("study", "study.yaml", "--resume", "out", "--lang", "zh")
    assert (again.code, starts()[3:], folder.seal_file.read_bytes()) == (0, ["9 broken alone", "9 fragile alone"], seal)
    assert "3 个完成了测量" in again.out and "s-fragile 曾发生 1 次故障" in again.out
    assert not any(values(mb.RunFolder("out-2").summary, "failed").values()) and verify("out-2").verdict == "verified"
    for repeated in ("out-2", "out"):
        assert "finished and sealed" in cli("study", "study.yaml", "--resume", repeated).err


def test_a_dry_run_starts_nothing_and_a_file_in_a_runs_folder_is_never_launched(folder, cli):
    before = starts()
    assert "4 starts of a server, one at a time" in cli("study", "study.yaml", "--dry-run").out
    shutil.copy("study.yaml", "out")
    assert "lies in a run's folder" in cli("study", "out/study.yaml").err
    Path("out/study.yaml").write_text(f"targets: {{s: ../{target_file('sound')}}}\nruns: [{{suite: latency}}]")
    assert "lies in a run's folder" in cli("study", "out/study.yaml").err
    assert starts() == before


def test_a_combination_that_is_another_model_is_barred(cli):
    fidelity = "[{suite: fidelity, limit: 30, long_tokens: 0, top_logprobs: 0}]"
    summary = cli("study", study_file(fidelity, "broken", "sound", "other"), "--json").json
    (claim,) = (finding for finding in summary["findings"] if finding["code"] == "same_model")
    about = claim["params"]["model"], claim["params"]["reference"], claim["verdict"]
    assert about == ("mock @ s-other", "mock @ s-sound", "contradicted")
    assert values(mb.RunFolder(summary["folder"]).summary, "qualifies") == {"s-broken": 0, "s-sound": 1, "s-other": 0}


def test_a_judge_stays_up_beside_each_combination(server, cli):
    server.offer("wise")
    server.reply = said("Verdict: correct")
    Path("quiz.csv").write_text("question,answer\nQ,Paris\n")
    study_file("[{suite: custom, data: quiz.csv, judge: wise}]", "sound", "other")
    assert "up one at a time" in cli("study", "study.yaml").err
    edit(Path("study.yaml"), "targets: {", f"targets: {{j: '{server.url}', ")
    assert cli("study", "study.yaml", "--out", "out").code == 0 and len(server.calls) == 2
    assert list(values(mb.RunFolder("out").summary, "recommended")) == ["s-sound", "s-other"]


def test_run_makes_a_study_of_a_sweep_and_fails_if_every_server_does(cli):
    run = "run", "latency", "--target", target_file("broken", "fragile"), "--runs", 4
    ended = cli(*run, "--out", "out")
    assert (ended.code, verify("out").verdict) == (1, "verified") and "Every server failed" in ended.err
    assert "tuned-broken" in ended.out and "no such 参数" in ended.out
    assert cli(*run, "--resume", "out", "--dry-run").code == 0
    target_file("broken", "fragile", "sound")
    refusal = cli(*run, "--resume", "out").err
    assert "the run latency-tuned-sound has changed" in refusal and "fragile" not in refusal


def test_up_commands_and_a_file_that_only_a_setting_names_need_one_yes(cli, monkeypatch):
    monkeypatch.setenv("METAX_TARGET", target_file("sound", "other"))
    assert "METAX_TARGET names a file" in cli("run", "latency").err
    launch = "up: 'echo {n} > up', down: 'echo', price_per_hour: 3, currency: CNY, max_hours: 2, sweep: {n: [1, 2]}"
    Path("study.yaml").write_text(
        f"targets: {{s: {{launch: {{{launch}}}}}}}\nruns: [{{suite: latency}}, {{suite: latency}}]"
    )
    assert "Its cost is at most 12 CNY." in cli("study", "study.yaml", "--dry-run").out
    refused = cli("study", "study.yaml", "--budget", 99)
    assert refused.code == 2 and "s-n2: This runs" in refused.err and "--yes" in refused.err
    assert not (starts() or Path("up").exists() or Path("reports").exists())


@pytest.mark.posix
def test_the_hours_of_all_combinations_count_against_one_budget(server, cli):
    launch = f"up: 'sleep 0.{{n}}; echo {server.url}', down: 'true', price_per_hour: 3600, currency: CNY"
    runs = "runs: [{suite: latency, runs: 1}]"
    Path("study.yaml").write_text(
        f"targets: {{s: {{launch: {{{launch}, max_hours: 1, sweep: {{n: [1, 2]}}}}}}}}\n{runs}"
    )
    stopped = cli("study", "study.yaml", "--yes", "--budget", 0.05, "--out", "out")
    assert (stopped.code, server.calls, mb.RunFolder("out").stop_reasons()[0].code) == (1, [], "budget")
    assert cli("study", "study.yaml", "--yes", "--budget", 999, "--resume", "out").code == 0
    rents = values(mb.RunFolder("out").summary, "rent")
    assert rents["s-n1"] > 0.1 and rents["s-n2"] > 0.2 and verify("out").verdict == "verified"
