"""Finding what the suite runs: the two packages, and Docker or Podman."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

from metax_bench.config.extras import install_command
from metax_bench.errors import SettingsError

GRADER, AGENT = "swebench", "mini-swe-agent"
MAJOR_VERSIONS = {GRADER: "5", AGENT: "2"}
INSTALL = f"Install the extra, about 800 MB, with: {install_command('swebench')}"
ANSWER_S = 30
_OF_ENGINES = ("DOCKER_", "CONTAINER", "XDG_", "REGISTRY_AUTH_FILE", "DBUS_SESSION", "SSH_AUTH_SOCK", "STORAGE_")
_VERSIONS = """
import importlib.metadata as metadata, sys
for name in sys.argv[1:]:
    print(next((each.version for each in metadata.distributions(name=name)), "none"))
"""


def _answer(*command: str) -> str | None:
    try:
        ended = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=ANSWER_S)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if ended.returncode else ended.stdout.decode(errors="replace").strip()


def find_packages(environment: Path | None, names: list[str]) -> tuple[str, dict[str, str]]:
    """The Python that has them, and their versions."""
    if sys.platform == "win32":
        raise SettingsError("SWE-bench's programs need Linux or macOS. On Windows, run them under WSL.")
    python = str(environment.absolute() / "bin" / "python") if environment else sys.executable
    if not (answer := _answer(python, "-I", "-c", _VERSIONS, *names)):
        raise SettingsError(f"--harness must name a virtual environment, and {python} does not run.")
    versions = dict(zip(names, answer.split(), strict=False))
    for name, version in versions.items():
        if version.partition(".")[0] != (major := MAJOR_VERSIONS[name]):
            cure = f"Install it there: {python} -m pip install '{name}=={major}.*'" if environment else INSTALL
            raise SettingsError(f"SWE-bench needs version {major} of the package {name}, and found {version}. {cure}")
    return python, versions


@dataclasses.dataclass
class Engine:
    """`variables` are what its client needs of the user's environment. Podman has no `DOCKER_HOST` until we serve it."""

    name: str
    version: str
    variables: dict[str, str]


def _docker() -> Engine | None:
    if "podman" in (_answer("docker", "--version") or "").lower():  # a stand-in, with no socket behind it
        return None
    if not (version := _answer("docker", "version", "--format", "{{.Server.Version}}")):
        return None
    host = _answer("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
    return Engine("docker", version, {"DOCKER_HOST": host} if host else {})


def _podman() -> Engine | None:
    version = _answer("podman", "info", "--format", "{{.Version.Version}}") if sys.platform == "linux" else None
    return Engine("podman", version, {}) if version else None


def find_engine(wanted: str) -> Engine:
    finders = {name: find for name, find in (("docker", _docker), ("podman", _podman)) if wanted in (name, "auto")}
    for find in finders.values():
        if engine := find():
            own = {k: v for k, v in os.environ.items() if k.startswith(_OF_ENGINES) or k.upper().endswith("_PROXY")}
            return dataclasses.replace(engine, variables=own | engine.variables)
    states = (f"{name} {'does not answer' if shutil.which(name) else 'is not installed'}" for name in finders)
    raise SettingsError(
        f"SWE-bench runs in containers, but {', and '.join(states)}. "
        "Start Docker, so that `docker version` works, or on Linux install Podman."
    )


def requirement() -> str:
    versions, engine = find_packages(None, list(MAJOR_VERSIONS))[1], find_engine("auto")
    return ", ".join(map(" ".join, [*versions.items(), (engine.name, engine.version)])) + "."
