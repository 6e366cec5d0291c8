"""Running the two programs, each with one container that is removed however it ends."""

import asyncio
import contextlib
import dataclasses
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path

from metax_bench.errors import SettingsError
from metax_bench.harness.running import Ended, Workspace
from metax_bench.suites.swebench.names import UnscoredError
from metax_bench.suites.swebench.programs import Engine

PULL_S, ANSWER_S = 3600, 120
# Either program would load the .env above its own files, which may be the project's, with the target's key.
_OF_PYTHON = {"PYTHONUTF8": "1", "PYTHON_DOTENV_DISABLED": "1", "HF_HUB_OFFLINE": "1", "NO_COLOR": "1"}


def last_error(output: str) -> str:
    """The last exception that a program printed, or else its last line."""
    errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\w*: .*(?:\n[^\s\d].*)?", output)
    return " ".join((errors or output.strip().splitlines() or [""])[-1].split())


@dataclasses.dataclass
class Containers:
    space: Workspace
    engine: Engine
    python: str

    async def _ask(self, *arguments: str, timeout_s: float | None = ANSWER_S) -> Ended:
        return await self.space.run(
            [self.engine.name, *arguments], variables=self.engine.variables, timeout_s=timeout_s
        )

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """The grader speaks only Docker's API, which Podman serves when asked to."""
        if self.engine.name != "podman":
            yield
            return
        socket = self.space.folder / "podman.sock"
        self.engine.variables["DOCKER_HOST"] = address = f"unix://{socket}"
        service = asyncio.create_task(self._ask("system", "service", "--time", "0", address, timeout_s=None))
        try:
            while not socket.exists():
                if (await asyncio.wait([service], timeout=0.05))[0]:
                    raise SettingsError(f"Podman cannot serve its API: {service.result().last_words}")
            yield
        finally:
            service.cancel()
            await asyncio.wait([service])

    async def image_id(self, image: str) -> str:
        """Fetch an image if it is absent, so that no call is paid for without it."""
        inspect = "image", "inspect", "--format", "{{.Id}}", image
        if (found := await self._ask(*inspect)).code != 0:
            # Podman asks which registry a short name means; SWE-bench's are on Docker's.
            host, slash, _ = image.partition("/")
            whole = slash and (host == "localhost" or "." in host or ":" in host)
            pulled = await self._ask("pull", "--quiet", image if whole else f"docker.io/{image}", timeout_s=PULL_S)
            if (found := await self._ask(*inspect)).code != 0:
                raise UnscoredError("image", f"{image} is absent and could not be pulled. {pulled.last_words}")
        return found.last_words.removeprefix("sha256:")

    async def check_alive(self, container: str) -> None:
        if (ended := await self._ask("exec", "-w", "/testbed", container, "bash", "-c", ":")).code != 0:
            raise UnscoredError("container", f"The agent's container runs no command. {ended.last_words}")

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.space.folder, ignore_cleanup_errors=True) as name:
            yield Path(name)

    async def run(
        self,
        arguments: Sequence[str],
        folder: Path,
        container: str,
        variables: Mapping[str, str] | None = None,
        timeout_s: float | None = None,
    ) -> Ended:
        """Run a module that makes a container of this name."""
        return await self.space.run(
            [self.python, "-P", "-m", *arguments],
            cwd=folder,
            variables={**self.engine.variables, **_OF_PYTHON, "HF_HOME": str(folder / "cache"), **(variables or {})},
            timeout_s=timeout_s,
            cleanup=[sys.executable, "-P", "-m", f"{__package__}.removal", self.engine.name, container],
        )
