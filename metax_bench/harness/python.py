"""Harnesses that are Python packages, in our own virtual environment or in another."""

import dataclasses
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from metax_bench.errors import SettingsError
from metax_bench.harness.running import answer_of

_VERSIONS = """
import sys
del sys.path[0]  # the folder that we are in
import importlib.metadata as metadata
for name in sys.argv[1:]:
    print(next((each.version for each in metadata.distributions(name=name)), "none"))
"""


@dataclasses.dataclass
class PythonProgram:
    python: str
    versions: dict[str, str]  # by package

    @classmethod
    def find(cls, title: str, environment: Path | None, majors: Mapping[str, str], install: str) -> "PythonProgram":
        """With each package in its major version. `install` says how to get them into our own environment."""
        python = str(environment.expanduser().absolute() / "bin" / "python") if environment else sys.executable
        if not (answer := answer_of(python, "-E", "-c", _VERSIONS, *majors)):
            raise SettingsError(f"--harness must name a virtual environment, and {python} does not run.")
        versions = dict(zip(majors, answer.split(), strict=False))
        for name, version in versions.items():
            if version.partition(".")[0] != (major := majors[name]):
                cure = f"Install it there: {python} -m pip install '{name}=={major}.*'" if environment else install
                raise SettingsError(f"{title} needs version {major} of the package {name}, and found {version}. {cure}")
        return cls(python, versions)

    def command(self, module: str, arguments: str) -> list[str]:
        """Run it in a folder of our own, since Python looks there first."""
        return [self.python, "-m", module, *arguments.split()]

    @staticmethod
    def variables(scratch: Path) -> dict[str, str]:
        """A package may load the .env above its own files, which may be the project's, with the target's key."""
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(scratch / "cache")}
        return {"PYTHONUTF8": "1", "PYTHON_DOTENV_DISABLED": "1", "NO_COLOR": "1", **offline}


def last_error(output: str) -> str:
    """The last exception that a program printed, or else its last line."""
    errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\w*: .*(?:\n[^\s\d].*)?", output)
    return " ".join((errors or output.strip().splitlines() or [""])[-1].split())
