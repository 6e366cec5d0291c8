"""Where the project is, and what the environment and its `.env` file say."""

import io
import math
import os
import re
from pathlib import Path

from dotenv.parser import parse_stream

from metax_bench.config.files import read_text
from metax_bench.errors import SettingsError


def project_root() -> Path:
    """The nearest folder, from here upwards, that holds our notebooks; else the working folder.

    Nothing may be added to a run's folder, so from inside one the search begins above it.
    """
    here = Path.cwd()
    for path in (here, *here.parents):
        if os.path.isfile(path / "plan.json") and os.path.isfile(path / "calls.jsonl"):  # noqa: PTH113 (never raises)
            here = path.parent
    return next((path for path in (here, *here.parents) if (path / "notebooks/benchmark.ipynb").is_file()), here)


def starter_root() -> Path:
    """The notebooks and example data that came with the package."""
    package = Path(__file__).parents[1]
    return package / "starter" if (package / "starter").is_dir() else package.parent


def variable(name: str, default: str = "") -> str:
    """A setting from the environment, else from `.env`. An empty value counts as the default."""
    value = os.environ.get(name)
    if value is None and (path := project_root() / ".env").is_file():
        value = _in_dotenv(path, name)
    return (value or "").strip() or default


def _in_dotenv(path: Path, name: str) -> str | None:
    """A line that tries to set the name and fails is an error: to skip it could send calls to the paid default."""
    text = read_text(path)
    values = {binding.key: binding.value for binding in parse_stream(io.StringIO(text))}
    if values.get(name) is None:
        for number, line in enumerate(text.split("\n"), start=1):
            if re.match(rf"\s*(export\s+|setx?\s+|\$env:)?{re.escape(name)}\b", line, re.IGNORECASE):
                raise SettingsError(f"{shown(path)}, line {number} cannot be read. Write it as {name}=value.")
    return values.get(name)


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
