"""Running one trial, by a direct call or by a fresh process, and saving it as an operation."""

import contextlib
import dataclasses
import re
import uuid
from pathlib import Path

import msgspec
import psutil

from metax_bench.client.failures import explained
from metax_bench.client.request import Request
from metax_bench.client.result import SURELY_SECRET
from metax_bench.client.targets import redact, spellings
from metax_bench.client.usage import tokens
from metax_bench.client.wire.exchange import milliseconds
from metax_bench.evidence.encoding import sha256, timestamp
from metax_bench.evidence.record import Operation
from metax_bench.suites.clis.adapters.base import Cli, Launch, Printed
from metax_bench.suites.clis.lane import Lane
from metax_bench.suites.clis.process import Exit, run_process, scratch_folder
from metax_bench.suites.clis.recorder import TrialRecorder, described
from metax_bench.suites.clis.task import LabelledText
from metax_bench.suites.clis.trial import PACKAGES, TRIAL_PHASE, Trial

_LOCAL_PATH = re.compile(r"""(?:file://|(?<![\w/:.])(?:/(?!v1/)|[A-Za-z]:\\))[^\s"'`/\\]*[/\\][^\s"'`)]*""")


@dataclasses.dataclass(kw_only=True)
class Rules:
    """What every trial of a run shares."""

    effort: str | None
    max_tokens: int
    max_requests: int
    timeout_s: float
    sign_in: bool
    shared: Path


def _load() -> float:
    """The load average for each core."""
    try:
        return round(psutil.getloadavg()[0] / (psutil.cpu_count() or 1), 2)
    except (RuntimeError, OSError):  # Windows' performance counters may be switched off
        return 0.0


class Attempt:
    """Until it has an outcome it counts as cancelled, so that resuming makes it again."""

    def __init__(
        self, lane: Lane, rules: Rules, case: LabelledText, repeat: int, prompt: str, nonce: str | None
    ) -> None:
        self._lane, self._rules, self._nonce, self._plain = lane, rules, nonce, prompt
        self._prompt = f"{nonce}\n{prompt}" if nonce else prompt
        self._hidden = [nonce] if nonce else []  # what an answer may echo, but the evidence must not hold
        self.trial = Trial(
            case=case.name,
            repeat=repeat,
            expected=case.label,
            prompt_bytes=len(self._prompt.encode()),
            nonce_sha256=nonce and sha256(nonce),
            load=_load(),
        )
        self._ms: float | None = None
        self._failure: tuple[str, str] | None = ("cancelled", "The run stopped during this trial.")

    async def run(self, cli: Cli | None, item: str, attempt: int) -> None:
        lane, began = self._lane, timestamp()
        if not (cli and self._rules.sign_in):
            await lane.client.pool.connect_ahead(1)  # so that no provider's time holds our own handshake
        try:
            await (self._spawn(cli) if cli else self._call())
        finally:
            kind, error = self._failure or (None, None)
            hidden = spellings(self._hidden)
            self.trial.answer = self.trial.answer and redact(self.trial.answer, hidden, SURELY_SECRET)
            operation = Operation(
                id=uuid.uuid4().hex,
                timestamp=began,
                model=lane.model,
                total_ms=self._ms,
                ok=kind is None,
                error=error and redact(error, hidden),
                error_kind=kind,
                item=item,
                attempt=attempt,
                phase=TRIAL_PHASE,
                group=lane.provider,
                settled=kind != "cancelled",
                detail=msgspec.to_builtins(self.trial),
            )
            lane.job.write_operation(operation)

    async def _call(self) -> None:
        request = Request(
            model=self._lane.model,
            messages=[{"role": "user", "content": self._plain}],
            parameters={"max_tokens": self._rules.max_tokens, "reasoning_effort": self._rules.effort},
            nonce=self._nonce,
        )
        sent = described(self._lane.client.prepared(request).body(), self._prompt)
        if (result := await self._lane.call(request, sent, self.trial)) and result.record.settled:
            record = result.record
            self._ms, self.trial.answer = record.total_ms, result.content if record.ok else None
            self._failure = None if record.ok else (str(record.error_kind), str(record.error))

    async def _spawn(self, cli: Cli) -> None:
        rules, recorder, halt = self._rules, None, None
        with scratch_folder() as folder:
            launch = Launch(
                folder=folder, model=self._lane.served_model, effort=rules.effort, max_tokens=rules.max_tokens
            )
            async with contextlib.AsyncExitStack() as stack:
                sign_in = stack.enter_context(cli.sign_in(folder)) if rules.sign_in else None
                if not sign_in:
                    recorder = TrialRecorder(
                        lane=self._lane,
                        trial=self.trial,
                        path=cli.path,
                        prompt=self._prompt,
                        nonce=self._nonce,
                        most_requests=rules.max_requests,
                    )
                    launch.url = await stack.enter_async_context(recorder.serving())
                    launch.key, halt = recorder.key, recorder.halt
                arguments, variables = cli.command(launch)
                variables |= cli.variables(rules.shared) | (sign_in.variables if sign_in else {})
                ended = await run_process(
                    [cli.program, *arguments], variables, folder, self._prompt, rules.timeout_s, halt
                )
            self._hidden += [str(folder), *(sign_in.secrets if sign_in else [launch.key])]
            self._judge(ended, cli.read(launch, ended.stdout), recorder)

    def _judge(self, ended: Exit, printed: Printed, recorder: TrialRecorder | None) -> None:
        trial, rules = self.trial, self._rules
        self._ms, trial.exit_code, trial.answer = milliseconds(ended.seconds), ended.code, printed.answer
        trial.self_reported = tokens(printed.usage)._asdict()
        if recorder and recorder.cut_short:
            return
        if recorder and recorder.over_limit:
            self._failure = "request_limit", f"It wanted more than {rules.max_requests} requests. See --max-requests."
        elif ended.code is None:
            self._failure = "timeout", explained("timeout", f"The process was ended after {rules.timeout_s:g} s")
        elif ended.code or printed.error or printed.answer is None:
            said = printed.error or ended.stderr.decode(errors="replace").strip() or "It printed no answer"
            said = _LOCAL_PATH.sub("…", redact(said, spellings(self._hidden)))
            hint = "" if trial.requests else f" The version that was tested: {PACKAGES[self._lane.provider].install}"
            self._failure = "process", explained("process", f"Exit code {ended.code}: {said}") + hint
        elif recorder and not trial.requests:
            self._failure = "bypassed", "It answered without asking the target. Look for settings that redirect it."
        else:
            self._failure = None
