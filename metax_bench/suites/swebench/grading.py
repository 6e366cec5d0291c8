"""One patch's verdict, by the `swebench` package."""

import dataclasses
import json
import re
import uuid
from pathlib import Path

import msgspec

from metax_bench.harness.containers import Containers
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.python import PythonProgram, last_error
from metax_bench.suites.swebench.instances import Instance
from metax_bench.suites.swebench.names import LOG_FILE, REPORT_FILE, TESTS_FILE, Verdict, read_report

SPARE_S = 900  # beside the tests, to start and stop
_TIMED_OUT = re.compile(r"Timeout error: \d+ seconds exceeded\.\Z")
_APPLY_FAILED = re.compile(r" - INFO - >>>>> Patch Apply Failed")


@dataclasses.dataclass
class Graded:
    """`suspect` if the harness blames the machine, as for want of memory."""

    verdict: Verdict
    files: dict[str, str]
    suspect: bool = False


def _text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""


async def grade(
    containers: Containers, python: PythonProgram, instance: Instance, patch: str, timeout_s: int
) -> Graded:
    """The harness exits with 0 whatever happens, and reuses the verdicts of a run id, so each patch gets its own."""
    name, run_id = instance.instance_id, f"metax-{uuid.uuid4().hex}"
    with containers.space.subfolder() as folder:
        prediction = {"instance_id": name, "model_name_or_path": "model", "model_patch": patch}
        (folder / "predictions.json").write_text(json.dumps([prediction]))
        (folder / "data.json").write_text(json.dumps([msgspec.to_builtins(instance)]))
        arguments = f"-d data.json -p predictions.json --run_id {run_id} --max_workers 1 --timeout {timeout_s}"
        command = python.command("swebench.harness.run_evaluation", arguments)
        container = f"sweb.eval.{name.lower()}.{run_id}"
        variables = python.variables(folder) | containers.engine.proxies  # for an instance's image_assets
        ended = await containers.run(command, container, folder, variables, timeout_s + SPARE_S)
        logs = folder / "logs" / "run_evaluation" / run_id / "model" / name
        files = {file: _text(logs / file.removesuffix(".gz")) for file in (REPORT_FILE, TESTS_FILE, LOG_FILE)}
    report, tests, log = files.values()
    files = {file: text for file, text in files.items() if text}
    if found := read_report(report, name):
        return Graded("resolved" if found.resolved else "tests_failed", files, found.infra_failure)
    if _TIMED_OUT.search(tests):
        return Graded("tests_timed_out", files)
    if _APPLY_FAILED.search(log):
        return Graded("inapplicable", files)
    raise AttemptError("harness", f"The harness gave no verdict. {last_error(ended.output + log)}")
