"""The `metax-bench` command. Each command's module is imported only when that command runs."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from metax_bench.errors import MetaXError, SettingsError
from metax_bench.text import printable

# Each has a module of its name here, whose `main` takes the remaining arguments and returns the exit code.
COMMANDS = {
    "run": "Run any suite; the bare command is `run latency`.",
    "report": "Rebuild, or score again, from a run's folder or from logs.",
    "sim": "Serve the simulator for other programs.",
}


def dispatch(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    first, *rest = arguments or [""]
    try:
        if first in COMMANDS:
            return int(import_module(f"{__name__}.{first}").main(rest))
        if first and not first.startswith("-"):
            raise SettingsError(f"There is no command {first!r}. The commands: {', '.join(COMMANDS)}.")
        from metax_bench.cli.run import bare

        return bare(arguments, COMMANDS)
    except MetaXError as error:
        print(printable(f"metax-bench: {error}"), file=sys.stderr)
        return error.exit_code
    except OSError as error:
        print(printable(f"metax-bench: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("metax-bench: interrupted.", file=sys.stderr)
        return 1


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow locale must not cost the user a result
    sys.exit(dispatch(sys.argv[1:]))
