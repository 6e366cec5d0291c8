"""Running a benchmark tool against the simulator, to set what it reports beside what really happened."""

import contextlib
import dataclasses
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx2
import msgspec
import numpy as np
import psutil

from metax_bench.clocks import wall_time
from metax_bench.diagnostics.stopwatches import Gaps, Times, Tool
from metax_bench.errors import MetaXError
from metax_bench.load.process import allow_streams
from metax_bench.processes import Child
from metax_bench.simulator.backend import Truth
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

PACE = SimSettings(time_scale=2, slowdown=0, record_chunks=True)  # a token after about 240 ms, then one every 10 ms
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "DO_NOT_TRACK": "1", "NO_PROXY": "*"}


class Trial(msgspec.Struct, kw_only=True):
    attribution: str = "simulated"
    tool: str
    streams: int
    streams_held: float
    chunks: int
    cpu_s: float
    measuring_mb: float | None = None  # the peak until the last reply ended
    peak_mb: float
    gap_error_ms: float | None = None  # the 99th percentile, over single gaps between chunks
    reported: Times
    true: Times


class _Reading(NamedTuple):
    at: float
    cpu_s: float
    mb: int


def _run_watched(command: list[str], folder: Path) -> list[_Reading]:
    own = {"METAX_LOG_DIR": str(folder / "logs"), "METAX_SIGNING_KEY": str(folder / "key")}
    readings = []
    with (
        (folder / "output").open("wb") as output,
        Child(command, cwd=folder, env=os.environ | OFFLINE | own, stdout=output, stderr=subprocess.STDOUT) as tool,
    ):
        process = psutil.Process(tool.pid)
        while tool.poll() is None:
            with contextlib.suppress(psutil.Error):
                readings.append(_Reading(wall_time(), sum(process.cpu_times()[:4]), process.memory_info().rss // 10**6))
            time.sleep(0.05)
    if tool.returncode:
        raise MetaXError(f"The tool failed, ending with: {(folder / 'output').read_text('utf-8', 'replace')[-500:]}")
    return readings


def _gap_error_ms(gaps: Gaps, truths: list[Truth]) -> float | None:
    errors = [np.array(gaps[truth.id]) / 1e3 - np.diff(truth.chunks_ms) for truth in truths if truth.id in gaps]
    return round(float(np.quantile(np.abs(np.concatenate(errors)), 0.99)), 3) if errors else None


def trial(tool: Tool, streams: int, rounds: int = 3) -> Trial:
    """Have a tool hold so many streams against a fresh simulator, each for `rounds` calls."""
    allow_streams(2 * streams)
    pace = dataclasses.replace(PACE, no_role_chunk=tool.takes_any_chunk_for_a_token)
    with simulator(pace) as url, tempfile.TemporaryDirectory() as folder:
        for name, content in tool.files.items():
            Path(folder, name).write_bytes(msgspec.json.encode(content))
        readings = _run_watched(tool.command(url, streams, streams * rounds), Path(folder))
        reported, gaps = tool.reported(Path(folder, "out")), tool.gaps(Path(folder, "out"))
        served = httpx2.get(url.removesuffix("/v1") + "/truth", trust_env=False).content
    truths = msgspec.json.decode(served, type=list[Truth])
    spans = [(truth.arrived, truth.arrived + (truth.total_ms or 0) / 1e3) for truth in truths]
    began, ended = min(start for start, _ in spans), max(end for _, end in spans)
    return Trial(
        tool=tool.name,
        streams=streams,
        streams_held=round(sum(end - start for start, end in spans) / (ended - began), 1),
        chunks=sum(truth.usage["completion"] for truth in truths),
        cpu_s=round(readings[-1].cpu_s, 2),
        measuring_mb=max(reading.mb for reading in readings if reading.at < ended),
        peak_mb=max(reading.mb for reading in readings),
        gap_error_ms=_gap_error_ms(gaps, truths),
        reported=reported,
        true=[(round(t.ttft_ms, 3), round(t.total_ms, 3)) for t in truths if t.ttft_ms and t.total_ms],
    )
