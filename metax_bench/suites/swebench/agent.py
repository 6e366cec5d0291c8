"""One instance's patch, by mini-swe-agent with its own prompts and limits."""

import contextlib
import json
import shutil
import time
import uuid
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from metax_bench.client.wire.exchange import milliseconds
from metax_bench.evidence.record import Operation
from metax_bench.harness.containers import Containers
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.python import last_error
from metax_bench.load.job import Job
from metax_bench.suites.swebench.instances import Instance
from metax_bench.suites.swebench.names import NoPatch
from metax_bench.suites.swebench.recorder import AgentRecorder

if TYPE_CHECKING:
    from metax_bench.suites.swebench.suite import SweBench

REPO = "/testbed"  # in each image
NEVER_S = 30 * 24 * 3600  # a slow model must not meet the agent's limits of 10 minutes a call and 2 hours a container
ENDINGS: dict[str, NoPatch] = {"LimitsExceeded": "step_limit", "RepeatedFormatError": "no_command"}
_VARIABLES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",  # the recorder retries, and logs that
    "MSWEA_SILENT_STARTUP": "1",
    "no_proxy": "127.0.0.1",  # macOS has proxies outside the environment
}


class _Info(msgspec.Struct):
    exit_status: str | None = None
    submission: str | None = None
    exception_str: str = ""


class _Trajectory(msgspec.Struct):
    info: _Info


def _configuration(suite: "SweBench", engine: str, container: str, url: str) -> dict[str, Any]:
    return {
        "agent": {"step_limit": suite.step_limit, "cost_limit": 0},
        "environment": {
            "executable": engine,
            "run_args": ["--rm", "--name", container, "--stop-signal", "SIGKILL"],
            "container_timeout": str(NEVER_S),
        },
        "model": {
            "model_name": "openai/model",  # LiteLLM changes the requests of models whose names it knows
            "model_class": "litellm_textbased" if suite.no_tools else "litellm",
            "cost_tracking": "ignore_errors",
            "model_kwargs": {"api_base": f"{url}/v1", "timeout": NEVER_S, "max_retries": 0},
        },
    }


def _save_trajectory(job: Job, trajectory: Path, operation: Operation) -> None:
    """Beside the daily log, and not in the run's folder, since it holds the problem statement."""
    folder = job.clients.first.log.folder / "trajectories" / job.plan.run_id
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(trajectory, folder / f"{operation.item}.{operation.id[:6]}.json")


async def make_patch(
    job: Job, suite: "SweBench", containers: Containers, instance: Instance, operation: Operation
) -> tuple[str, NoPatch | None, int]:
    """The patch, why the model made none, and its steps. The operation gets its session and its time."""
    name, container = instance.instance_id, f"metax-agent-{uuid.uuid4().hex}"
    operation.detail["session"] = session = f"{name}/{operation.id[:6]}"
    recorder = AgentRecorder(job, suite, operation.model, session, partial(containers.check_alive, container, REPO))
    with containers.space.subfolder() as folder:
        task = {"instance_id": name, "problem_statement": instance.problem_statement, "image_name": instance.image}
        (folder / "task").mkdir()
        (folder / "task" / "test.jsonl").write_text(json.dumps(task))
        trajectory = folder / "out" / name / f"{name}.traj.json"
        async with recorder.serving() as url:
            (folder / "ours.yaml").write_text(json.dumps(_configuration(suite, containers.engine.name, container, url)))
            arguments = f"--subset ./task --split test -o out -c {suite.agent_configuration} -c ours.yaml"
            variables = {**_VARIABLES, "OPENAI_API_KEY": recorder.key, "MSWEA_GLOBAL_CONFIG_DIR": str(folder)}
            command = suite.python.command("minisweagent.run.benchmarks.swebench", arguments)
            ended = await containers.run(command, container, folder, suite.python.variables(folder) | variables)
        _save_trajectory(job, trajectory, operation)
        if recorder.failure:
            raise recorder.failure
        try:
            info = msgspec.convert(json.loads(trajectory.read_bytes()), _Trajectory).info
        except (OSError, ValueError):
            containers.space.keep(operation, "agent.txt", ended.output)
            raise AttemptError(
                "agent", f"mini-swe-agent did not start on the instance. {last_error(ended.output)}"
            ) from None
        if recorder.began:  # from its first request, since loading its libraries takes seconds
            operation.total_ms = milliseconds(time.perf_counter() - recorder.began - _age(trajectory))
    if limit := recorder.limit or ENDINGS.get(info.exit_status or ""):
        return "", limit, recorder.turn
    if info.exit_status != "Submitted":
        raise AttemptError("agent", f"mini-swe-agent ended with {info.exit_status}: {info.exception_str}")
    return info.submission or "", None, recorder.turn


def _age(file: Path) -> float:
    return max(0.0, time.time() - file.stat().st_mtime)
