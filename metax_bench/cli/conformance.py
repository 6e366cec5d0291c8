"""`metax-bench conformance`."""

import shlex
import sys
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from metax_bench import plugins
from metax_bench.cli.parsing import invoke, with_flags
from metax_bench.diagnostics.checklist import Check, passed
from metax_bench.errors import SettingsError
from metax_bench.run.options import RunOptions

HELP = """Usage: metax-bench conformance [NAME [FLAGS]] [--json]

Check a plug-in, or with no name every one that is installed.

A suite is run on the simulator, with the flags of its own example unless you give others. It must keep to its own
namespace, mark as official only the benchmark's own verdict, give the same result on re-scoring, resume, report a
partial run and publish no path."""


def _suite_checks(name: str, flags: Sequence[str]) -> Iterator[Check]:
    from metax_bench.diagnostics.conformance import check_declaration, check_run

    yield (declared := check_declaration(name))
    if declared.verdict != "ok":
        return
    kind, given = plugins.load("suites", name), {}

    def collect(**settings: Any) -> int:
        given.update(settings)
        return 0

    try:
        invoke(with_flags(collect, kind, RunOptions), f"run {name}", flags or shlex.split(kind.example))
        suite, options = kind.pick(given), RunOptions.pick(given)
    except SettingsError as error:
        if flags:
            raise
        yield Check("runs", "failed", f"Its example, {kind.example}, is refused: {error}")
        return
    if flags and options.target not in ((), ("sim",)):
        raise SettingsError("conformance calls only the simulator. Leave out --target.")
    yield from check_run(suite, options)


def _chosen(name: str | None) -> list[tuple[plugins.Kind, str]]:
    """An evaluator, layout or comparison that has its suite's name is checked with that suite."""
    every = [(kind, each) for kind in typing.get_args(plugins.Kind) for each in sorted(plugins.installed(kind))]
    own = [(k, n) for k, n in every if k not in ("evaluators", "layouts", "comparisons") or ("suites", n) not in every]
    if chosen := [(kind, each) for kind, each in own if name in (None, each)]:
        return chosen
    raise SettingsError(f"No plug-in is called {name!r}. See metax-bench list.")


def main(arguments: Sequence[str]) -> int:
    if {"-h", "--help"} & {*arguments}:
        print(HELP)
        return 0
    from metax_bench.cli.output import print_json
    from metax_bench.diagnostics.conformance import check_plugin

    as_json, words = "--json" in arguments, [word for word in arguments if word != "--json"]
    results, failed = [], []
    for kind, name in _chosen(words[0] if words else None):
        checks = list(_suite_checks(name, words[1:]) if kind == "suites" else check_plugin(kind, name))
        conforms = all(check.verdict == "ok" for check in checks)
        results.append({"kind": kind, "name": name, "passed": conforms, "checks": checks})
        if not (conforms if words else passed(checks)):  # a suite that was asked for by name may not be skipped
            failed.append(name)
        if not as_json:
            print(f"{name} ({kind.removesuffix('s')})", *checks, sep="\n  ", flush=True)
    if as_json:
        print_json({"passed": not failed, "plugins": results})
    if failed:
        print(f"metax-bench: Did not pass: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0
