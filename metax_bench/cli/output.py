"""What commands print of a run, and how they ask for a yes."""

import sys
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from metax_bench.run.reporting import Run


def print_json(value: object) -> None:
    """JSON in ASCII, which survives any locale."""
    import json

    print(json.dumps(msgspec.to_builtins(value), indent=2))


def ask(question: str) -> bool:
    if not sys.stdin or not sys.stdin.isatty():
        return False
    print(f"{question} Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def show_run(run: "Run", as_json: bool) -> int:
    """Print a run's result, doubts and whereabouts, and return the exit code."""
    from metax_bench.report.console import show
    from metax_bench.report.document import Paragraph
    from metax_bench.report.files import opening

    folder, summary, say = run.folder, run.summary, run.summary.language
    if as_json:
        print_json({**msgspec.to_builtins(summary), "folder": str(folder), "seal_sha256": run.seal_sha256})
    else:
        show([*opening(folder, summary), Paragraph("")])
        print(say("Report: ", "报告：") + f"{folder}/{folder.markdown_file.name}")
        if run.seal_sha256:
            print(say("Seal to publish: ", "封印摘要（请公开）：") + run.seal_sha256)
    if not summary.passed:
        from metax_bench.text import one_line

        causes = [flag.message for flag in summary.flags if flag.code in ("partial", "failures")]
        if summary.status == "completed":
            missed = ", ".join(dict.fromkeys(gate.name for gate in summary.gates if not gate.passed))
            causes = [say(f"Thresholds not met: {missed}.", f"未达到阈值：{missed}。")]
        cause = next(iter(causes), say("Nothing succeeded.", "没有任何成功的调用。"))
        print(one_line(f"metax-bench: {cause}"), file=sys.stderr)
    return 1 if _has_left_up(run) or not summary.passed else 0


def _has_left_up(run: "Run") -> bool:
    """A rented server that `down` could not remove goes on costing money, so a build must not pass over it."""
    if all(flag.code != "left_up" for flag in run.summary.flags):
        return False
    from metax_bench.launch.ledger import entries

    left = [entry for entry in entries()[0] if not entry.in_use]
    for entry in left:
        print(f"metax-bench: Still up: {entry}. Remove it with: metax-bench down", file=sys.stderr)
    return bool(left)
