"""A suite that wraps an outside program. Register it like metax-sums.

Work that is not an LLM call is an operation: a line of `operations.jsonl`, chained and sealed like the calls, whose
`model` names the system that did it. The suite saves what the program said, and its evaluator reads only that.

While a long program runs, call `job.tick()`: it moves the progress bar, and raises `KeyboardInterrupt` when the run is
cancelled. `job.stop(reason)` ends a run early, and `job.folder.observe(name, value)` saves anything else as sealed
JSON. All of it is published, so keep paths and keys out.
"""

import dataclasses
import subprocess
import sys
import time

import metax_bench as mb


@dataclasses.dataclass(kw_only=True)
class Imports(mb.Suite):
    """How long a new Python takes to import a module."""

    name = evaluator = "imports"
    needs_target = False
    example = "--modules json --modules decimal"
    modules: tuple[str, ...] = mb.option(("json",), "A module to import; repeat it for several.")

    def resolve(self, models, client):
        items = sorted(set(self.modules))
        block = mb.Block(model="python", kind="operation", count=len(items), items=items)
        return mb.Work(blocks=[block], measurements=["imports.total_ms.p50"])

    def run(self, job):
        for operation in mb.owed_operations(job):  # after --resume, only those still missing
            command = [sys.executable, "-c", "import sys; __import__(sys.argv[1])", operation.item]
            began = time.perf_counter()
            exit_code = subprocess.run(command, capture_output=True).returncode
            operation.total_ms = (time.perf_counter() - began) * 1000
            operation.ok, operation.detail = exit_code == 0, {"exit_code": exit_code}
            job.write_operation(operation)


def evaluate(evidence):
    """The median time of the imports that succeeded."""
    times = evidence.operations.query("ok").total_ms
    return mb.Evaluation([mb.quantile("imports.total_ms.p50", "python", times, 0.5, "ms")])
