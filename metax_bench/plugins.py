"""Finding plug-ins by entry point. The built-in ones are found in the same way."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Literal

from metax_bench.errors import SettingsError

Kind = Literal["suites", "evaluators", "layouts", "comparisons", "metrics", "targets"]
Group = Kind | Literal["commands", "simulated_replies", "studies"]  # what a suite may bring besides


@cache
def _entries() -> list[EntryPoint]:
    """Of every kind at once, since each search reads all the installed packages."""
    found = entry_points()
    return [entry for group in found.groups if group.startswith("metax_bench.") for entry in found.select(group=group)]


def _of_kind(kind: Group) -> EntryPoints:
    return EntryPoints(entry for entry in _entries() if entry.group == f"metax_bench.{kind}")


def installed(kind: Group) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in _of_kind(kind)}


def package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def modules(kind: Group, name: str) -> list[str]:
    return [entry.module for entry in _of_kind(kind).select(name=name)]


def optional(kind: Group, name: str) -> Any:
    return load(kind, name) if name in installed(kind) else None


@cache
def load(kind: Group, name: str) -> Any:
    claims = list(_of_kind(kind).select(name=name))
    if not claims:
        raise SettingsError(
            f"{name!r} is not among the installed {kind}: {', '.join(sorted(installed(kind)))}.",
            f"没有安装插件 {name!r}（{kind}）。",
        )
    packages = " and ".join(sorted(map(package, claims)))
    if len({entry.value for entry in claims}) > 1:  # or one could pass its numbers off as the other's
        raise SettingsError(
            f"{packages} both register {name!r} among the {kind}. Uninstall one, or rename it.",
            f"{packages} 都注册了 {name!r}（{kind}）。请卸载其中一个，或改名。",
        )
    try:
        return claims[0].load()
    except Exception as error:  # another package's code can fail in any way
        cause = f"{type(error).__name__}: {error}"
        raise SettingsError(
            f"The plug-in {name!r} of {packages} cannot be loaded: {cause}. Install it again.",
            f"无法加载 {packages} 的插件 {name!r}（{type(error).__name__}）。请重新安装。",
        ) from None


def check(kind: Group, name: str) -> None:
    """Raise what `load` would. Our own plug-ins are taken on trust, which keeps their libraries out of memory."""
    if {module.partition(".")[0] for module in modules(kind, name)} != {__package__}:
        load(kind, name)
