"""The study notebook measures, survives its cells being run again, and publishes what verifies."""

from pathlib import Path

import nbclient
import nbformat
import pytest
from mock_server import MockServer

import metax_bench as mb
from metax_bench.verify import verify

FILE = """
targets:
  a: {{endpoint: "{}", hardware: {{cards: 2, price_per_hour: 1, currency: CNY}}}}
  b: {{endpoint: "{}", hardware: {{cards: 4, price_per_hour: 9, currency: CNY}}}}
need: {{users: 5}}
runs: [{{suite: capacity, shapes: [8/4], concurrency: [1, 2], runs: 4, limit: [success_rate=1]}}]
"""


def test_cells_run_again_for_free_and_each_edition_verifies(project, server):
    notebook = nbformat.read(project / "notebooks/study.ipynb", 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    again = [code[3], code[6], code[-1]]  # measure, a figure, publish
    notebook.cells = code + [nbformat.v4.new_code_cell(cell.source) for cell in again]
    with MockServer() as other:
        (project / "data/study.yaml").write_text(FILE.format(server.url, other.url))
        nbclient.NotebookClient(notebook).execute(cwd=project)
        assert (len(server.calls), len(other.calls)) == (8, 8)
    editions = [mb.RunFolder(path) for path in (project / "reports").iterdir()]
    assert [verify(edition).verdict for edition in editions] == ["verified"] * 2
    assert editions[0].summary.find("study.cards_needed", "mock", "8/4", "b").value == 12


@pytest.mark.parametrize("edited", ["study.yaml", "target.yaml", "quiz.csv", "gates.yaml"])
def test_editing_a_file_that_a_study_names_makes_it_another_study(edited):
    Path("study.yaml").write_text(
        "targets: {a: target.yaml}\nruns: [{suite: custom, data: quiz.csv, assert: gates.yaml}]\n"
    )
    Path("target.yaml").write_text("target: {endpoint: sim}\n")
    Path("quiz.csv").write_text("question,answer\nQ,A\n")
    Path("gates.yaml").write_text("custom.accuracy: {min: 0.5}\n")
    held = mb.hold_study(Path("study.yaml").absolute())
    assert mb.hold_study(Path("study.yaml").absolute()) is held and not hasattr(held, "suite")
    Path(edited).write_text(Path(edited).read_text() + "# Q,B\n")
    assert mb.hold_study(Path("study.yaml").absolute()) is not held
