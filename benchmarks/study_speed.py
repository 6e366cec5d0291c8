"""How fast a matrix of 4 targets, 6 shapes and 6 levels is analysed: python benchmarks/study_speed.py [FOLDER]

The calls are made up, and are marked as simulated. With a FOLDER, the sealed run is kept there.
"""

import contextlib
import heapq
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

import metax_bench as mb
from metax_bench.compare.pairing import Side
from metax_bench.compare.verdicts import differences
from metax_bench.evidence.encoding import timestamp
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.evidence.log import RunWriter
from metax_bench.evidence.plan import Block, Endpoint, Hardware, Plan, Provenance
from metax_bench.evidence.record import Record, qualified
from metax_bench.run.reporting import analyse
from metax_bench.study.assembling import assemble
from metax_bench.study.plan import Need
from metax_bench.suites.capacity.attempts import LevelAttempt, save_attempts
from metax_bench.suites.capacity.shapes import lengths_of, place_of

SLOWNESS = {"a": 1.0, "b": 1.2, "c": 0.8, "d": 1.6}
SUITE = mb.Capacity(
    shapes=("128/128", "512/128", "1024/256", "2048/256", "4096/256", "256/1024"),
    concurrency=(1, 4, 8, 16, 32, 64),
    limits=("ttft_ms.p95=2000", "tpot_ms.p95=50", "4096/256:ttft_ms.p95=5000"),
)


def plan() -> Plan:
    targets = {
        name: Endpoint(
            kind="sim",
            url=None,
            attribution="simulated",
            name=name,
            hardware=Hardware(card=f"Made-up card {name}", cards=4, price_per_hour=20 / slowness, currency="CNY"),
        )
        for name, slowness in SLOWNESS.items()
    }
    models = [qualified("made-up", name) for name in targets]
    work = SUITE.resolve(models, None)
    made = Plan(
        run_id=os.urandom(16).hex(),
        created=timestamp(),
        provenance=Provenance(suite="capacity", suite_version=SUITE.version, evaluator="capacity"),
        target=Endpoint(kind="sim", url=None, attribution="simulated"),
        targets=targets,
        models=models,
        settings=SUITE.settings(),
        sample_settings=list(SUITE.sample_settings),
        work=work.blocks,
        tokens_per_call=work.tokens_per_call,
    )
    return msgspec.json.decode(msgspec.json.encode(made), type=Plan)


def closed_loop(block: Block, target: str, began: float, chance: np.random.Generator) -> Iterator[Record]:
    shape, _, load = place_of(block.group)
    assert shape and load
    (read, written), slowness, free = lengths_of(shape), SLOWNESS[target], [began] * int(load)
    for item in range(block.count):
        sent = heapq.heappop(free)
        ttft_ms = round(slowness * (30 + read * 0.1 * (1 + load / 6)) * chance.lognormal(0, 0.15), 3)
        gaps_us = (slowness * (14_000 + load * (400 + read / 10)) * chance.lognormal(0, 0.2, written - 1)).astype(int)
        last_ms = round(ttft_ms + int(gaps_us.sum()) / 1e3, 3)
        heapq.heappush(free, sent + (last_ms + 0.2) / 1e3)
        yield Record(
            id=os.urandom(16).hex(),
            timestamp=timestamp(sent),
            model="made-up",
            target=target,
            endpoint="http://127.0.0.1/v1/chat/completions",
            attribution="simulated",
            ok=True,
            http_status=200,
            item=str(item),
            group=block.group,
            prompt_tokens=read,
            completion_tokens=written,
            total_tokens=read + written,
            queue_ms=0.1,
            wait_ms=0.1,
            lag_ms=0.1,
            ttft_ms=ttft_ms,
            first_answer_ms=ttft_ms,
            last_token_ms=last_ms,
            total_ms=last_ms + 0.1,
            chunks=written,
            chunk_gaps_us=gaps_us.tolist(),
        )


def made_up_run(path: Path) -> RunFolder:
    folder, chance, began = RunFolder.create(plan(), path), np.random.default_rng(0), time.time()
    with contextlib.closing(RunWriter(folder, None)) as writer:
        for block in folder.plan.work:
            for call in closed_loop(block, folder.plan.split(block.model)[1] or "", began, chance):
                writer.write(call)
            began += 3600
    attempts = [LevelAttempt(model=b.model, group=b.group or "", attempt=1, finished=True) for b in folder.plan.work]
    save_attempts(folder, attempts)
    folder.observe("outcome", Outcome(None, []))
    return folder


@contextlib.contextmanager
def timed(step: str) -> Iterator[None]:
    began, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{step:<40}{time.perf_counter() - began:6.2f} s  ({time.process_time() - cpu:.2f} s of CPU)", flush=True)


def main(path: Path) -> None:
    folder = made_up_run(path)
    with timed("loaded and evaluated"):
        evidence = mb.Evidence.load(folder)
        summary = mb.summarise(evidence, mb.evaluate(evidence))
    with timed("loaded, and 3 compared with 1"):
        evidence = mb.Evidence.load(folder)
        found = differences([Side(model, evidence, summary, [], [model]) for model in folder.plan.models])
    with timed("evaluated, reported, checked and sealed"):
        analyse(folder)
    with tempfile.TemporaryDirectory() as scratch, timed("verified, and made a sealed study"):
        assemble([folder.path], scratch, need=Need(users=500))
    print(f"{len(evidence.calls):,} calls, {len(summary.measurements):,} measurements, {len(found):,} differences")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"METAX_LOG_DIR": scratch, "METAX_SIGNING_KEY": f"{scratch}/key"}
        main(Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "run")
