"""A harness's containers, each of which is removed however its program ends."""

import asyncio
import contextlib
import dataclasses
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from metax_bench.errors import SettingsError
from metax_bench.harness.engines import Engine
from metax_bench.harness.errors import AttemptError
from metax_bench.harness.running import Ended, Workspace

PULL_S, ANSWER_S = 3600, 120


@dataclasses.dataclass
class Containers:
    space: Workspace
    engine: Engine

    async def _ask(self, *arguments: str, timeout_s: float | None = ANSWER_S) -> Ended:
        variables = self.engine.variables | self.engine.proxies
        return await self.space.run([self.engine.name, *arguments], variables=variables, timeout_s=timeout_s)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """A harness may speak only Docker's API, which Podman serves when asked to."""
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
            # Podman asks which registry a short name means; to a harness it means Docker's.
            host, slash, _ = image.partition("/")
            whole = slash and (host == "localhost" or "." in host or ":" in host)
            pulled = await self._ask("pull", "--quiet", image if whole else f"docker.io/{image}", timeout_s=PULL_S)
            if (found := await self._ask(*inspect)).code != 0:
                raise AttemptError("image", f"{image} is absent and could not be pulled. {pulled.last_words}")
        return found.last_words.removeprefix("sha256:")

    async def check_alive(self, container: str, folder: str) -> None:
        if (ended := await self._ask("exec", "-w", folder, container, "bash", "-c", ":")).code != 0:
            raise AttemptError("container", f"The container runs no command. {ended.last_words}")

    async def run(
        self,
        command: Sequence[str],
        container: str,
        cwd: Path,
        variables: Mapping[str, str],
        timeout_s: float | None = None,
    ) -> Ended:
        """Run a program that makes a container of this name. It gets the proxies only if they are among `variables`."""
        return await self.space.run(
            command,
            cwd=cwd,
            variables={**self.engine.variables, **variables},
            timeout_s=timeout_s,
            cleanup=[sys.executable, "-P", "-m", f"{__package__}.removal", self.engine.name, container],
        )
