"""Our own time for each feature through each interface, at three sizes. The simulator answers at once.

Usage: python benchmarks/interfaces.py    (it prints a Markdown table of seconds, for the whole process)
"""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

LIBRARY = """
import sys, metax_bench as mb
with mb.MetaXClient() as client:
    for _ in range(int(sys.argv[1])):
        client.chat([{"role": "user", "content": "Hello"}])
"""
SDK = """
import sys, openai
client = openai.OpenAI()
for _ in range(int(sys.argv[1])):
    client.chat.completions.create(model="sim-fast", messages=[{"role": "user", "content": "Hello"}])
"""
MCP = """
import asyncio, os, sys, mcp
async def main():
    async with mcp.Client(mcp.StdioServerParameters(command="metax-bench-mcp", env=dict(os.environ))) as client:
        assert not (await client.call_tool("metax_benchmark", {"runs": int(sys.argv[1])})).is_error
asyncio.run(main())
"""
NOTEBOOK = "papermill notebooks/{}.ipynb reports/executed.ipynb -p {}"

# What is timed, its sizes, and its command for size N. Later rows use the folders of earlier ones.
CASES = [
    ("`--help`", [1], "metax-bench --help"),
    ("Library: `chat`, calls", [1, 100, 1000], "python library.py N"),
    ("Command: `run latency`, calls", [1, 10, 100], "metax-bench run latency --runs N --out a-N"),
    ("Notebook: `benchmark`, calls", [1, 10, 100], NOTEBOOK.format("benchmark", "runs N -p out b-N")),
    ("MCP: `metax_benchmark`, calls, with the client's start", [1, 5, 50], "python mcp_client.py N"),
    ("Agent: a benchmark, calls", [1, 5, 20], "metax-copilot 'Benchmark sim-fast, N runs'"),
    ("Command: `report`, calls", [1, 10, 100], "metax-bench report a-N"),
    ("Command: `verify`, calls", [1, 10, 100], "metax-bench verify a-N"),
    ("Notebook: `audit`, calls", [1, 10, 100], NOTEBOOK.format("audit", "evidence a-N")),
    ("Command: `compare`, calls a run", [1, 10, 100], "metax-bench compare a-N b-N"),
    ("Notebook: `compare`, calls a run", [1, 10, 100], NOTEBOOK.format("compare", "folders a-N,b-N")),
    (
        "Command: `run capacity`, calls at each of 5 levels",
        [64, 200, 2000],
        "metax-bench run capacity --runs N --max-tokens 16",
    ),
    (
        "Notebook: `capacity`, calls a level",
        [64, 200, 2000],
        NOTEBOOK.format("capacity", "runs N -p max_tokens 16 -p target sim.yaml"),
    ),
    ("Command: `run custom`, questions", [10, 1000, 10000], "metax-bench run custom --data N.jsonl --max-tokens 16"),
    (
        "Notebook: `quality`, questions",
        [10, 1000, 10000],
        NOTEBOOK.format("quality", "suite custom -p data N.jsonl -p max_tokens 16 -p target sim.yaml"),
    ),
    ("Command: `run clis --provider api`, repeats", [1, 3, 30], "metax-bench run clis --provider api --runs N"),
    ("Command: `run needle`, tokens", [1000, 10000, 100000], "metax-bench run needle --lengths N"),
    ("Command: `record`, calls of the SDK, with its start", [1, 100, 1000], "metax-bench record -- python sdk.py N"),
    ("Command: `report` on two runs, calls a run", [1, 10, 100], "metax-bench report a-N b-N"),
]


def seconds(command: str) -> str:
    began = time.perf_counter()
    done = subprocess.run(shlex.split(command), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stdout[-500:]}{done.stderr[-500:]}")
    return f"{time.perf_counter() - began:.2f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, simulator(SimSettings(time_scale=0)) as url:
        os.chdir(folder)
        os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        os.environ |= {"METAX_TARGET": "sim.yaml", "METAX_LOG_DIR": "logs", "METAX_SIGNING_KEY": f"{folder}/key"}
        seconds("metax-bench init .")
        Path("sim.yaml").write_text(f"target: {{endpoint: '{url}', model: sim-fast}}")
        Path("library.py").write_text(LIBRARY)
        Path("sdk.py").write_text(SDK)
        Path("mcp_client.py").write_text(MCP)
        for size in (10, 1000, 10000):
            rows = (json.dumps({"question": f"What is {n} + 1?", "answer": str(n + 1)}) for n in range(size))
            Path(f"{size}.jsonl").write_text("\n".join(rows))
        print("| Interface and feature | Sizes | Seconds |\n|---|---|---|")
        for name, sizes, command in CASES:
            times = [seconds(command.replace("N", str(size))) for size in sizes]
            print(f"| {name} | {' / '.join(f'{size:,}' for size in sizes)} | {' / '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
