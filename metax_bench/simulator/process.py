"""Starting and stopping the simulator in a process of its own, where it cannot delay the client's clock."""

import contextlib
import dataclasses
import json
import subprocess
import sys
from collections.abc import Iterator

import httpx2

from metax_bench.client.targets import Target
from metax_bench.config.settings import variable
from metax_bench.errors import MetaXError
from metax_bench.processes import Child
from metax_bench.simulator.settings import MODELS, SimSettings


@contextlib.contextmanager
def simulator(settings: SimSettings | None = None) -> Iterator[str]:
    """Run a simulator, and yield its base URL."""
    settings_json = json.dumps(dataclasses.asdict(settings or SimSettings()))
    command = [sys.executable, "-P", "-m", "metax_bench.simulator", settings_json]
    with Child(command, grace_s=0, stdout=subprocess.PIPE) as child:
        assert child.stdout
        if not (url := child.stdout.readline().decode().strip()):
            raise MetaXError("The simulator did not start. Run metax-bench sim to see why.")
        yield url
        child.kill()  # it starts nothing, so this spares a short run the search for its descendants
        child.wait()


@contextlib.contextmanager
def sim_target() -> Iterator[Target]:
    """The embedded simulator, started and stopped for you."""
    with simulator(SimSettings(faults=variable("METAX_SIM_FAULTS"))) as url:
        yield Target(kind="sim", url=httpx2.URL(url), attribution="simulated", default_model=next(iter(MODELS)))
