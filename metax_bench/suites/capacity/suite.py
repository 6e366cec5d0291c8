"""The capacity suite: levels of load, one after another, from a list or chosen by a search."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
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
from metax_bench.suites.capacity.attempts import LevelAttempt, is_soak, read_attempts, save_attempts
from metax_bench.suites.capacity.names import measurement_names
from metax_bench.suites.capacity.search import ladder, next_load
from metax_bench.suites.capacity.settings import CapacitySettings
from metax_bench.suites.capacity.shapes import group_name, lengths_of
from metax_bench.suites.capacity.slos import Slo, calls_needed, refuse_unmeasurable
from metax_bench.suites.capacity.traffic.level import Level, run_level
from metax_bench.suites.capacity.traffic.prompts import PromptRow, block_tokens, read_prompts, read_trace
from metax_bench.suites.capacity.traffic.resuming import go_on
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

NextLoad = Callable[[str, str | None], float | None]  # of a model and a shape; None once they have all their levels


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
    def _workloads(self) -> dict[str | None, Workload]:
        """By shape."""
        rows = read_trace(self.trace) if self.trace else read_prompts(self.prompts) if self.prompts else [PromptRow()]
        if (blocks := block_tokens(rows)) and self.shared_prefix:
            raise SettingsError(
                f"The hash_ids of {self.trace} say which prefixes are shared. Leave out --shared-prefix."
            )
        usual = Workload(
            rows=rows,
            text=self.text,
            input_tokens=self.input_tokens or 0,
            max_tokens=self.max_tokens or 0,
            prefix_share=self.shared_prefix,
            block_tokens=blocks,
            turns=self.turns,
            ignore_eos=self.ignore_eos,
            cold=self.cache == "cold",
            seed=self.seed,
        )
        shaped: dict[str | None, Workload] = {
            shape: dataclasses.replace(usual, input_tokens=lengths_of(shape)[0], max_tokens=lengths_of(shape)[1])
            for shape in self.shapes
        }
        return shaped or {None: usual}

    @cached_property
    def _generated_lengths(self) -> list[int]:
        return sorted({length for workload in self._workloads.values() for length in workload.generated_lengths()})

    @cached_property
    def _every_limit(self) -> list[Slo]:
        return [limit for shape in self._workloads for limit in self.limits_for(shape)]

    @cached_property
    def _fits(self) -> dict[str, Fit]:
        """By model, once the run has found them."""
        return {}

    def _fewest(self, shape: str | None) -> int:
        return calls_needed(self.limits_for(shape)) + 1  # one to spare, for a round 60 or 300

    def _loads(self) -> list[float]:
        """Every load that the run may measure."""
        loads: tuple[float, ...] = getattr(self, self.axis) or (1,)
        if self.axis == "concurrency" and not self.concurrency:
            most = self.runs or SEARCH_TOP
            loads = (1, min(most, SEARCH_TOP)) if self.search else tuple(load for load in SWEEP if load <= most)
        named = [float(f"{load:.10g}") for load in dict.fromkeys(loads)]  # as their groups' names will read back
        return ladder(min(named), max(named), self.axis == "concurrency") if self.search else named

    def _level(self, model: str, load: float, processes: int = 1, shape: str | None = None) -> Level:
        closed = self.axis == "concurrency"
        count, fit = self._count(load, shape), self._fits.get(model)
        ramping = (self._most_in(self.ramp, load, shape) if closed else ramp_count(load, self.ramp)) if self.ramp else 0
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
            workload=dataclasses.replace(self._workloads[shape], fit=None if fit and fit.fault else fit),
            shape=shape,
            every_chunk=any(limit.needs_every_chunk for limit in self.limits_for(shape)),
        )

    def _count(self, load: float, shape: str | None) -> int:
        if self.axis == "concurrency":
            if self.duration:
                return self.runs or self._most_in(self.duration, load, shape)
            return self.runs or max(self._fewest(shape), CALLS_A_USER * int(load))
        if self.axis == "speed":
            times = [prompt.at / load for prompt in self._workloads[shape].rows[: self.runs]]
            if min(times[-1], self.duration or math.inf) > LONGEST_REPLAY_S:
                raise SettingsError(
                    f"Replaying {self.trace} would take {times[-1] / 3600:,.0f} hours. If its times are milliseconds, "
                    "name their column timestamp_ms; else use --speed, or take its beginning with --duration."
                )
            return sum(at < (self.duration or math.inf) for at in times)
        if self.duration:
            return min(max(1, round(load * self.duration)), self.runs or sys.maxsize)
        return self.runs or max(self._fewest(shape), round(SECONDS_A_RATE * load))

    def _most_in(self, seconds: float, users: float, shape: str | None) -> int:
        """A cap on the conversations that a closed loop can begin in so long."""
        a_second = max(1, FASTEST_TOKENS_PER_S / self._workloads[shape].max_tokens / self.turns)
        return int(users) * (1 + math.ceil(seconds * a_second))

    def _blocks(self, level: Level) -> Iterator[Block]:
        by_the_clock = is_soak(self.duration) or (self.duration and self.axis == "concurrency")
        known = not (self.search or self.turns > 1 or by_the_clock)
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
        return fit_blocks(models if self._generated_lengths else [], clients, probes)

    def resolve(self, models: list[str], client: "MetaXClient | ClientGroup | None") -> Work:
        levels = [
            self._level(model, load, self.workers or 1, shape)
            for model, shape, load in product(models, self._workloads, self._loads())
        ]
        streams, own_file = max(level.width for level in levels), self.prompts or self.trace
        for options in (each.target.options for each in ClientGroup.of(client).clients.values()) if client else ():
            refuse_unmeasurable(self._every_limit, Replies.under(options.api, options.of_body))
            if self.turns > 1 and options.api in INPUT_ONLY_APIS:
                raise SettingsError(f"--api {options.api} gives no reply to continue from. Leave out --turns.")
            if self.shapes and {"max_tokens", "max_completion_tokens"} & {*(options.of_body.get("extra_body") or ())}:
                raise SettingsError("--shapes sets the cap on each reply. Leave it out of --extra-body.")
            if options.api in INPUT_ONLY_APIS and any(lengths_of(shape)[1] > 1 for shape in self.shapes):
                raise SettingsError(f"--api {options.api} writes no reply. Give --shapes an output of 1, as in 512/1.")
        if client and (self.workers or self.scheduler):
            from metax_bench.suites.capacity.traffic.cluster import access_to, open_cluster

            access = access_to(ClientGroup.of(client))
            if self.scheduler:
                with open_cluster(access, self.scheduler, self.workers, streams):
                    pass  # every worker can take part
            streams = 1 if self.scheduler else math.ceil(streams / (self.workers or 1))
        fitting = self._fit_blocks(models, ClientGroup.of(client)) if client else ()
        workloads = list(self._workloads.values())
        blocks, scripts = workloads[0].block_tokens, (workload.script("measure", 0) for workload in workloads)
        read, written = zip(*(workload.tokens_per_call() for workload in workloads), strict=True)
        return Work(
            blocks=[*(block for level in levels for block in self._blocks(level)), *fitting],
            scaffold={"block_tokens": blocks} if blocks else None,
            measurements=measurement_names(self._every_limit, self.turns, is_soak(self.duration)),
            data_sha256=json_sha256(workloads[0].rows if own_file else [turn for script in scripts for turn in script]),
            unmodified=not own_file and self.cache == "cold",
            tokens_per_call=(max(read), max(written)),
            streams=streams,
        )

    def prepare(self, job: "Job") -> None:
        """Fit the text to each model, once: a resumed run goes on with the text that it began with."""
        self._fits = fits = read_fits(job.folder)
        lengths, begun = self._generated_lengths, {attempt.model for attempt in read_attempts(job.folder)}
        called = {block.model for block in job.plan.work if block.phase == FIT_PHASE}
        for model in (model for model in job.plan.models if lengths and model not in {*fits, *begun}):
            count = Counter(job, model, by_calls=model in called, cold=self.cache == "cold")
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
                for model, shape, load in turns:
                    if not job.stopped:
                        level = self._level(model, load, cluster.size if cluster else 1, shape)
                        self._measure(job, level, attempts, cluster)

    def _next_levels(self, job: "Job", attempts: list[LevelAttempt]) -> list[tuple[str, str | None, float]]:
        """A level for each target that lacks one, so that targets take turns. On one target, models go in order."""
        if job.stopped:
            return []
        next_of, turns = self._searching(job) if self.search else self._sweeping(attempts), {}
        for model, shape in product(job.plan.models, self._workloads):
            target = job.plan.split(model)[1]
            if target not in turns and model not in job.refused and (load := next_of(model, shape)):
                turns[target] = model, shape, load
        return list(turns.values())

    def _cluster(self, job: "Job") -> contextlib.AbstractContextManager["Cluster | None"]:
        if not (self.workers or self.scheduler):
            return contextlib.nullcontext()
        from metax_bench.suites.capacity.traffic.cluster import access_to, open_cluster

        return open_cluster(access_to(job.clients), self.scheduler, self.workers)

    def _sweeping(self, attempts: list[LevelAttempt]) -> NextLoad:
        finished = {(attempt.model, attempt.group) for attempt in attempts if attempt.finished}
        return lambda model, shape: next(
            (load for load in self._loads() if (model, group_name(self.axis, load, shape)) not in finished), None
        )

    def _searching(self, job: "Job") -> NextLoad:
        from metax_bench.analysis.evaluation import Evidence
        from metax_bench.suites.capacity.levels import measured_levels, verdicts

        levels = measured_levels(Evidence.load(job.folder))
        return lambda model, shape: next_load(self._loads(), verdicts(levels, model, shape))

    def _measure(self, job: "Job", level: Level, attempts: list[LevelAttempt], cluster: "Cluster | None") -> None:
        """A short level that was cut is measured again from its start: two halves do not make a steady state."""
        level.attempt += sum((attempt.model, attempt.group) == (level.model, level.group) for attempt in attempts)
        if level.attempt > MOST_ATTEMPTS:
            return job.stop(Flag.of("level_given_up", group=level.group, times=MOST_ATTEMPTS))
        attempt = LevelAttempt(model=level.model, group=level.group, attempt=level.attempt)
        if cluster:
            attempt.clocks = job.wait(cluster.clocks(job, level))
        attempt.continues = go_on(job.folder, level, attempts)
        attempts.append(attempt)
        save_attempts(job.folder, attempts)
        with short_collections():  # again, for what the search has imported
            job.wait(cluster.run_level(job, level, attempt.clocks) if cluster else run_level(job, level))
        attempt.finished = not job.stopped and level.model not in job.refused
        return save_attempts(job.folder, attempts)
