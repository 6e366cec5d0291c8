"""Each notebook, run again on its sample evidence, gives the outputs that are stored in it."""

import json
import os
import subprocess
import sys

import pytest
from common import ROOT

NOTEBOOKS = sorted(path.stem for path in ROOT.glob("notebooks/*.ipynb"))


def nbval(project, name):
    options = [
        "--nbval",
        "--nbval-current-env",
        "--nbval-sanitize-with",
        ROOT / "tests/notebooks/nbval.cfg",
        "--color=no",
    ]
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options, f"notebooks/{name}.ipynb"],
        cwd=project,
        env=os.environ | {"METAX_EVIDENCE": f"data/samples/{name}"},
        capture_output=True,
        encoding="utf-8",
    )


@pytest.mark.parametrize(
    "name", [name if name == "benchmark" else pytest.param(name, marks=pytest.mark.slow) for name in NOTEBOOKS]
)
def test_stored_outputs_are_what_the_notebook_gives(project, name):
    cells = json.loads((project / f"notebooks/{name}.ipynb").read_bytes())["cells"]
    assert sum(bool(cell.get("outputs")) for cell in cells) >= 3, "nbval compares nothing in a cleared notebook"
    assert all(cell["execution_count"] for cell in cells if cell["cell_type"] == "code")
    result = nbval(project, name)
    assert result.returncode == 0, result.stdout[-5000:]


def test_a_changed_number_fails_the_comparison(project):
    log = project / "data/samples/benchmark/calls.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"ttft_ms":', b'"ttft_ms":1'))
    assert "outputs differ" in nbval(project, "benchmark").stdout
