"""The fidelity suite: the same prompts for a reference and for each model that should be the same."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from metax_bench.client.request import Request
from metax_bench.config.options import option
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.plan import Block
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.fidelity.pairing import reference_of, references_among
from metax_bench.suites.fidelity.prompts import (
    AGAIN,
    FIRST,
    HOT,
    MOST_PROMPTS,
    PROBE,
    REFUSED,
    Prompt,
    built_in,
    read_prompts,
)

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.client.group import ClientGroup
    from metax_bench.load.job import Job
    from metax_bench.suites.fidelity.answers import Asked

DEFAULTS = {"limit": 120, "seed": 0, "long_tokens": 1500, "max_tokens": 8, "top_logprobs": 10}
MEASUREMENTS = "kl top_token_agreement parting_rate same_text noise tolerance same_model distance_by_group"
RETRIES = 3
HOT_TEMPERATURE = 1.0  # the most that every API takes
OWN_FIELDS = ("temperature", "logprobs", "top_logprobs")


def rounds(prompts: int, is_reference: bool) -> dict[str, int]:
    """How many of the prompts a model gets in each phase. The smaller rounds show whether it heeds the temperature."""
    few = min(8, prompts // 15) if prompts >= 75 else 0
    return {FIRST: prompts, AGAIN: prompts if is_reference else min(prompts, 16), HOT: few}


@dataclasses.dataclass(kw_only=True)
class Fidelity(Suite):
    """Whether a target serves the same model as a reference, which is the first target or an earlier run."""

    name = evaluator = "fidelity"
    example = "--target ref=sim --target new=sim --limit 30"
    sample_settings = ("concurrency",)

    reference: Path | None = option(None, "An earlier sealed run, whose first target is the reference.")
    prompts: Path | None = option(None, "A file of your own prompts. Default: built-in Chinese, English and code.")
    tolerance: float | None = option(
        None, "The most KL divergence that passes, in nats. Default: 0.001, or twice the reference's noise.", least=0.0
    )
    limit: int | None = option(None, "How many prompts. Default: 120, or all of a file or a reference.", least=1)
    seed: int | None = option(None, "Chooses the built-in prompts. Default: 0.")
    long_tokens: int | None = option(None, "About how long every tenth prompt is; 0 for none. Default: 1500.", least=0)
    max_tokens: int | None = option(None, "The cap on each reply. Default: 8.", least=1)
    top_logprobs: int | None = option(None, "Candidates for each token; 0 tests the text alone. Default: 10.", least=0)
    concurrency: int = option(4, "Calls in flight at once.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_logprobs == 1:
            raise SettingsError("--top-logprobs 1 shows no distribution. Give 2 or more, or 0 for the text alone.")
        if self.reference and self.prompts:
            raise SettingsError("The prompts come from the --reference run. Leave out --prompts.")
        if self.prompts and (self.seed is not None or self.long_tokens is not None):
            raise SettingsError("--seed and --long-tokens shape the built-in prompts. Leave them out with --prompts.")

    def after(self, first: Path) -> Self:
        return self if self.reference else dataclasses.replace(self, reference=first, prompts=None)

    def _fill_in(self, source: object, defaults: dict[str, Any], most: int) -> int:
        """Give each setting that was left out its value, and return how many prompts are asked."""
        if (self.limit or 0) > most:
            raise SettingsError(f"{source} has {most:,} prompts. Lower --limit, or leave it out.")
        for name, value in defaults.items():
            if getattr(self, name) is None:
                setattr(self, name, value)
        return self.limit or most

    def _read(self, models: list[str]) -> "tuple[Asked, dict[str, Any] | None]":
        """What is asked and, with --reference, where it comes from."""
        from metax_bench.suites.fidelity.answers import Asked
        from metax_bench.suites.fidelity.reference import open_reference, read_reference

        if self.reference:
            folder = open_reference(self.reference)
            before: dict[str, Any] = {name: folder.plan.settings.get(name) for name in DEFAULTS}
            for name in ("seed", "long_tokens", "max_tokens"):
                if getattr(self, name) not in (None, before[name]):
                    flag = f"--{name.replace('_', '-')}"
                    how = f"without {flag}" if before[name] is None else f"with {flag} {before[name]}"
                    raise SettingsError(f"The reference was recorded {how}. Leave out {flag}.")
            return read_reference(folder, self._fill_in(folder, before, before["limit"]), models)
        if self.prompts:
            own = read_prompts(self.prompts)
            defaults = {**DEFAULTS, "limit": len(own), "seed": None, "long_tokens": None}
            return Asked(own[: self._fill_in(self.prompts, defaults, len(own))]), None
        limit = self._fill_in("The built-in set", DEFAULTS, MOST_PROMPTS)
        return Asked(built_in(limit, self.seed or 0, self.long_tokens or 0)), None

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        from metax_bench.client.group import ClientGroup
        from metax_bench.load.budget import most_tokens

        assert client
        self._asked, origin = self._read(models)
        references = [] if self.reference else references_among(models, len(ClientGroup.of(client).clients) > 1)
        blocks = []
        for model in models:
            options = ClientGroup.of(client).client_for(model).target.options
            if options.temperature is not None or any(options.patch.get(name) is not None for name in OWN_FIELDS):
                raise SettingsError(
                    "fidelity sets the temperature and the log-probabilities itself. "
                    "Leave them out of --temperature, --extra-body and the target's file."
                )
            probed = bool(self.top_logprobs) and options.api in (None, "chat", "completions")
            counts = {
                PROBE: int(probed),
                **rounds(len(self._asked.prompts), not self.reference and model == reference_of(model, references)),
            }
            blocks += [Block(model=model, phase=p, count=n, attempts=1 + RETRIES) for p, n in counts.items() if n]
        sizes = [most_tokens(self._request(models[0], FIRST, prompt, True)) for prompt in self._asked.prompts]
        return Work(
            blocks=blocks,
            measurements=[f"fidelity.{name}" for name in MEASUREMENTS.split()],
            data_sha256=json_sha256(msgspec.to_builtins(self._asked.prompts)),
            scaffold={"reference": origin} if origin else None,
            tokens_per_call=max(filter(None, sizes), default=None),
            streams=self.concurrency,
        )

    def prepare(self, job: "Job") -> None:
        job.folder.observe("prompts", self._asked)

    def run(self, job: "Job") -> None:
        from metax_bench.evidence.folder import read_lines
        from metax_bench.evidence.record import Record
        from metax_bench.load.settling import settle

        probed = {block.model for block in job.plan.work if block.phase == PROBE}
        settle(job, self._requests(job, PROBE, probed), self.concurrency, RETRIES)
        if job.owed:  # until a probe is answered, nothing shows how to ask
            return
        probes = (call for call in read_lines(job.folder.calls_file, Record) if call.phase == PROBE)
        willing = probed - {call.qualified_model for call in probes if call.http_status in REFUSED}
        for phase in (FIRST, AGAIN, HOT):
            settle(job, self._requests(job, phase, willing if phase != HOT else set()), self.concurrency, RETRIES)

    def _requests(self, job: "Job", phase: str, with_logprobs: set[str]) -> Iterator[Request]:
        blocks = [block for block in job.plan.work if block.phase == phase]
        for place, prompt in enumerate(self._asked.prompts):
            models = (block.model for block in blocks if place < block.count)
            yield from (self._request(model, phase, prompt, model in with_logprobs) for model in models)

    def _request(self, model: str, phase: str, prompt: Prompt, with_logprobs: bool) -> Request:
        if phase == PROBE:  # a prompt that no server can object to, so that a refusal is of the log-probabilities
            prompt = Prompt(prompt.id, None, [{"role": "user", "content": "Hello"}])
        parameters = {
            **prompt.parameters,
            "max_tokens": 1 if phase == PROBE else self.max_tokens,
            "temperature": HOT_TEMPERATURE if phase == HOT else 0,
            **({"logprobs": True, "top_logprobs": self.top_logprobs} if with_logprobs else {}),
        }
        return Request(
            model=model,
            messages=prompt.messages,
            parameters=parameters,
            item=prompt.id,
            phase=phase,
            retries=RETRIES,
            patient=True,
            case={},
        )
