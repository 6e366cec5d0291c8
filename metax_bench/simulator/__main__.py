"""The simulator as a child process, whose settings come as JSON."""

import json
import sys

from metax_bench.simulator.server import serve
from metax_bench.simulator.settings import SimSettings

serve(SimSettings(**json.loads(sys.argv[1])))
