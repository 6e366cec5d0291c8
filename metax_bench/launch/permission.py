"""What may be launched. A target file can run commands, so it matters who named it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from metax_bench.errors import SettingsError
from metax_bench.evidence.plan import Launch
from metax_bench.text import number, printable

UNNAMED_MODEL = "(its model)"  # in the plan of a server that has not been started, and so cannot be asked


@dataclasses.dataclass(frozen=True)
class Permission:
    start: bool = True
    yes: bool = False
    ask: Callable[[str], bool] | None = None
    hours: float | None = None


_UNASKED = Permission()
_permission = ContextVar("permission", default=_UNASKED)
permission = _permission.get


@contextlib.contextmanager
def launching(
    *, yes: bool = False, start: bool = True, ask: Callable[[str], bool] | None = None, hours: float | None = None
) -> Iterator[None]:
    """Say how the targets that are opened in this block may be launched.

    `yes`, or else `ask`, agrees to an `up` command and to a file that only METAX_TARGET names. Without `start` nothing
    runs, and a target can be planned but not called. `hours` shortens the life of what is paid by the hour.
    """
    outer = permission()
    token = _permission.set(Permission(start and outer.start, yes or outer.yes, ask or outer.ask, hours or outer.hours))
    try:
        yield
    finally:
        _permission.reset(token)


def affordable_hours(hourly: float | None, budget: float | None) -> float | None:
    """How long a budget pays a price an hour; None if that has no end."""
    if budget is not None and hourly and budget <= 0:
        raise SettingsError("The budget leaves nothing to pay for the server's time. Raise --budget.")
    return budget / hourly if budget is not None and hourly else None


def check_source(file: Path) -> None:
    """Refuse a file in a run's folder, which may have come from anyone."""
    for folder in (*file.absolute().parents, *file.resolve().parents):
        if (folder / "plan.json").is_file() and (folder / "calls.jsonl").is_file():
            raise SettingsError(
                f"{file} lies in a run's folder, and nothing from there is launched. "
                "Read its commands, and if you trust them, copy it elsewhere."
            )


def question(launch: Launch) -> str:
    """What a user agrees to."""
    where = "".join(f" {word} {place}" for word, place in (("in", launch.image), ("on", launch.ssh)) if place)
    said = f"This runs `{launch.command}`{where}" + (f", and at the end `{launch.down}`." if launch.down else ".")
    if launch.container_options:
        said += f" The container gets `{launch.container_options}`."
    if launch.env:
        said += f" It sets {', '.join(f'{name}={value}' for name, value in launch.env.items())}."
    if launch.price_per_hour:
        said += f" It costs {number(launch.price_per_hour)} {launch.currency} an hour"
        said += f", for at most {launch.max_hours:g} hours." if launch.max_hours else "."
    return printable(said)  # on one line, a comment would seem to swallow the commands after it


def check_agreed(launch: Launch, by_setting: bool, file: Path | None = None) -> None:
    allowed = permission()
    if (launch.down or by_setting) and not allowed.yes:
        asked = question(launch)
        if by_setting:
            asked = f"METAX_TARGET names a file that starts a server, so read {file or 'it'} first. {asked}"
        if not (allowed.ask and allowed.ask(asked)):
            raise SettingsError(
                f"{asked} To agree, pass --yes (in a notebook, yes = True; in Python, `with mb.launching(yes=True)`)."
            )
