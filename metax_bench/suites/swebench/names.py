"""What measuring and evaluating both know: the phases, what their operations say, and the measurements."""

from collections.abc import Iterable
from typing import Literal, get_args

import msgspec

from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.summary import DISTRIBUTION_PARTS

PATCH_PHASE, GRADE_PHASE = "measure", "grade"  # an instance has an operation in each
PATCH_FILE, REPORT_FILE = "patch.diff", "report.json"
TESTS_FILE, LOG_FILE = "test_output.txt.gz", "run_instance.log.gz"
STEP_LIMIT = 250  # mini-swe-agent's own

Verdict = Literal["resolved", "tests_failed", "tests_timed_out", "inapplicable"]
NoPatch = Literal["empty", "step_limit", "context_limit", "no_command", "filtered", "missing"]
VERDICTS: tuple[str, ...] = get_args(Verdict)
OUTCOMES: tuple[str, ...] = (*VERDICTS, *get_args(NoPatch))
UNSCORED = "unscored"  # in no denominator: what went wrong says nothing of the model

RESOLVED = "swebench.resolved"
USAGE = {"calls": "calls", "input_tokens": "tokens", "output_tokens": "tokens", "agent_ms": "ms", "model_ms": "ms"}
TIMED = ("ttft_ms", "tpot_ms")


def measurement_names(calling: bool) -> list[str]:
    names = ["resolved", *(f"instances.{outcome}" for outcome in (*OUTCOMES, UNSCORED))]
    if calling:
        names += [*USAGE, "cost", "cost_per_resolved", "success_rate"]
        names += [f"{name}.{part}" for name in (*USAGE, "cost", *TIMED) for part in DISTRIBUTION_PARTS]
    return [f"swebench.{name}" for name in names]


def patches_sha256(patches: Iterable[tuple[str, str, str]]) -> str:
    """Of each model, instance and patch that is not blank."""
    return json_sha256(sorted(each for each in patches if each[2].strip()))


class Detail(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Of an operation. One that makes a patch has an `outcome` only if there is nothing to grade."""

    repo: str
    outcome: Verdict | NoPatch | None = None
    session: str | None = None  # of its calls
    image: str | None = None  # the id, since a tag moves
    reference: Verdict | None = None  # what the instance's own patch got, after the model had failed
    files: dict[str, str] = {}


class Report(msgspec.Struct):
    resolved: bool
    infra_failure: bool = False
    tests_status: dict[str, dict[str, list[str]]] = {}


def read_report(text: str, instance_id: str) -> Report | None:
    """What the harness's report.json says of an instance, if anything."""
    try:
        return msgspec.json.decode(text, type=dict[str, Report]).get(instance_id)
    except ValueError:
        return None
