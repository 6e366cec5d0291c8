"""`metax-bench down`."""

import sys
from collections.abc import Sequence

from metax_bench.cli.parsing import invoke
from metax_bench.errors import SettingsError
from metax_bench.text import printable


def down(*ids: str, dry_run: bool = False, forget: bool = False) -> int:
    """Remove what a target's `up` command left behind, by running the `down` that was written down before it.

    Args:
        ids: The leftovers to remove, as doctor lists them. Default: all.
        dry_run: List them, and run nothing.
        forget: Only strike out the named ones, which you have removed yourself.
    """
    from metax_bench.launch.ledger import entries

    found, problems = entries()
    if {*ids} - {entry.id for entry in found}:
        known = ", ".join(entry.id for entry in found) or "nothing"
        raise SettingsError(f"An id is not in the ledger, which has: {known}.")
    if forget and not ids:
        raise SettingsError("--forget needs the id of what you have removed. To list them: metax-bench down --dry-run")
    for entry in (entry for entry in found if entry.id in ids or not ids):
        if entry.in_use:
            print(f"In use by a run, which will remove it: {entry}")
            problems += [f"{entry.id} is in use. Stop its run."] if ids else []
        elif dry_run:
            print(f"Left over: {entry}")
        elif forget:
            entry.forget()
            print(f"Struck out {entry.id}.")
        else:
            print(f"Removing {entry}", flush=True)
            problems += filter(None, [entry.remove()])
    if not found:
        print("Nothing is left over.")
    for problem in problems:
        print(printable(f"metax-bench: {problem}"), file=sys.stderr)
    return 1 if problems else 0


def main(arguments: Sequence[str]) -> int:
    return invoke(down, "down", arguments)
