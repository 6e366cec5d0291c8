"""The notebooks in a real kernel, off the happy path. Every sealed folder must verify, and no call may be repeated."""

import random
import threading
from pathlib import Path

import pytest
from kernel import opened, verified_editions
from mock_server import Response, said
from race import Fakes


@pytest.fixture
def mock(server):
    server.routes["/v1/models"] = Response(body={"data": [{"id": "mock"}]})
    server.reply = said()
    return server


def shuffled(notebook, seed):
    return random.Random(seed).sample(notebook.cells, len(notebook.cells))


def test_the_benchmark_notebook_explored_changed_and_published_again(project, mock):
    with opened("benchmark") as notebook:
        measure, publish = notebook.cell("run.measure()"), notebook.cells[-1]
        notebook.set(target=mock.url, models="mock", runs=3)
        notebook.run(*shuffled(notebook, 1)[:6], fails=None)  # before anything is defined
        notebook.run(*notebook.cells)
        first = verified_editions()[0]
        seal = (first / "seal.json").read_bytes()
        assert "raise `take`" in notebook.run(*shuffled(notebook, 2))

        notebook.edit("[0.5, 0.95]", "[0.5, 0.9, 0.999]")
        notebook.set(label="On my desk", language="en")
        notebook.run(
            notebook.cell("quantiles = "), "(run.extra_dir / 'mine.txt').write_text('my words')", measure, publish
        )
        report = (verified_editions()[-1] / "report.md").read_text("utf-8")
        assert all(text in report for text in ("ttft_ms.p90", "ttft_ms.p99.9", "my words", "On my desk"))
        assert (len(mock.calls), (first / "seal.json").read_bytes()) == (3, seal)

        notebook.set(runs=4)
        notebook.run(measure)
        assert "run its cell again" in notebook.run(publish, fails=True)
        assert "drawn from other evidence" in notebook.run(notebook.cell("quantiles = "), publish, fails=True)
        notebook.run(*notebook.cells)
        assert len((verified_editions()[-1] / "calls.jsonl").read_bytes().splitlines()) == 4 and len(mock.calls) == 7

        folders = set(Path("reports").iterdir())
        notebook.set(evidence=str(first), runs=3)
        notebook.run(*notebook.cells[:-1])
        notebook.set(runs=5)
        assert "`runs`" in notebook.run(measure, fails=True)
        notebook.set(evidence="data/samples/capacity")
        assert "notebooks/capacity.ipynb" in notebook.run(measure, fails=True)
        notebook.set(evidence="data/samples/quality")
        assert "notebooks/quality.ipynb" in notebook.run(measure, fails=True)
        notebook.set(evidence="", max_tokens=0)
        assert "`max_tokens` is 0" in notebook.run(measure, fails=True)
        assert set(Path("reports").iterdir()) == folders and len(mock.calls) == 7
        assert "Verified" in notebook.run(f"mb.verify({str(first)!r})") and "| Model |" in notebook.run("run.summary")


def test_an_interrupted_run_is_finished_by_the_same_cell_or_after_a_restart(project, mock, logged):
    released = threading.Event()

    def reply(_):
        if len(mock.calls) in (3, 5):
            notebook.manager.interrupt_kernel()
            released.wait(60)
        return said()

    mock.reply = reply
    with opened("benchmark") as notebook:
        notebook.set(target=mock.url, models="mock", runs=6, out="reports/mine")
        measure = notebook.cell("run.measure()")
        notebook.run(*notebook.cells[:3])
        assert 'resume = "reports/mine"' in notebook.run(measure, fails=True)
        assert "Not sealed" in notebook.run(*notebook.cells[notebook.place("run.measure()") + 1 :])
        assert "Only what is missing" in notebook.run(measure, fails=True)
    released.set()
    with opened("benchmark") as notebook:
        notebook.set(resume="reports/mine")
        notebook.run(*notebook.cells)
    assert verified_editions() == [Path("reports/mine")]
    assert sorted(call["item"] for call in logged() if call["ok"]) == list("012345") and len(mock.calls) == 8


SMALL = {
    "capacity": {"concurrency": [2, 4], "runs": 8, "max_tokens": 8, "limits": {"ttft_ms.p95": 9000}},
    "quality": {"suite": "custom", "data": "mine.csv", "temperature": 0},
    "clis": {"limit": 1, "runs": 1},
}


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.slow
def test_cells_run_again_in_any_order_for_free(name, project, sim_url, logged, tmp_path_factory, monkeypatch):
    Fakes(tmp_path_factory.mktemp("bin"), monkeypatch)
    Path("notebooks/mine.csv").write_text("question,answer\nWhat is 1 + 1?,2\n")
    with opened(name) as notebook:
        notebook.set(target=sim_url, models="sim-fast", **SMALL[name])
        assert "They agree: False" not in notebook.run(*notebook.cells)
        calls, quantiles = len(logged()), notebook.place("quantiles = ")
        notebook.cells[quantiles] = "quantiles = [0.9]\n" + notebook.cells[quantiles].partition("\n")[2]
        notebook.run(notebook.cells[quantiles], *shuffled(notebook, 3))
    first, second = verified_editions()
    assert calls == len(logged()) > 0
    assert [".p90" in (folder / "report.md").read_text("utf-8") for folder in (first, second)] == [False, True]


@pytest.mark.slow
def test_a_comparison_says_where_it_is_and_holds_its_figure(project, logged, cli):
    with opened("compare") as notebook:
        notebook.set(out="reports/new")
        assert "Comparison: reports/new/comparison.md" in notebook.run(*notebook.cells)
        assert "Comparison: reports/new-2/comparison.md" in notebook.run(*shuffled(notebook, 4))
    assert len(logged()) == 60 and len(runs := verified_editions()) == 3
    assert cli("compare", *runs, "--output", "again.md").code == 0
    written = Path("reports/new/comparison.md").read_text("utf-8")
    assert {*Path("again.md").read_text("utf-8").splitlines()} <= {*written.splitlines()}
    assert "(./differences.png)" in written and Path("reports/new/differences.png").is_file()
