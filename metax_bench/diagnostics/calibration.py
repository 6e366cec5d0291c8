"""Running a benchmark tool against the simulator, to set what it reports beside what really happened."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import httpx2
import msgspec
import psutil

from metax_bench.errors import MetaXError
from metax_bench.load.process import allow_streams
from metax_bench.simulator.backend import Truth
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

MODEL = "sim-large"
PACE = SimSettings(time_scale=2, slowdown=0)  # the first token after about 240 ms, then one every 10 ms
PROMPT = "Say something about the weather."
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "DO_NOT_TRACK": "1", "NO_PROXY": "*"}

Times = list[tuple[float, float]]  # each call's TTFT and total time, in milliseconds


class Tool(NamedTuple):
    name: str
    command: Callable[[str, int, int], list[str]]  # of the base URL, the streams and the calls; it writes to out/
    reported: Callable[[Path], Times]


class Trial(msgspec.Struct, kw_only=True):
    attribution: str = "simulated"
    tool: str
    streams: int
    streams_held: float
    chunks: int
    cpu_s: float
    peak_mb: float
    reported: Times
    true: Times


def our_tool() -> Tool:
    """The installed command, with its logging, report and seal."""

    def command(url: str, streams: int, calls: int) -> list[str]:
        flags = f"--target {url} --model {MODEL} --concurrency {streams} --runs {calls} --out out"
        return [sys.executable, "-m", "metax_bench", *flags.split(), "--prompt", PROMPT]

    def reported(out: Path) -> Times:
        calls = map(json.loads, (out / "calls.jsonl").read_bytes().splitlines())
        return [(call["ttft_ms"], call["total_ms"]) for call in calls if call["ok"]]

    return Tool("metax-bench", command, reported)


def evalscope_tool(program: str) -> Tool:
    """`evalscope perf`, as of version 1.16. Its table of requests is read, since its percentiles are rounded."""

    def command(url: str, streams: int, calls: int) -> list[str]:
        flags = f"--url {url}/chat/completions --model {MODEL} --parallel {streams} --number {calls} --outputs-dir out"
        return [
            program,
            "perf",
            *flags.split(),
            "--api",
            "openai",
            "--stream",
            "--no-test-connection",
            "--prompt",
            PROMPT,
        ]

    def reported(out: Path) -> Times:
        with contextlib.closing(sqlite3.connect(next(out.rglob("*.db")))) as database:
            seconds = database.execute("SELECT first_chunk_latency, latency FROM result WHERE success")
            return [(round(ttft * 1e3, 3), round(total * 1e3, 3)) for ttft, total in seconds]

    return Tool("evalscope", command, reported)


def _run_watched(command: list[str], folder: Path) -> tuple[float, float]:
    """Run a command to its end, and return its CPU seconds and its peak memory in MB."""
    own = {"METAX_LOG_DIR": str(folder / "logs"), "METAX_SIGNING_KEY": str(folder / "key")}
    cpu_s = peak = 0.0
    with (
        (folder / "output").open("wb") as output,
        psutil.Popen(
            command, cwd=folder, env=os.environ | OFFLINE | own, stdout=output, stderr=subprocess.STDOUT
        ) as tool,
    ):
        while tool.poll() is None:
            with contextlib.suppress(psutil.Error):
                cpu_s, peak = sum(tool.cpu_times()[:4]), max(peak, tool.memory_info().rss)
            time.sleep(0.05)
    if tool.returncode:
        raise MetaXError(f"The tool failed, ending with: {(folder / 'output').read_text('utf-8', 'replace')[-500:]}")
    return round(cpu_s, 2), round(peak / 1e6)


def trial(tool: Tool, streams: int, rounds: int = 3) -> Trial:
    """Have a tool hold so many streams against a fresh simulator, each for `rounds` calls."""
    allow_streams(2 * streams)
    with simulator(PACE) as url, tempfile.TemporaryDirectory() as folder:
        cpu_s, peak_mb = _run_watched(tool.command(url, streams, streams * rounds), Path(folder))
        reported = tool.reported(Path(folder, "out"))
        served = httpx2.get(url.removesuffix("/v1") + "/truth", trust_env=False).content
    truths = msgspec.json.decode(served, type=list[Truth])
    spans = [(truth.arrived, truth.arrived + (truth.total_ms or 0) / 1e3) for truth in truths]
    window = max(end for _, end in spans) - min(start for start, _ in spans)
    return Trial(
        tool=tool.name,
        streams=streams,
        streams_held=round(sum(end - start for start, end in spans) / window, 1),
        chunks=sum(truth.usage["completion"] for truth in truths),
        cpu_s=cpu_s,
        peak_mb=peak_mb,
        reported=reported,
        true=[(round(t.ttft_ms, 3), round(t.total_ms, 3)) for t in truths if t.ttft_ms and t.total_ms],
    )
