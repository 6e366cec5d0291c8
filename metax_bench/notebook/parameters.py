"""A notebook's parameters: their spelling, their files, and their names in messages."""

import ast
import dataclasses
import difflib
import os
import re
from collections.abc import Container, Iterator, Sequence
from functools import cache
from pathlib import Path

from metax_bench.config.options import Options, flag
from metax_bench.config.settings import project_root, shown, variable
from metax_bench.errors import SettingsError
from metax_bench.run.launches import launches

INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds
_OF_FUNCTIONS = ("expect", "signer", "timestamp_root", "log", "run_code", "seal_partial")
_NOT_OURS = r"`[^`\n]*`|The end of its log:(?s:.*)"  # a launched server's command, and what it printed
_COMMAND_OR_FLAG = re.compile(
    _NOT_OURS + r"|metax-bench [a-z]+ .*?(?=\.\s|$)|(?<![\w'\"“-])--[a-z][a-z0-9-]*", re.MULTILINE
)


def _assigned(cell: str) -> list[str]:
    nodes = ast.walk(ast.parse(cell))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def check_parameters(cells: Sequence[str]) -> None:
    """Stop at a misspelt parameter, of which papermill only warns. `cells` is IPython's `In`."""
    if place := next((place for place, cell in enumerate(cells) if cell.startswith(INJECTED)), None):
        known = _assigned(cells[place - 1])
        for name in _assigned(cells[place]):
            if known and name not in known:
                nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)
                raise SettingsError(f"There is no parameter {name!r}. The nearest is {nearest[0]!r}.")


def auto_target(target: str = "auto") -> str:
    """For "auto": METAX_TARGET if it is set, else Gitee.AI if there is a token, else the simulator."""
    if target != "auto":
        return target
    if launches([variable("METAX_TARGET")]):
        return ""  # which is METAX_TARGET too, but shows that nobody named the file here, so that it needs a yes
    return variable("METAX_TARGET") or ("gitee" if variable("GITEE_AI_TOKEN") else "sim")


@cache
def first_folder() -> Path:
    """Where the kernel began, which in JupyterLab is the notebook's own folder."""
    return Path.cwd()


def locate(name: Path | str) -> Path:
    """A file or folder that a parameter names: beside the notebook, or else from the project's root."""
    path, root = Path(name).expanduser(), project_root()
    places = (place / path for place in (first_folder(), root, root / "notebooks"))
    return next((Path(shown(place)) for place in places if os.path.exists(place)), path)  # noqa: PTH110 (never raises)


def _kinds(kind: type[Options]) -> Iterator[type[Options]]:
    for child in kind.__subclasses__():
        yield from (child, *_kinds(child))


def as_parameters(text: str, defined: Container[str] = ()) -> str:
    """A message with each of our flags spelt as its parameter. Whole commands stay as they are.

    Where suites give one flag to different settings, the one that the notebook has `defined` is meant.
    """
    fields = sorted(
        (field.name in defined, flag(field), field.name)
        for kind in _kinds(Options)
        for field in dataclasses.fields(kind)
    )
    names = {"--" + name.replace("_", "-"): name for name in _OF_FUNCTIONS} | {key: name for _, key, name in fields}
    names["--model"] = "models"
    return _COMMAND_OR_FLAG.sub(lambda found: f"`{names[found[0]]}`" if found[0] in names else found[0], text)
