"""The suite's settings and its plan."""

import dataclasses
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from metax_bench.client.group import ClientGroup
from metax_bench.config.extras import install_command
from metax_bench.config.options import flag, option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256, sha256
from metax_bench.evidence.plan import Block
from metax_bench.harness.engines import find_engine
from metax_bench.harness.python import PythonProgram
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.swebench.instances import Instance, data_sha256, read_instances
from metax_bench.suites.swebench.names import (
    GRADE_PHASE,
    PATCH_PHASE,
    RESOLVED,
    STEP_LIMIT,
    measurement_names,
    patches_sha256,
)
from metax_bench.suites.swebench.predictions import Predictions, of_models, read_predictions, refuse_unknown

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job

TITLE, GRADER, AGENT = "SWE-bench", "swebench", "mini-swe-agent"
INSTALL = f"Install the extra, about 800 MB, with: {install_command('swebench')}"
_OF_THE_AGENT = ("step_limit", "max_tokens", "max_request_kib", "no_tools", "retries")


def _find_packages(environment: Path | None, with_agent: bool) -> PythonProgram:
    if sys.platform == "win32":
        raise SettingsError("SWE-bench's programs need Linux or macOS. On Windows, run them under WSL.")
    return PythonProgram.find(TITLE, environment, {GRADER: "5"} | ({AGENT: "2"} if with_agent else {}), INSTALL)


def _check_machine() -> str:
    versions, engine = _find_packages(None, with_agent=True).versions, find_engine(TITLE)
    return ", ".join(map(" ".join, [*versions.items(), (engine.name, engine.version)])) + "."


@dataclasses.dataclass(kw_only=True)
class SweBench(Suite):
    """SWE-bench: real issues, patched by mini-swe-agent and graded by the benchmark's own harness, in containers."""

    name = evaluator = "swebench"
    example = "--predictions gold --limit 1"
    sample_settings = ("data", "predictions", "patches_sha256", "harness", "engine", "concurrency", "retries")
    closed_settings = ("data",)  # it names images and scripts to run
    official_rules: ClassVar[Mapping[str, str]] = {RESOLVED: "https://github.com/SWE-bench/SWE-bench"}

    data: Path | None = option(None, "Instances, as Parquet, JSONL or JSON. Default: download SWE-bench Verified once.")
    predictions: Path | None = option(
        None, "Grade the patches in this JSON or JSONL file, and call no model. `gold` grades the data's own."
    )
    instances: tuple[str, ...] = option((), "Take only the instance with this id; repeat it.", flag="--instance")
    only_predicted: bool = option(False, "Take only the instances that --predictions has. Otherwise the rest fail.")
    limit: int | None = option(None, "Take a seeded sample of this many instances. Default: all.", least=1)
    seed: int = option(0, "Chooses the sample and the order.", least=0)
    step_limit: int = option(STEP_LIMIT, "The calls that the agent may make for an instance.", least=1)
    max_tokens: int = option(8192, "The cap on each reply. It is halved for a server that refuses it.", least=1)
    max_request_kib: int = option(
        1024, "The size at which a conversation counts as too long. The quote takes each byte for a token.", least=16
    )
    no_tools: bool = option(False, "Let the model write its commands as text, for a server without tool calling.")
    retries: int = option(4, "Further attempts at a call when the service fails, after 1, 4, 16 and 60 s.", least=0)
    test_timeout: int = option(1800, "The seconds that an instance's tests may take.", least=1)
    concurrency: int = option(4, "Instances under way at once, each in a container.", least=1)
    engine: Literal["auto", "docker", "podman"] = option("auto", "auto takes Docker if it answers, and else Podman.")
    harness: Path | None = option(None, "A virtual environment with swebench and mini-swe-agent. Default: ours.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.needs_target = not self.predictions  # type: ignore[misc]
        self.instances = tuple(sorted(set(self.instances)))  # their order must not set two runs apart
        self.chosen: dict[str, Instance] = {}
        self.given: Predictions = {}
        if self.only_predicted and not self.predictions:
            raise SettingsError("--only-predicted needs --predictions. With --resume, name the file again.")
        for field in dataclasses.fields(self) if self.predictions else ():
            if field.name in _OF_THE_AGENT and getattr(self, field.name) != field.default:
                raise SettingsError(f"With --predictions no agent runs. Leave out {flag(field)}.")

    @classmethod
    def requirements(cls) -> Mapping[str, Callable[[], str]]:
        return {TITLE: _check_machine}

    @property
    def agent_configuration(self) -> str:
        return "swebench_backticks.yaml" if self.no_tools else "swebench.yaml"

    def settings(self) -> dict[str, Any]:
        if not self.given:
            return super().settings()
        patches = ((model, name, own.get(name, "")) for model, own in self.given.items() for name in self.chosen)
        return super().settings() | {"patches_sha256": patches_sha256(patches)}

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        from metax_bench.load.budget import TEMPLATE_TOKENS

        for each in ClientGroup.of(client).clients.values() if client else ():
            if (api := each.target.options.api) not in (None, "chat"):
                raise SettingsError(f"mini-swe-agent asks for chat completions. Leave out --api {api}.")
        self.python = _find_packages(self.harness, with_agent=not self.predictions)
        whole, published = read_instances(self.data)
        if self.predictions:
            self.given = of_models(read_predictions(self.predictions, whole), models)
        self.chosen = self._choose(whole)
        self._engine = find_engine(TITLE, self.engine)
        names, blocks = list(self.chosen), []
        for model in self.given or models:
            blocks += [
                Block(model=model, phase=phase, count=len(names), items=names, kind="operation")
                for phase in (PATCH_PHASE, GRADE_PHASE)
            ]
            if not self.given:
                calls, attempts = len(names) * self.step_limit, self.retries + 1
                blocks.append(Block(model=model, count=calls, fixed=False, attempts=attempts, turns=self.step_limit))
        return Work(
            blocks=blocks,
            measurements=measurement_names(calling=not self.given),
            data_sha256=data_sha256(whole),
            unmodified=published and len(names) == len(whole) and self.step_limit == STEP_LIMIT,
            scaffold={
                "origin": "published" if published else "own",
                "items": len(names),
                "of_items": len(whole),
                "ids_sha256": json_sha256(sorted(names)),
                "agent": None if self.given else f"{AGENT} {self.python.versions[AGENT]}, {self.agent_configuration}",
                "grader": f"{GRADER} {self.python.versions[GRADER]}",
            },
            tokens_per_call=None if self.given else ((self.max_request_kib << 10) + TEMPLATE_TOKENS, self.max_tokens),
            streams=self.concurrency,
        )

    def _choose(self, whole: dict[str, Instance]) -> dict[str, Instance]:
        """In a fair order, so that any first part of a run is a random sample."""
        refuse_unknown("--instance", self.instances, whole)
        names = set(self.instances or whole)
        if self.only_predicted and not (names := names & {name for own in self.given.values() for name in own}):
            raise SettingsError("The predictions have none of the instances that --instance names.")
        chosen = sorted(names, key=lambda name: sha256(f"{self.seed}/{name}"))[: self.limit]
        if not self.given and (blank := [name for name in chosen if not whole[name].problem_statement.strip()]):
            raise SettingsError(f"The instance {blank[0]} has no problem_statement, so the agent would have no task.")
        return {name: whole[name] for name in chosen}

    def run(self, job: "Job") -> None:
        from metax_bench.harness.containers import Containers
        from metax_bench.harness.running import workspace
        from metax_bench.suites.swebench.running import Runner

        job.folder.observe("containers", {"engine": self._engine.name, "version": self._engine.version})
        with workspace(job, self._engine.logins, {"<harness>": self.harness} if self.harness else {}) as space:
            job.wait(Runner(job, self, Containers(space, self._engine)).run())
