"""`metax-bench study`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from metax_bench.cli.parsing import invoke, with_flags
from metax_bench.cli.run import Printing
from metax_bench.study.options import StudyOptions


def study(file: Path, /, **given: Any) -> int:
    """Run several suites on several targets, and write one page that says which to choose and how many cards it takes.

    Args:
        file: The study, in YAML. data/study.yaml is an example.
    """
    from metax_bench.cli.output import ask, print_json, show_run
    from metax_bench.study.file import read_study
    from metax_bench.study.running import planned_study, run_study, taken_up
    from metax_bench.text import printable

    asked, options, printing = read_study(file), StudyOptions.pick(given), Printing.pick(given)
    if not printing.dry_run:
        return show_run(run_study(asked, options, ask), printing.json)
    with planned_study(asked, options) as whole:
        planned = whole.left_of(taken_up(whole, options.resume)) if options.resume else whole
        if printing.json:
            plans = {name: run.plan for name, run in planned.runs.items()}
            print_json({"calls": planned.calls, "most_cost": planned.most_cost, "plan": planned.plan, "runs": plans})
        else:
            print(printable(planned.quote()))
    return 0


_WITH_FLAGS = with_flags(study, StudyOptions, Printing)


def main(arguments: Sequence[str]) -> int:
    return invoke(_WITH_FLAGS, "study", arguments)
