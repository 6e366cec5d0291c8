"""A million calls, from JSONL to Parquet and summary, against `pandas.read_json`; and how `verify` grows.

python benchmarks/million_calls.py [--calls 1000000] [--chunks 32]

The calls are made up. Each step runs in a fresh process, so that its peak memory is its own (Linux and macOS).
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

import metax_bench as mb
from metax_bench.evidence.encoding import sha256, timestamp
from metax_bench.evidence.folder import Outcome
from metax_bench.evidence.plan import Endpoint, Provenance
from metax_bench.verify import verify

MODELS = ["sim-fast", "sim-large"]
SAMPLE = Path(__file__).parents[1] / "data/samples/benchmark/calls.jsonl"


def write_run(path: Path, calls: int, chunks: int) -> None:
    """A measured run whose lines have every field of a real one."""
    plan = mb.Plan(
        run_id="0" * 32,
        created=timestamp(),
        provenance=Provenance(suite="latency", suite_version="1", evaluator="latency"),
        target=Endpoint(kind="sim", url=None, attribution="simulated"),
        models=MODELS,
        work=[mb.Block(model=model, count=calls // 2) for model in MODELS],
    )
    folder, random, start = mb.RunFolder.create(plan, path), np.random.default_rng(0), time.time()
    call = msgspec.json.decode(SAMPLE.read_bytes().splitlines()[0], type=mb.Record)
    call.run_id, call.benchmark, call.chunks = plan.run_id, plan.fingerprints()["benchmark"][:16], chunks
    line = folder.plan_file.read_bytes()
    with folder.calls_file.open("wb") as file:
        for seq in range(calls // 2 * 2):
            call.seq, call.prev, call.item, call.timestamp = (
                seq,
                sha256(line),
                str(seq // 2),
                timestamp(start + seq / 1e3),
            )
            call.model = call.reported_model = MODELS[seq % 2]
            call.id, call.nonce_sha256, call.reply_sha256 = (random.bytes(size).hex() for size in (16, 32, 32))
            call.response_id = f"sim-{seq}"
            call.chunk_gaps_us = random.integers(10_000, 30_000, chunks - 1).tolist()
            call.ttft_ms = call.first_answer_ms = round(random.lognormal(5, 0.5), 3)
            call.total_ms = call.last_token_ms = round(call.ttft_ms + sum(call.chunk_gaps_us) / 1e3, 3)
            line = msgspec.json.encode(call)
            file.write(line + b"\n")
    folder.observe("outcome", Outcome())


def read_with_pandas(path: Path) -> None:
    """In pieces that it then drops, which spares it the many gigabytes that the whole file would take."""
    with pd.read_json(mb.RunFolder(path).calls_file, lines=True, chunksize=100_000) as pieces:
        deque(pieces, maxlen=0)


def to_parquet_and_summary(path: Path) -> None:
    evidence = mb.Evidence.load(mb.RunFolder(path), write_parquet=True)
    assert mb.summarise(evidence, mb.evaluate(evidence)).status == "completed"


def report_and_seal(path: Path) -> None:
    mb.analyse(mb.RunFolder(path))


def check(path: Path) -> None:
    assert verify(path).ok


def timed(step: Callable[[Path], None], path: Path) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of CPU, and peak gigabytes. Imports are not timed."""
    _ = mb.Evidence, mb.summarise, mb.evaluate
    clock, cpu = time.perf_counter(), time.process_time()
    step(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - clock, time.process_time() - cpu, peak / 1e9


def show(label: str, step: Callable[[Path], None], path: Path) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        seconds, cpu, peak = process.apply(timed, (step, path))
    print(f"{label:44} {seconds:7.1f} s {cpu:7.1f} s of CPU {peak:6.2f} GB", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--chunks", type=int, default=32, help="in each reply")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["METAX_SIGNING_KEY"] = f"{scratch}/key"
        whole, quarter = Path(scratch, "whole"), Path(scratch, "quarter")
        write_run(whole, given.calls, given.chunks)
        print(f"{given.calls:,} calls, {mb.RunFolder(whole).calls_file.stat().st_size / 1e6:,.0f} MB of JSONL")
        theirs = show("pandas.read_json, 100,000 lines at a time", read_with_pandas, whole)
        ours = show("JSONL to Parquet and summary", to_parquet_and_summary, whole)
        print(f"{theirs / ours:.1f} times as fast")
        write_run(quarter, given.calls // 4, given.chunks)
        seconds = []
        for path, calls in ((quarter, given.calls // 4), (whole, given.calls)):
            show(f"report with figures, and seal, {calls:,} calls", report_and_seal, path)
            seconds.append(show(f"verify, {calls:,} calls", check, path))
        print(f"verify takes {seconds[1] / seconds[0]:.1f} times as long for 4 times the calls")


if __name__ == "__main__":
    main()
