"""`metax-bench study`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metax_bench.cli.parsing import invoke, with_flags
from metax_bench.cli.run import Printing
from metax_bench.study.options import StudyOptions

if TYPE_CHECKING:
    from metax_bench.evidence.summary import Summary
    from metax_bench.run.options import RunOptions
    from metax_bench.study.file import StudyFile
    from metax_bench.suites.base import Suite


def study(file: Path, /, **given: Any) -> int:
    """Run several suites on several targets, and write one page that says which to choose and how many cards it takes.

    Args:
        file: The study, in YAML. data/study.yaml is an example.
    """
    from metax_bench.study.file import read_study

    return _carry_out(read_study(file), StudyOptions.pick(given), Printing.pick(given))


def sweep(suite: "Suite", options: "RunOptions", printing: Printing) -> int:
    """`metax-bench run`, where a target has a sweep. --assert fails it if no combination meets the gates."""
    from metax_bench.study.of_run import study_of

    return _carry_out(*study_of(suite, options), printing, options.output, gated=bool(options.thresholds))


def _carry_out(
    asked: "StudyFile", options: StudyOptions, printing: Printing, output: Path | None = None, gated: bool = False
) -> int:
    from metax_bench.cli.output import ask, print_json, show_run
    from metax_bench.run.reporting import analyse
    from metax_bench.study.planning import planned_study
    from metax_bench.study.running import measure_study, taken_up
    from metax_bench.text import printable

    if not printing.dry_run:
        run = analyse(measure_study(asked, options, ask), options.language, output, timestamp=options.timestamp)
        return show_run(run, printing.json) or _show_shortfall(run.summary, gated)
    with planned_study(asked, options) as whole:
        planned = whole.left_of(taken_up(whole, options.resume, options.out)) if options.resume else whole
        if printing.json:
            plans = {name: run.plan for name, run in planned.runs.items()}
            print_json({"calls": planned.calls, "most_cost": planned.most_cost, "plan": planned.plan, "runs": plans})
        else:
            print(printable(planned.quote()))
    return 0


def _show_shortfall(summary: "Summary", gated: bool) -> int:
    """A study that was finished may still have nothing to show."""

    def holds(name: str) -> list[object]:
        return [each.value for each in summary.measurements if each.name == f"study.{name}"]

    say = summary.language
    if sum(map(bool, holds("failed"))) == len(holds("recommended")) > 0:
        cause = say("Every server failed.", "所有服务器都发生了故障。")
    elif gated and not any(holds("qualifies")):
        cause = say("No combination met the thresholds.", "没有任何组合达到阈值。")
    else:
        return 0
    print(f"metax-bench: {cause}", file=sys.stderr)
    return 1


_WITH_FLAGS = with_flags(study, StudyOptions, Printing)


def main(arguments: Sequence[str]) -> int:
    return invoke(_WITH_FLAGS, "study", arguments)
