"""The simulator as a child process: its settings come as JSON, and it ends when its standard input closes."""

import json
import os
import sys
import threading

from metax_bench.simulator.server import serve
from metax_bench.simulator.settings import SimSettings


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


threading.Thread(target=_end_with_parent, daemon=True).start()
serve(SimSettings(**json.loads(sys.argv[1])))
