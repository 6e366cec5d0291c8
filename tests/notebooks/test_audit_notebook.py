"""notebooks/audit.ipynb passes an honest folder against its digest, and fails a changed one."""

import json

import papermill
import pytest
from forging import edit_line

import metax_bench as mb
from metax_bench.verify import verify


def audit(**parameters):
    papermill.execute_notebook("notebooks/audit.ipynb", "out.ipynb", parameters, progress_bar=False)


def outputs(project):
    return json.dumps([cell.get("outputs") for cell in json.loads((project / "out.ipynb").read_bytes())["cells"]])


def test_the_sample_passes_against_its_digest(project):
    audit(expect=verify("data/samples/audit").seal_sha256)
    assert "the chain holds: True" in outputs(project)
    assert "Nothing has changed since that digest" in outputs(project)


def test_a_changed_call_and_a_broken_line_are_named_and_the_verdict_is_reached(project):
    log = mb.RunFolder("data/samples/audit").calls_file
    edit_line(log, 3, ttft_ms=1.0)
    log.write_bytes(log.read_bytes() + b"not json\n")
    with pytest.raises(papermill.PapermillExecutionError, match="the folder is faulty"):
        audit()
    assert "This step cannot be taken" in outputs(project) and "Faulty" in outputs(project)
    assert "calls.jsonl, line 3" in outputs(project)
