"""Recording a program, from the plan to the seal."""

import asyncio
import contextlib
import dataclasses
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from metax_bench.client.chat import MetaXClient
from metax_bench.client.group import ClientGroup, open_targets
from metax_bench.client.options import RequestOptions
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.evidence.encoding import sha256
from metax_bench.evidence.flags import Flag
from metax_bench.evidence.plan import Plan
from metax_bench.evidence.signing import signing_key
from metax_bench.load.job import Job
from metax_bench.recorder.requests import check_options
from metax_bench.recording.gateway import ProgramRecorder
from metax_bench.recording.names import MOST_CALLS, PROGRAM, RECORD, ProgramEnd
from metax_bench.recording.planning import Recording, open_plan
from metax_bench.recording.process import SIGNALLED, Process, environment
from metax_bench.recording.signals import on_ending_signals, undisturbed
from metax_bench.run.launches import launches_of
from metax_bench.run.measuring import measure
from metax_bench.run.options import RunOptions
from metax_bench.run.planning import start
from metax_bench.run.reporting import Run, analyse
from metax_bench.suites.base import Work

CANNOT_RUN, INTERRUPTED = 126, SIGNALLED + 2  # as a shell has them
STREAMS = 256


class NoProgramError(MetaXError):
    exit_code = 127


@dataclasses.dataclass(kw_only=True)
class Program(Recording):
    name = RECORD

    command: Sequence[str]
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        first = self.command[0]
        if not (found := shutil.which(first)):
            # What does not look like a program's name may be KEY=secret.
            which = first if re.fullmatch(r"[\w./\\ -]+", first) else "that was named"
            cure = (
                "It is not executable." if Path(first).is_file() else "To set a variable or use a pipe, run env or sh."
            )
            raise NoProgramError(f"Cannot run the program {which}. {cure}")
        self._process, self.exit_code = Process(found, self.command), INTERRUPTED

    def settings(self) -> dict[str, Any]:
        """Arguments may hold secrets and paths, so none is published."""
        name = os.fsencode(Path(self.command[0]).name).decode(errors="replace")
        return {PROGRAM: name, "max_calls": self.max_calls, "max_tokens": self.max_tokens}

    def resolve(self, models: list[str], client: MetaXClient | ClientGroup | None) -> Work:
        # Equal for one author's equal commands. As it takes the private key, no reader can try guesses against it.
        mark = sha256(signing_key().sign(b"\0".join([b"metax-bench command", *map(os.fsencode, self.command)])))
        return dataclasses.replace(super().resolve(models, client), scaffold={"command": mark}, streams=STREAMS)

    def run(self, job: Job) -> None:
        recorder = ProgramRecorder(job, self.max_calls, self.max_tokens)
        try:
            with on_ending_signals(self._process.pass_on):
                job.wait(self._serve(job, recorder))
        finally:
            end = ProgramEnd(exit_code=self.exit_code, refused=recorder.refused, capped=recorder.capped)
            job.folder.observe(PROGRAM, end)
        if recorder.over_limit:
            job.stop(Flag.of("calls_spent", most=self.max_calls))
        if self._process.interrupted and self.exit_code:
            job.stop(Flag("interrupted"))

    async def _serve(self, job: Job, recorder: ProgramRecorder) -> None:
        async with recorder.serving() as url:
            try:
                variables = environment(job.client.target, url, recorder.key)
                self.exit_code = await asyncio.to_thread(self._process.run, variables)
            except OSError as error:
                self.exit_code = CANNOT_RUN
                job.stop(Flag.of("not_started", cause=error.strerror))
            if self._process.interrupted:  # a child of the program may still be waiting for a reply
                recorder.cancel()


@contextlib.contextmanager
def _planned(program: Program, options: RunOptions) -> Iterator[tuple[Plan, MetaXClient]]:
    with open_targets(options.target, options.api_key_env, options.proxy, RequestOptions(**options.given())) as group:
        client = ClientGroup.of(group).first
        check_options(client.target.options, "a recorded program")
        client.log.check()
        client.models()  # a wrong address or key shows before the program starts
        yield open_plan(program, client, options), client


def record(
    command: Sequence[str],
    options: RunOptions,
    max_calls: int = MOST_CALLS,
    max_tokens: int | None = None,
    ask: Callable[[str], bool] | None = None,
) -> tuple[Run, int]:
    """Run a program through the recorder. Returns the sealed run, and the program's exit code."""
    if len(options.target) > 1:
        raise SettingsError("A program has one base URL, so record takes one target. Give --target once.")
    program = Program(command=command, max_calls=max_calls, max_tokens=max_tokens)

    def rehearse() -> None:
        with _planned(program, options):
            pass

    with launches_of(options, rehearse, ask), _planned(program, options) as (plan, client):
        folder = start(plan, options.out, yes=True, timestamp=options.timestamp)
        measure(folder, program, client, probes=options, progress=lambda done, total: None)
    with undisturbed():
        return analyse(folder, None, options.output, seal_partial=True, timestamp=options.timestamp), program.exit_code
