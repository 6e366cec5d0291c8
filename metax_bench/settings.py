"""Where the project is, and what the environment and its `.env` file say."""

import io
import math
import os
from pathlib import Path

from dotenv import dotenv_values

from metax_bench.errors import SettingsError
from metax_bench.inputs import read_text


def project_root() -> Path:
    """The nearest folder, from here upwards, that holds our notebooks; else the working folder."""
    here = Path.cwd()
    return next((path for path in (here, *here.parents) if (path / "notebooks/benchmark.ipynb").is_file()), here)


def starter_root() -> Path:
    """The notebooks and example data that came with the package."""
    package = Path(__file__).parent
    return package / "starter" if (package / "starter").is_dir() else package.parent


def variable(name: str, default: str = "") -> str:
    """A setting from the environment, else from `.env`. An empty value counts as the default."""
    value = os.environ.get(name)
    if value is None and (path := project_root() / ".env").is_file():
        value = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False).get(name)
    return (value or "").strip() or default


def log_dir() -> Path:
    return project_root() / Path(variable("METAX_LOG_DIR", "logs")).expanduser()


def report_dir() -> Path:
    return project_root() / Path(variable("METAX_REPORT_DIR", "reports")).expanduser()


def timeout_s() -> float:
    text = variable("METAX_TIMEOUT_S", "120")
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise SettingsError(f"METAX_TIMEOUT_S is {text!r}. Set it to a number of seconds above 0.")


def shown(path: Path) -> str:
    """A path for people: relative where it lies below the working folder."""
    path = path.absolute()
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else str(path)
