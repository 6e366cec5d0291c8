"""`metax-bench run SUITE`, and the bare command."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metax_bench import plugins
from metax_bench.cli.parsing import invoke, with_flags, without_keys
from metax_bench.config.options import Options, hints, members, option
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
        from metax_bench.load.budget import most_cost, quote
        from metax_bench.run.steps import benchmark, work_ahead
        from metax_bench.text import one_line

        given = {**defaults, **(_as_before(kind, given["resume"]) if "resume" in given else {}), **given}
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


def _as_before(kind: type[Suite], folder: Path) -> dict[str, Any]:
    """The flags of a run that is being resumed. Paths and keys are not in its plan, and must be given again."""
    from metax_bench.evidence.folder import RunFolder
    from metax_bench.evidence.plan import called_models
    from metax_bench.evidence.record import ANY_MODEL

    plan = RunFolder.open(folder).plan
    if ANY_MODEL in called_models(plan.work):
        raise SettingsError(
            f"{folder} is a recording, which is never resumed. To close it: metax-bench report {folder} --seal-partial"
        )
    if plan.provenance.suite != kind.name:
        raise SettingsError(
            f"{folder} is a run of {plan.provenance.suite}. Use metax-bench run {plan.provenance.suite}."
        )
    kept = [name for name in plan.settings if name in hints(kind) and Path not in members(hints(kind)[name])]
    specs = [(each.name, each.url if each.kind == "url" else each.kind) for each in plan.endpoints.values()]
    targets = [f"{name}={spec}" if name else spec for name, spec in specs]
    return {
        **{name: plan.settings[name] for name in kept},
        "target": targets,
        "models": plan.models,
        "language": plan.language,
    }
