"""Finding Docker or Podman."""

import dataclasses
import os
import shutil
import sys

from metax_bench.errors import SettingsError
from metax_bench.harness.running import answer_of

_OF_ENGINES = ("DOCKER_", "CONTAINER", "XDG_", "REGISTRY_AUTH_FILE", "DBUS_SESSION", "SSH_AUTH_SOCK", "STORAGE_")


@dataclasses.dataclass
class Engine:
    """`variables` are what its client needs of the user's environment. Podman has no `DOCKER_HOST` until we serve it.

    `proxies` are apart, since Podman hands them on to a container, with any password in them.
    """

    name: str
    version: str
    variables: dict[str, str]
    proxies: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def logins(self) -> list[str]:
        """The addresses of a proxy or a remote engine that name a user, and so perhaps a password."""
        return [value for value in (self.variables | self.proxies).values() if "@" in value]


def _docker() -> Engine | None:
    if "podman" in (answer_of("docker", "--version") or "").lower():  # a stand-in, with no socket behind it
        return None
    if not (version := answer_of("docker", "version", "--format", "{{.Server.Version}}")):
        return None
    host = answer_of("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
    return Engine("docker", version, {"DOCKER_HOST": host} if host else {})


def _podman() -> Engine | None:
    version = answer_of("podman", "info", "--format", "{{.Version.Version}}") if sys.platform == "linux" else None
    return Engine("podman", version, {}) if version else None


def find_engine(title: str, wanted: str = "auto") -> Engine:
    finders = {name: find for name, find in (("docker", _docker), ("podman", _podman)) if wanted in (name, "auto")}
    for find in finders.values():
        if engine := find():
            own = {name: value for name, value in os.environ.items() if name.startswith(_OF_ENGINES)}
            proxies = {name: value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}
            return dataclasses.replace(engine, variables=own | engine.variables, proxies=proxies)
    states = (f"{name} {'does not answer' if shutil.which(name) else 'is not installed'}" for name in finders)
    raise SettingsError(
        f"{title} runs in containers, but {', and '.join(states)}. "
        "Start Docker, so that `docker version` works, or on Linux install Podman."
    )
