"""What the recorder adds to a CLI's request: python benchmarks/recorder.py [REQUESTS]

One client sends a body of Codex's size to a simulator that answers at once, in turn directly and through the recorder.
"""

import asyncio
import statistics
import sys
import tempfile
import time

import httpx2

import metax_bench as mb
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings
from metax_bench.suites.clis.lane import Lane
from metax_bench.suites.clis.recorder import TrialRecorder
from metax_bench.suites.clis.trial import Trial

REQUESTS = int(sys.argv[1]) if len(sys.argv) > 1 else 300
BODY = {"model": "sim-fast", "input": "hidden words " * 1500, "max_output_tokens": 16, "stream": True}


def compare(direct: str, recorded: str, key: str) -> None:
    times: dict[str, list[float]] = {direct: [], recorded: []}
    with httpx2.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as http:
        for url in [direct, recorded] * REQUESTS:
            began = time.perf_counter()
            http.post(f"{url}/responses", json=BODY).raise_for_status()
            times[url].append((time.perf_counter() - began) * 1e3)
    without, through = map(statistics.median, times.values())
    print(
        f"Medians of {REQUESTS}: {without:.2f} ms directly, {through:.2f} ms recorded; {through - without:.2f} ms more"
    )


class Through(mb.Suite):
    name = evaluator = "clis"

    def resolve(self, models, client):
        return mb.Work(blocks=[mb.Block(model=models[0], group="codex", count=REQUESTS)], measurements=[])

    def run(self, job):
        trial = Trial(case="", repeat=0, expected="", prompt_bytes=0, nonce_sha256=None)
        lane = Lane(job, "sim-fast", "codex")
        recorder = TrialRecorder(
            lane=lane, trial=trial, path="/responses", prompt="", nonce=None, most_requests=REQUESTS
        )

        async def serve():
            async with recorder.serving() as url:
                await asyncio.to_thread(compare, job.client.target.base_url, f"{url}/v1", recorder.key)

        job.wait(serve())


with (
    tempfile.TemporaryDirectory() as folder,
    simulator(SimSettings(time_scale=0)) as target,
    mb.MetaXClient(target, log_dir=folder) as client,
):
    plan = mb.make_plan(Through(), client, ["sim-fast"])
    mb.measure(mb.RunFolder.create(plan, f"{folder}/run"), Through(), client, progress=lambda *_: None)
