"""`metax-bench run SUITE`, and the bare command."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metax_bench import plugins
from metax_bench.cli.parsing import invoke, with_flags, without_keys
from metax_bench.config.options import Options, option
from metax_bench.errors import SettingsError
from metax_bench.run.options import RunOptions
from metax_bench.suites import DEFAULT_SUITE
from metax_bench.suites.base import Suite


@dataclasses.dataclass(kw_only=True)
class Printing(Options):
    dry_run: bool = option(False, "Show the calls and their cost, and make none.")
    json: bool = option(False, "Print JSON, for programs.")


def main(arguments: Sequence[str]) -> int:
    name, *rest = arguments or [""]
    if not name or name.startswith("-"):
        usage = f"Usage: metax-bench run SUITE [OPTIONS]. The suites: {', '.join(sorted(plugins.installed('suites')))}."
        if name not in ("-h", "--help"):
            raise SettingsError(usage)
        print(usage, "For a suite's options: metax-bench run SUITE --help", sep="\n")
        return 0
    try:
        kind = plugins.load("suites", name)
    except SettingsError as error:
        known = name in plugins.installed("suites")
        raise (error if known else SettingsError(without_keys(str(error), [name]))) from None
    return _run(kind, f"run {name}", rest, inspect.getdoc(kind) or "")


def bare(arguments: Sequence[str], commands: Mapping[str, str]) -> int:
    listing = "\n".join(f"  {name:12} {purpose}" for name, purpose in commands.items())
    about = f"Measure the speed of LLMs on MetaX GPUs, and leave evidence that a stranger can check.\n\n{listing}"
    return _run(plugins.load("suites", DEFAULT_SUITE), "", arguments, about, output=Path("benchmark.md"))


def _run(kind: type[Suite], name: str, arguments: Sequence[str], about: str, **defaults: object) -> int:
    def command(**given: Any) -> int:
        from metax_bench.cli.output import ask, print_json, show_run
        from metax_bench.client.group import has_sweep
        from metax_bench.load.budget import most_cost, quote
        from metax_bench.run.steps import as_before, benchmark, work_ahead
        from metax_bench.text import one_line

        if has_sweep(given.get("target", ())) and kind.needs_target:
            from metax_bench.cli.study import sweep

            return sweep(kind.pick(given), RunOptions.pick({**defaults, **given}), Printing.pick(given))
        given = {**defaults, **(as_before(kind, given["resume"]) if "resume" in given else {}), **given}
        suite, options, printing = kind.pick(given), RunOptions.pick(given), Printing.pick(given)
        if not printing.dry_run:
            return show_run(benchmark(suite, options, ask=ask), printing.json)
        plan = work_ahead(suite, options)
        if printing.json:
            print_json({"calls": plan.max_calls, "most_cost": most_cost(plan), "plan": plan})
        else:
            print(one_line(quote(plan, "What is left" if options.resume else "The plan")))
        return 0

    return invoke(with_flags(command, kind, RunOptions, Printing, **defaults), name, arguments, about)
