"""The capacity suite: levels of load, one after another, from a list or chosen by a search."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from metax_bench.analysis.apis import Replies
from metax_bench.client.group import ClientGroup
from metax_bench.client.options import INPUT_ONLY_APIS
from metax_bench.errors import SettingsError
from metax_bench.evidence.encoding import json_sha256
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Block
from metax_bench.load.process import WINDOWS_SOCKETS, short_collections
from metax_bench.load.schedule import ramp_count
from metax_bench.prompts.counting import Counter, fit_blocks
from metax_bench.prompts.fitting import PROBES, TURN_PROBE, find_fit
from metax_bench.prompts.lengths import FIT_PHASE, Fit, read_fits, save_fits
from metax_bench.suites.base import Suite, Work
from metax_bench.suites.capacity.attempts import LevelAttempt, group_name, read_attempts, save_attempts
from metax_bench.suites.capacity.names import measurement_names
from metax_bench.suites.capacity.search import ladder, next_load
from metax_bench.suites.capacity.settings import CapacitySettings
from metax_bench.suites.capacity.slos import calls_needed, parse_slos, refuse_unmeasurable
from metax_bench.suites.capacity.traffic.level import Level, run_level
from metax_bench.suites.capacity.traffic.prompts import PromptRow, block_tokens, read_prompts, read_trace
from metax_bench.suites.capacity.traffic.workload import Workload

if TYPE_CHECKING:
    from metax_bench.client.chat import MetaXClient
    from metax_bench.load.job import Job
    from metax_bench.suites.capacity.traffic.cluster import Cluster

SWEEP, SEARCH_TOP = (1, 4, 16, 32, 64), 256
CALLS_A_USER, SECONDS_A_RATE = 4, 10
FASTEST_TOKENS_PER_S = 500  # of one stream, for capping the calls that a duration can hold
OPEN_LOOP_STREAMS = WINDOWS_SOCKETS if sys.platform == "win32" else 2048  # in one process, unless told otherwise
LONGEST_REPLAY_S = 24 * 3600
MOST_ATTEMPTS = 20


@dataclasses.dataclass(kw_only=True)
class Capacity(CapacitySettings, Suite):
    """Throughput and latency under load, and the highest load that meets your limits."""

    name = evaluator = "capacity"
    needs_text = False
    example = "--target sim --concurrency 4,16 --max-tokens 32"
    sample_settings = ("runs", "duration", "workers")

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "scheduler"}  # it names a host

    @cached_property
    def _workload(self) -> Workload:
        rows = read_trace(self.trace) if self.trace else read_prompts(self.prompts) if self.prompts else [PromptRow()]
        if (blocks := block_tokens(rows)) and self.shared_prefix:
            raise SettingsError(
                f"The hash_ids of {self.trace} say which prefixes are shared. Leave out --shared-prefix."
            )
        return Workload(
            rows=rows,
            text=self.text,
            input_tokens=self.input_tokens,
            max_tokens=self.max_tokens,
            prefix_share=self.shared_prefix,
            block_tokens=blocks,
            turns=self.turns,
            ignore_eos=self.ignore_eos,
            cold=self.cache == "cold",
            seed=self.seed,
        )

    @cached_property
    def _fits(self) -> dict[str, Fit]:
        """By model, once the run has found them."""
        return {}

    @cached_property
    def _fewest(self) -> int:
        return calls_needed(parse_slos(self.limits)) + 1  # one to spare, for a round 60 or 300

    def _loads(self) -> list[float]:
        """Every load that the run may measure."""
        loads: tuple[float, ...] = getattr(self, self.axis) or (1,)
        if self.axis == "concurrency" and not self.concurrency:
            most = self.runs or SEARCH_TOP
            loads = (1, min(most, SEARCH_TOP)) if self.search else tuple(load for load in SWEEP if load <= most)
        named = [float(f"{load:.10g}") for load in dict.fromkeys(loads)]  # as their groups' names will read back
        return ladder(min(named), max(named), self.axis == "concurrency") if self.search else named

    def _level(self, model: str, load: float, processes: int = 1) -> Level:
        closed = self.axis == "concurrency"
        count, fit = self._count(load), self._fits.get(model)
        ramping = (self._most_in(self.ramp, load) if closed else ramp_count(load, self.ramp)) if self.ramp else 0
        cap = self.concurrency[0] if self.concurrency else OPEN_LOOP_STREAMS * processes
        return Level(
            model=model,
            axis=self.axis,
            load=load,
            width=int(load) if closed else min(cap, count + ramping),
            count=count,
            ramp_count=ramping,
            duration_s=self.duration,
            ramp_s=self.ramp,
            arrivals=self.arrivals,
            workload=dataclasses.replace(self._workload, fit=None if fit and fit.fault else fit),
        )

    def _count(self, load: float) -> int:
        if self.axis == "concurrency":
            usual = self._most_in(self.duration, load) if self.duration else max(self._fewest, CALLS_A_USER * int(load))
            return self.runs or usual
        if self.axis == "speed":
            times = [prompt.at / load for prompt in self._workload.rows[: self.runs]]
            if min(times[-1], self.duration or math.inf) > LONGEST_REPLAY_S:
                raise SettingsError(
                    f"Replaying {self.trace} would take {times[-1] / 3600:,.0f} hours. If its times are milliseconds, "
                    "name their column timestamp_ms; else use --speed, or take its beginning with --duration."
                )
            return sum(at < (self.duration or math.inf) for at in times)
        if self.duration:
            return min(max(1, round(load * self.duration)), self.runs or sys.maxsize)
        return self.runs or max(self._fewest, round(SECONDS_A_RATE * load))

    def _most_in(self, seconds: float, users: float) -> int:
        """A cap on the conversations that a closed loop can begin in so long."""
        return int(users) * (1 + math.ceil(seconds * max(1, FASTEST_TOKENS_PER_S / self.max_tokens / self.turns)))

    def _blocks(self, level: Level) -> Iterator[Block]:
        known = not (self.search or self.turns > 1 or (self.duration and self.axis == "concurrency"))
        for phase, count in (("ramp", level.ramp_count), ("measure", level.count)):
            if count:
                yield Block(
                    model=level.model,
                    count=count * self.turns,
                    phase=phase,
                    group=level.group,
                    fixed=known and phase == "measure",
                    attempts=MOST_ATTEMPTS,
                    whole=True,
                )

    def _fit_blocks(self, models: list[str], clients: ClientGroup) -> Iterator[Block]:
        probes = [*PROBES, TURN_PROBE] if self.turns > 1 else list(PROBES)
        return fit_blocks(models if self._workload.generated_lengths() else [], clients, probes)

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        levels = [self._level(model, load, self.workers or 1) for model in models for load in self._loads()]
        streams, own_file = max(level.width for level in levels), self.prompts or self.trace
        for options in (each.target.options for each in ClientGroup.of(client).clients.values()) if client else ():
            refuse_unmeasurable(parse_slos(self.limits), Replies.under(options.api, options.of_body))
            if self.turns > 1 and options.api in INPUT_ONLY_APIS:
                raise SettingsError(f"--api {options.api} gives no reply to continue from. Leave out --turns.")
        if client and (self.workers or self.scheduler):
            from metax_bench.suites.capacity.traffic.cluster import access_to, open_cluster

            access = access_to(ClientGroup.of(client))
            if self.scheduler:
                with open_cluster(access, self.scheduler, self.workers, streams):
                    pass  # every worker can take part
            streams = 1 if self.scheduler else math.ceil(streams / (self.workers or 1))
        fitting = self._fit_blocks(models, ClientGroup.of(client)) if client else ()
        blocks = self._workload.block_tokens
        return Work(
            blocks=[*(block for level in levels for block in self._blocks(level)), *fitting],
            scaffold={"block_tokens": blocks} if blocks else None,
            measurements=measurement_names(parse_slos(self.limits), self.turns),
            data_sha256=json_sha256(self._workload.rows if own_file else self._workload.script("measure", 0)),
            unmodified=not own_file and self.cache == "cold",
            tokens_per_call=self._workload.tokens_per_call(),
            streams=streams,
        )

    def prepare(self, job: "Job") -> None:
        """Fit the text to each model, once: a resumed run goes on with the text that it began with."""
        self._fits = fits = read_fits(job.folder)
        lengths, begun = self._workload.generated_lengths(), {attempt.model for attempt in read_attempts(job.folder)}
        called = {block.model for block in job.plan.work if block.phase == FIT_PHASE}
        for model in (model for model in job.plan.models if lengths and model not in {*fits, *begun}):
            count = Counter(job, model, by_calls=model in called, cold=self._workload.cold)
            fit = find_fit(count, "calls" if count.by_calls else "tokenize", self.text, lengths, self.turns > 1)
            if job.stopped:
                return
            if model not in job.refused:
                fits[model] = fit
                save_fits(job.folder, fits)

    def run(self, job: "Job") -> None:
        attempts = read_attempts(job.folder)
        with self._cluster(job) as cluster:
            while turns := self._next_levels(job, attempts):
                for model, load in turns:
                    if not job.stopped:
                        self._measure(job, self._level(model, load, cluster.size if cluster else 1), attempts, cluster)

    def _next_levels(self, job: "Job", attempts: list[LevelAttempt]) -> list[tuple[str, float]]:
        """A level for each target that lacks one, so that targets take turns. On one target, models go in order."""
        turns: dict[str | None, tuple[str, float]] = {}
        for model in () if job.stopped else job.plan.models:
            target = job.plan.split(model)[1]
            if target not in turns and model not in job.refused and (load := self._next_load(job, model, attempts)):
                turns[target] = model, load
        return list(turns.values())

    def _cluster(self, job: "Job") -> contextlib.AbstractContextManager["Cluster | None"]:
        if not (self.workers or self.scheduler):
            return contextlib.nullcontext()
        from metax_bench.suites.capacity.traffic.cluster import access_to, open_cluster

        return open_cluster(access_to(job.clients), self.scheduler, self.workers)

    def _next_load(self, job: "Job", model: str, attempts: list[LevelAttempt]) -> float | None:
        if not self.search:
            finished = {attempt.group for attempt in attempts if attempt.model == model and attempt.finished}
            return next((load for load in self._loads() if group_name(self.axis, load) not in finished), None)
        from metax_bench.analysis.evaluation import Evidence
        from metax_bench.suites.capacity.levels import measured_levels, verdicts

        return next_load(self._loads(), verdicts(measured_levels(Evidence.load(job.folder)), model))

    def _measure(self, job: "Job", level: Level, attempts: list[LevelAttempt], cluster: "Cluster | None") -> None:
        """A level that was cut short is measured again from its start: two halves do not make a steady state."""
        level.attempt += sum((attempt.model, attempt.group) == (level.model, level.group) for attempt in attempts)
        if level.attempt > MOST_ATTEMPTS:
            return job.stop(Flag.of("level_given_up", group=level.group, times=MOST_ATTEMPTS))
        attempt = LevelAttempt(model=level.model, group=level.group, attempt=level.attempt)
        if cluster:
            attempt.clocks = job.wait(cluster.clocks(job, level))
        attempts.append(attempt)
        save_attempts(job.folder, attempts)
        with short_collections():  # again, for what the search has imported
            job.wait(cluster.run_level(job, level, attempt.clocks) if cluster else run_level(job, level))
        attempt.finished = not job.stopped and level.model not in job.refused
        return save_attempts(job.folder, attempts)
