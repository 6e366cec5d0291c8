"""`metax-bench sim`."""

from collections.abc import Sequence
from typing import Any

from metax_bench.cli.parsing import invoke, with_flags
from metax_bench.simulator.settings import SimSettings


def sim(**given: Any) -> int:
    """Serve the simulator on loopback until Ctrl-C. The first line printed is its base URL."""
    from metax_bench.simulator.server import serve

    serve(SimSettings(**given))
    return 0


def main(arguments: Sequence[str]) -> int:
    return invoke(with_flags(sim, SimSettings), "sim", arguments)
