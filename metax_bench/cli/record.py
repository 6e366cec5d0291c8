"""`metax-bench record`."""

import contextlib
import dataclasses
import inspect
import sys
from collections.abc import Sequence
from typing import Any

from metax_bench.attribution.probes.options import ProbeOptions
from metax_bench.cli.parsing import invoke, with_flags
from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError
from metax_bench.recording.names import CAP_UNDER_BUDGET, MOST_CALLS
from metax_bench.run.options import RunOptions

USAGE = "metax-bench record [OPTIONS] -- COMMAND…"
ABOUT = f"""Run any program, and keep its calls as evidence: {USAGE}

OPENAI_BASE_URL and OPENAI_API_KEY lead it to a recorder that holds the real key. The exit code is the program's."""

# The flags of a run that mean something here. Any other is refused.
SHARED = {
    *("target", "api_key_env", "proxy", "out", "output", "language", "label", "thresholds", "prices", "budget"),
    *("timestamp", "yes", "temperature", "ignore_eos", "extra_body", "header", "cert_sha256"),
    *(field.name for field in dataclasses.fields(ProbeOptions)),
}


@dataclasses.dataclass(kw_only=True)
class Limits(Options):
    models: tuple[str, ...] = option((), "A model that the program may call; repeat it. Default: any.", flag="--model")
    max_calls: int = option(MOST_CALLS, "Refuse the program's requests after this many.", least=1)
    max_tokens: int | None = option(
        None, f"The cap for requests that set none. Default: {CAP_UNDER_BUDGET} where --budget needs one.", least=1
    )


def main(arguments: Sequence[str]) -> int:
    divide = arguments.index("--") if "--" in arguments else len(arguments)
    flags, command = arguments[:divide], arguments[divide + 1 :]
    if not command and not {"-h", "--help"} & set(flags):
        raise SettingsError(f"Name the program after two dashes: {USAGE}")

    def record(**given: Any) -> int:
        from metax_bench.cli.output import ask, show_run
        from metax_bench.recording.program import record

        limits = Limits.pick(given)
        run, code = record(command, RunOptions.pick(given), limits.max_calls, limits.max_tokens, ask)
        with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(OSError):  # the terminal may be gone
            show_run(run, as_json=False)
        return code or int(bool(run.summary.gates) and not run.summary.passed)

    signature = inspect.signature(with_flags(record, Limits, RunOptions))
    own = SHARED | {field.name for field in dataclasses.fields(Limits)}
    record.__signature__ = signature.replace(parameters=[p for p in signature.parameters.values() if p.name in own])  # type: ignore[attr-defined]
    return invoke(record, "record", flags, ABOUT)
