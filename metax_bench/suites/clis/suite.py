"""The race between coding CLIs and the direct API: one frozen task, tried by each provider in turn."""

import dataclasses
import re
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench.client.group import ClientGroup
from metax_bench.client.request import new_nonce
from metax_bench.config import settings
from metax_bench.config.options import option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.plan import Block
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.clis.task import INSTRUCTION, SHIPPED_TASK, Task, read_task
from metax_bench.suites.clis.trial import API, MEASUREMENTS, PACKAGES, TRIAL_PHASE
from metax_bench.suites.clis.wording import WORDING

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job
    from metax_bench.suites.clis.adapters.base import Cli

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "unset")


@dataclasses.dataclass(kw_only=True)
class Clis(Suite):
    """Time, tokens, cost and accuracy of coding CLIs against the direct API, on one classification task."""

    name = evaluator = "clis"
    example = "--target sim --provider api --limit 4"
    sample_settings = ("runs", "order_sha256", "model_sha256")

    providers: tuple[str, ...] = option(
        (),
        "api, codex, copilot or claude; repeat it. Default: api, and codex and copilot if installed.",
        flag="--provider",
    )
    data: Path | None = option(None, "Your task: CSV or JSONL with text and label. Default: a built-in one.")
    prompt: str = option("", "The instruction in front of the answer schema and the text.")
    limit: int | None = option(None, "Use only the first so many cases.", least=1)
    runs: int = option(3, "Repeats of the whole task.", least=1)
    effort: str = option("low", f"The reasoning effort that every provider is told to use: {', '.join(EFFORTS)}.")
    max_tokens: int = option(2048, "The cap on each reply, where a provider has one.", least=1)
    max_requests: int = option(6, "The requests that a CLI may make for one case, with its retries.", least=1)
    no_nonce: bool = option(False, "Do not start each prompt with a random number.")
    require_zero_cache_read: bool = option(False, "Record, as an observation, whether every cache read was 0.")
    sign_in: bool = option(False, "Send the CLIs to their vendors under your sign-in. Usage is then self-reported.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.prompt = self.prompt.strip() or INSTRUCTION
        self.providers = tuple(dict.fromkeys(self.providers)) or (API, *filter(shutil.which, ("codex", "copilot")))
        if unknown := [name for name in self.providers if name != API and name not in PACKAGES]:
            raise SettingsError(f"There is no provider {unknown[0]!r}. The providers: {', '.join([API, *PACKAGES])}.")
        if self.effort not in EFFORTS:
            raise SettingsError(f"--effort is {self.effort!r}. Give one of {', '.join(EFFORTS)}.")
        if self.sign_in and self.providers == (API,):
            raise SettingsError("--sign-in is for CLIs. Name one with --provider.")
        self.needs_target = API in self.providers or not self.sign_in  # type: ignore[misc]
        self._frozen: dict[str, str] = {}

    @cached_property
    def task(self) -> Task:
        return read_task(self.data or settings.starter_root() / SHIPPED_TASK, self.prompt, self.limit)

    @cached_property
    def _clis(self) -> "dict[str, Cli]":
        from metax_bench.suites.clis.adapters.claude import Claude
        from metax_bench.suites.clis.adapters.codex import Codex
        from metax_bench.suites.clis.adapters.copilot import Copilot

        return {adapter.name: adapter() for adapter in (Codex, Copilot, Claude) if adapter.name in self.providers}

    def settings(self) -> dict[str, Any]:
        return super().settings() | self._frozen

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        from metax_bench.load.budget import TEMPLATE_TOKENS, UNCAPPED_OUTPUT_TOKENS
        from metax_bench.recorder.requests import check_options
        from metax_bench.suites.clis.process import scratch_folder
        from metax_bench.suites.clis.recorder import HIDDEN_BYTES

        task, trials = self.task, self.runs * len(self.task.cases)
        self._check_models(models)
        clients = list(ClientGroup.of(client).clients.values()) if client else []
        for each in clients if self._clis else ():
            check_options(each.target.options, "a CLI")
        with scratch_folder() as shared:
            if self.sign_in:
                self._check_sign_in(clients, shared)
            else:
                for each in clients:
                    self._check_apis(each)
            versions = {name: cli.version(shared) for name, cli in self._clis.items()}
        blocks = []
        for model, provider in self._lanes(models):
            billed = self.sign_in and provider != API
            blocks.append(
                Block(model=model, group=provider, phase=TRIAL_PHASE, count=trials, kind="operation", billed=billed)
            )
            if allowed := self._allowance(provider):
                blocks.append(Block(model=model, group=provider, count=trials * allowed, fixed=False))
        order = [(repeat, task.cases[case].name, *lane) for repeat, case, lane in self._order(models)]
        hashed = {"order": order, "model": models, "effort": self.effort}
        self._frozen = task.hashes() | {f"{name}_sha256": json_sha256(value) for name, value in hashed.items()}
        recorded = bool(self._clis) and not self.sign_in
        longest = max(len(task.prompt(case.text).encode()) for case in task.cases) + TEMPLATE_TOKENS
        uncapped = UNCAPPED_OUTPUT_TOKENS if recorded and "codex" in self.providers else 0
        return Work(
            blocks=blocks,
            measurements=MEASUREMENTS,
            data_sha256=json_sha256(task.cases),
            unmodified=not self.data and not self.limit and self.prompt == INSTRUCTION,
            scaffold={"cases": len(task.cases), "labels": task.labels, "versions": versions},
            tokens_per_call=(longest + (HIDDEN_BYTES if recorded else 0), max(self.max_tokens, uncapped)),
        )

    def _check_models(self, models: list[str]) -> None:
        if not models:
            raise SettingsError("Name the vendor's model with --model.")
        batch_file = any(cli.program.lower().endswith((".cmd", ".bat")) for cli in self._clis.values())
        if batch_file and (odd := [model for model in models if re.search(r'[&|<>^%!"\n]', model)]):
            raise SettingsError(f"Windows would read the model name {odd[0]!r} as a command. Serve it under another.")

    def _check_sign_in(self, clients: "list[MetaXClient]", folder: Path) -> None:
        if len(clients) > 1:
            raise SettingsError("Under --sign-in the CLIs reach their vendors, and no target. Give --target once.")
        if clients and clients[0].target.attribution != "declared":
            raise SettingsError(
                f"Under --sign-in the CLIs reach their vendors, which a {clients[0].target.attribution} run must not hold. "
                "Leave out --provider api, or give the URL of the vendor's own API as the target."
            )
        if clients and (name := next(iter(clients[0].target.options.of_body), None)):
            raise SettingsError(f"Under --sign-in, --{name.replace('_', '-')} cannot reach the CLIs. Leave it out.")
        for cli in self._clis.values():
            with cli.sign_in(folder):
                pass

    def _check_apis(self, client: "MetaXClient") -> None:
        """An empty request costs nothing, and a server that has the route says what it lacks."""
        from metax_bench.suites.clis.recorder import NO_SUCH_ROUTE

        for name, cli in self._clis.items():
            if cli.path != "/chat/completions":
                status = client.engine.run(client.get(cli.path, b"{}")).status
                if status in NO_SUCH_ROUTE:
                    facts = {"provider": name, "path": cli.path, "url": client.target.base_url, "status": status}
                    raise SettingsError(*(template.format(**facts) for template in WORDING["lacks_api"]))

    def _allowance(self, provider: str) -> int:
        """The requests that a trial may make of the target."""
        return 1 if provider == API else 0 if self.sign_in else self.max_requests

    def _lanes(self, models: list[str]) -> list[tuple[str, str]]:
        return [(model, provider) for model in models for provider in self.providers]

    def _order(self, models: list[str]) -> Iterator[tuple[int, int, tuple[str, str]]]:
        """Every provider gets a case before any gets the next, and another goes first each time."""
        lanes = self._lanes(models)
        for repeat in range(self.runs):
            for case in range(len(self.task.cases)):
                for place in range(len(lanes)):
                    yield repeat, case, lanes[(repeat + case + place) % len(lanes)]

    def run(self, job: "Job") -> None:
        from metax_bench.suites.clis.attempt import Attempt, Rules
        from metax_bench.suites.clis.lane import Lane
        from metax_bench.suites.clis.process import scratch_folder

        cases, lanes = self.task.cases, {key: Lane(job, *key) for key in self._lanes(job.plan.models)}
        if self.sign_in and job.budget:
            raise SettingsError("A budget cannot limit what a CLI spends under --sign-in. Leave out one of the two.")
        with scratch_folder() as shared:
            for cli in self._clis.values():
                cli.version(shared)
            rules = Rules(
                effort=None if self.effort == "unset" else self.effort,
                max_tokens=self.max_tokens,
                max_requests=self.max_requests,
                timeout_s=job.plan.timeout_s or settings.timeout_s(),
                sign_in=self.sign_in,
                shared=shared,
            )
            done = 0
            for repeat, case, (model, provider) in self._order(job.plan.models):
                if job.stopped:
                    return
                item = str(repeat * len(cases) + case)
                if (number := job.next_attempt(model, item, TRIAL_PHASE, provider)) and model not in job.refused:
                    prompt, nonce = self.task.prompt(cases[case].text), None if self.no_nonce else new_nonce()
                    attempt = Attempt(lanes[model, provider], rules, cases[case], repeat, prompt, nonce)
                    job.wait(attempt.run(self._clis.get(provider), item, number))
                job.done = done = done + 1 + self._allowance(provider)  # requests that were not needed count as done
                job.tick()
