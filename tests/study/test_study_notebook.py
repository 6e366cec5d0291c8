"""The study notebook measures, survives its cells being run again, and publishes what verifies."""

import nbclient
import nbformat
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
