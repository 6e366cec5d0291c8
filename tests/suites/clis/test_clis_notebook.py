"""clis.ipynb under papermill, with stand-ins for the CLIs."""

from notebook_runs import papermill, printed
from race import Fakes


def test_the_notebook_measures_and_agrees_with_the_evaluator(project, tmp_path_factory, monkeypatch, cli):
    fakes = Fakes(tmp_path_factory.mktemp("bin"), monkeypatch)
    result = papermill("notebooks/clis.ipynb", "-p", "limit", "2", "-p", "runs", "1", "-p", "out", "run")
    assert result.returncode == 0, result.stderr
    assert printed(result.stdout).startswith("Target: sim (simulated)")
    assert len(fakes.seen) == 4  # two cases each for Codex and Copilot, which were found on the PATH
    verified = cli("verify", "run")
    assert verified.code == 0, verified.out
