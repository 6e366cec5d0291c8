"""Small services for notebooks: their parameters, and their default target."""

import ast
import difflib
from collections.abc import Sequence

from metax_bench.config.settings import variable
from metax_bench.errors import SettingsError

INJECTED = "# Parameters\n"  # how papermill begins the cell that it adds


def _assigned(cell: str) -> list[str]:
    nodes = ast.walk(ast.parse(cell))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def check_parameters(cells: Sequence[str]) -> None:
    """Stop at a misspelt parameter, of which papermill only warns. `cells` is IPython's `In`."""
    if len(cells) > 2 and cells[-2].startswith(INJECTED):
        known = _assigned(cells[-3])
        for name in _assigned(cells[-2]):
            if name not in known:
                nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)
                raise SettingsError(f"There is no parameter {name!r}. The nearest is {nearest[0]!r}.")


def auto_target(target: str = "auto") -> str:
    """For "auto": METAX_TARGET if it is set, else Gitee.AI if there is a token, else the simulator."""
    if target != "auto":
        return target
    return variable("METAX_TARGET") or ("gitee" if variable("GITEE_AI_TOKEN") else "sim")
