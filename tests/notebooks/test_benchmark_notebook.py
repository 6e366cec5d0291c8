"""benchmark.ipynb under papermill, as the README runs it."""

import os
import shutil
import subprocess

import pytest
from common import ROOT
from notebook_runs import papermill, printed

from metax_bench import as_list
from metax_bench.notebook.parameters import auto_target

NOTEBOOK, EXECUTED = "notebooks/benchmark.ipynb", "reports/benchmark.ipynb"
QUICK = ["-p", "runs", "2", "-p", "max_tokens", "8"]


def test_without_a_token_it_runs_on_the_simulator_and_leaves_git_clean(project, monkeypatch, cli):
    monkeypatch.delenv("METAX_LOG_DIR")
    foreign = project / "logs/kernels/python3"  # the name python3 belongs to some other environment
    foreign.mkdir(parents=True)
    (foreign / "kernel.json").write_text('{"argv": ["false"], "display_name": "other", "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(project / "logs"))
    shutil.copy(ROOT / ".gitignore", project)
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "-A"], check=True)

    result = papermill(NOTEBOOK, EXECUTED, *QUICK, "-p", "models", '["sim-fast","sim-reasoning"]', "--cwd", "data")
    assert result.returncode == 0, result.stderr
    executed = (project / EXECUTED).read_text("utf-8")
    assert printed(executed).startswith("Target: sim (simulated)") and "Report: reports/latency-" in printed(executed)
    assert str(project) not in printed(executed)
    (log,) = project.glob("logs/*.jsonl")
    assert len(log.read_bytes().splitlines()) == 4
    assert subprocess.check_output(["git", "ls-files", "--modified", "--others", "--exclude-standard"]) == b""

    (run,) = project.glob("reports/latency-*")
    assert cli("report", run, "--out", "again").code == 0
    for name in ("summary.json", "report.md"):
        assert (run / name).read_bytes() == (project / "again" / name).read_bytes(), name
    assert cli("verify", run).code == 0


def test_the_short_form_prints_valid_json(project):
    result = papermill(NOTEBOOK, *QUICK)
    assert "Seal to publish" in printed(result.stdout)


@pytest.mark.posix  # no pseudo-terminal
def test_on_a_terminal_papermill_refuses_the_short_form(project):
    ours, theirs = os.openpty()
    result = papermill(NOTEBOOK, stdin=theirs, stdout=theirs)
    os.close(ours), os.close(theirs)
    assert result.returncode == 2 and "OUTPUT_PATH" in result.stderr


def test_a_misspelt_parameter_stops_it_before_any_request(project, server):
    result = papermill(NOTEBOOK, EXECUTED, "-p", "target", server.url, "-p", "model", "mock")
    assert (result.returncode, server.requests) == (1, [])
    assert "no parameter 'model'. The nearest is 'models'" in result.stderr


@pytest.mark.parametrize("given", [["a", "3.10"], "a,3.10", "[a, 3.10]", '["a","3.10"]', " a , 3.10 ,"])
def test_a_list_parameter_may_arrive_as_text(given):
    assert as_list(given) == ["a", "3.10"]


def test_the_automatic_target(monkeypatch):
    assert auto_target() == "sim"
    monkeypatch.setenv("GITEE_AI_TOKEN", "made-up")
    assert auto_target() == "gitee"
    monkeypatch.setenv("METAX_TARGET", "mine.yaml")
    assert (auto_target(), auto_target("sim")) == ("mine.yaml", "sim")


def test_tests_do_not_see_a_developers_token(project):
    (project / ".env").write_text("GITEE_AI_TOKEN=real\nMETAX_TARGET=gitee\n")
    assert auto_target() == "sim"
