"""Preparing a kernel for one of our notebooks."""

import os
from types import TracebackType
from typing import Any

from IPython.core.getipython import get_ipython

from metax_bench.config.settings import project_root
from metax_bench.errors import MetaXError
from metax_bench.notebook.display import register
from metax_bench.notebook.figures import use_house_style
from metax_bench.notebook.parameters import as_parameters, first_folder


def _explain(shell: Any, kind: type[MetaXError], error: MetaXError, traceback: TracebackType, **_: object) -> None:
    error.args = (as_parameters(str(error), shell.user_ns),)
    shell.showtraceback((kind, error, traceback))


def set_up_notebook() -> None:
    """Work from the project's root, draw in the house style, and have errors name parameters in place of flags."""
    first_folder()
    os.chdir(project_root())
    use_house_style()
    register()
    shell: Any = get_ipython()
    if shell:
        shell.set_custom_exc((MetaXError,), _explain)
