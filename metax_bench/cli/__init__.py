"""The `metax-bench` command. Each command's module is imported only when that command runs."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from metax_bench import plugins
from metax_bench.errors import MetaXError, SettingsError
from metax_bench.text import printable

# Each has a module of its name here, whose `main` takes the remaining arguments and returns the exit code.
COMMANDS = {
    "run": "Run any suite; the bare command runs the default one.",
    "study": "Run several suites on several targets, and say which to choose.",
    "record": "Run any program, and keep its calls as evidence.",
    "report": "Rebuild a report from a run or from logs, or join several runs.",
    "verify": "Check a run's folder, and recompute its numbers.",
    "compare": "Say whether runs are comparable, and how they differ.",
    "serve": "View runs in a browser, or export them as a site.",
    "list": "Show the installed suites and other plug-ins.",
    "doctor": "Check this machine and the settings, without a paid call.",
    "down": "Remove what a target's `up` command left behind.",
    "init": "Write the notebooks and example data into a folder.",
    "sim": "Serve the simulator for other programs.",
    "conformance": "Check a plug-in.",
}


def _prepare_output() -> None:
    """A narrow locale must not cost the user a result.

    Windows gives pipes and files its legacy code page. Its shells expect that, so a Chinese one stays.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            narrow = sys.platform == "win32" and not "测".encode(stream.encoding, "ignore")
            stream.reconfigure(encoding="utf-8" if narrow else None, errors="backslashreplace")


def guarded(command: Callable[[], int], program: str = "metax-bench") -> int:
    """Run a command, and turn its failure into a message and an exit code."""
    _prepare_output()
    try:
        return command()
    except (MetaXError, OSError) as error:
        print(printable(f"{program}: {error}"), file=sys.stderr)
        return error.exit_code if isinstance(error, MetaXError) else 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted.", file=sys.stderr)
        return 1


def commands() -> dict[str, str]:
    """Each command's purpose, with those that suites bring in `metax_bench.commands`."""
    brought = {name: plugins.load("commands", name).__doc__ or "" for name in sorted(plugins.installed("commands"))}
    return COMMANDS | {name: about.partition("\n")[0] for name, about in brought.items()}


def _route(first: str = "", *rest: str) -> int:
    if first in COMMANDS:
        return int(import_module(f"{__name__}.{first}").main(rest))
    from metax_bench.cli.parsing import invoke, without_keys
    from metax_bench.cli.run import bare

    if first in plugins.installed("commands"):
        return invoke(plugins.load("commands", first), first, rest)
    if first and not first.startswith("-"):
        unknown = without_keys(f"There is no command {first!r}.", [first])
        raise SettingsError(f"{unknown} The commands: {', '.join(commands())}.")
    return bare([first, *rest] if first else rest, commands() if {"-h", "--help"} & {first, *rest} else {})


def dispatch(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    return guarded(lambda: _route(*arguments))


def spare_collections() -> None:
    """For a process of our own. Collecting among the libraries, as they load and at exit, adds a fifth to a short run."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def main() -> None:
    # A job that is stopped, or loses its terminal, still gets its partial report.
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), signal.default_int_handler)
    spare_collections()
    sys.exit(dispatch(sys.argv[1:]))
