"""`metax-bench list`."""

import contextlib
import dataclasses
import inspect
import typing
from collections.abc import Sequence
from functools import cache

from metax_bench import plugins
from metax_bench.cli.parsing import invoke
from metax_bench.errors import SettingsError
from metax_bench.text import one_line, quoted

COMMANDS: dict[plugins.Kind, str] = {
    "suites": "metax-bench run {name} {example}",
    "evaluators": "metax-bench report DIR",
    "layouts": "metax-bench report DIR",
    "comparisons": "metax-bench compare DIR DIR",
    "metrics": "metax-bench run {suite} --target sim --metric {name}",
    "targets": "metax-bench --target {name}",
}


@dataclasses.dataclass
class Listed:
    kind: str
    name: str
    package: str
    about: str = ""
    command: str | None = None
    error: str | None = None


@cache
def _suite_with_metrics() -> str:
    for name in plugins.installed("suites"):
        with contextlib.suppress(SettingsError):
            if hasattr(plugins.load("suites", name), "metric"):
                return name
    return "SUITE"


def _listed(kind: plugins.Kind, name: str) -> Listed:
    listed = Listed(kind, name, plugins.package(plugins.installed(kind)[name]))
    try:
        plugin = plugins.load(kind, name)
    except SettingsError as error:
        return dataclasses.replace(listed, error=str(error))
    about = inspect.cleandoc(plugin.__doc__ or inspect.getmodule(plugin).__doc__ or "").partition("\n")[0]
    command = COMMANDS[kind].format(
        name=quoted(name), suite=_suite_with_metrics(), example=getattr(plugin, "example", "")
    )
    return dataclasses.replace(listed, about=about, command=command.strip())


def show_plugins(kind: plugins.Kind | None = None, /, *, json: bool = False) -> int:
    """Show the installed suites and other plug-ins, each with a command to copy.

    Args:
        kind: Show only this kind.
        json: Print JSON, for programs.
    """
    from metax_bench.cli.output import print_json

    kinds = [kind] if kind else typing.get_args(plugins.Kind)
    found = {kind: [_listed(kind, name) for name in sorted(plugins.installed(kind))] for kind in kinds}
    if json:
        print_json([listed for group in found.values() for listed in group])
    else:
        print("\n\n".join(_section(kind, group) for kind, group in found.items() if group))
    return 0


def _section(kind: plugins.Kind, group: list[Listed]) -> str:
    """A command that is the same for a whole kind is shown once."""
    shared, width = "{name}" not in COMMANDS[kind], max(len(listed.name) for listed in group)
    lines = [kind.capitalize() + (f", chosen by the run's suite: {COMMANDS[kind]}" if shared else "")]
    for listed in group:
        origin = "" if listed.package == "metax-bench" else f" (from {listed.package})"
        lines.append(f"  {listed.name:{width}}  {one_line(listed.error or listed.about + origin)}")
        if listed.command and not shared:
            lines.append(f"  {'':{width}}    {one_line(listed.command)}")
    return "\n".join(lines)


def main(arguments: Sequence[str]) -> int:
    return invoke(show_plugins, "list", arguments)
