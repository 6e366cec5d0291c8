"""Whether the load generator's memory stays flat: python benchmarks/capacity_memory.py [CALLS] [closed|open|workers]"""

import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

import metax_bench as mb
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

SHAPES = {"closed": {"concurrency": 128}, "open": {"rate": 500}, "workers": {"concurrency": 128, "workers": 2}}


def main(calls: int, shape: str) -> None:
    suite = mb.Capacity(runs=calls, input_tokens=32, max_tokens=2, **SHAPES[shape])
    me, tenths = psutil.Process(), set()
    with tempfile.TemporaryDirectory() as scratch, simulator(SimSettings(time_scale=0)) as url:
        os.environ |= {"METAX_LOG_DIR": scratch, "METAX_SIGNING_KEY": f"{scratch}/key"}
        not_ours, began = set(me.children()), time.perf_counter()

        def show(done: int, total: int) -> None:
            if done and (tenth := 10 * done // total) not in tenths:
                tenths.add(tenth)
                memory = sum(process.memory_info().rss for process in {me, *me.children()} - not_ours)
                print(f"{done:>9,} calls  {time.perf_counter() - began:6.1f} s  {memory / 2**20:6.1f} MiB", flush=True)

        with mb.MetaXClient(url) as client:
            folder = mb.start(mb.make_plan(suite, client, ["sim-fast"]), Path(scratch) / "run")
            mb.measure(folder, suite, client, progress=show)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000, sys.argv[2] if sys.argv[2:] else "closed")
