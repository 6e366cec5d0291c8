"""Our own time for each feature through each interface: at a small size, the usual one, and ten times that.

Usage: python benchmarks/interfaces.py [WORD…]    It prints the table of interfaces.md, or the rows with such a word.
The simulator answers at once.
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
STUDY = """
targets:
  one: {endpoint: "URL", model: sim-fast, hardware: {card: Simulated, cards: 1}}
  two: {endpoint: "URL", model: sim-large, hardware: {card: Simulated, cards: 2}}
need: {users: 100}
runs:
  - {suite: capacity, concurrency: [2, 8, 16], runs: SIZE, max_tokens: 16, limit: [ttft_ms.p95=500]}
  - {suite: custom, data: SIZE.jsonl, max_tokens: 16}
"""
LAUNCHED = "{model: sim-fast, launch: {command: 'metax-bench sim --time-scale 0 --port {port} --seed %s'%s}}"
SWEEP = """
targets: {tried: TARGET}
runs: [{suite: capacity, concurrency: [2, 8], max_tokens: 16, limit: [ttft_ms.p95=500]}]
"""
NOTEBOOK = "papermill notebooks/{}.ipynb reports/executed.ipynb -p {}"

CALLS, LEVEL, ITEMS = [1, 60, 600], [64, 200, 2000], [10, 1000, 10000]
# What is timed, its sizes, and its command for size N. Later rows use the folders of earlier ones.
CASES = [
    ("`--help`", [1], "metax-bench --help"),
    ("`doctor`", [1], "metax-bench doctor"),
    ("Library: `chat`, calls", [1, 100, 1000], "python library.py N"),
    ("Command: `run latency`, calls", CALLS, "metax-bench run latency --runs N --out a-N"),
    ("Notebook: `benchmark`, calls", CALLS, NOTEBOOK.format("benchmark", "runs N -p out b-N")),
    ("MCP: `metax_benchmark`, calls, with the client's start", [1, 5, 50], "python mcp_client.py N"),
    ("Agent: a benchmark, calls", [1, 5, 20], "metax-copilot 'Benchmark sim-fast, N runs'"),
    ("Command: `report`, calls", CALLS, "metax-bench report a-N"),
    ("Command: `report` on two runs, calls a run", CALLS, "metax-bench report a-N b-N"),
    ("Command: `verify`, calls", CALLS, "metax-bench verify a-N"),
    ("Notebook: `audit`, calls", CALLS, NOTEBOOK.format("audit", "evidence a-N")),
    ("Command: `compare`, calls a run", CALLS, "metax-bench compare a-N b-N"),
    ("Notebook: `compare`, calls a run", CALLS, NOTEBOOK.format("compare", "folders a-N,b-N")),
    ("Command: `run capacity`, calls at each of 5 levels", LEVEL, "metax-bench run capacity --runs N --max-tokens 16"),
    (
        "Notebook: `capacity`, calls a level",
        LEVEL,
        NOTEBOOK.format("capacity", "runs N -p max_tokens 16 -p target sim.yaml"),
    ),
    ("Command: `run custom`, questions", ITEMS, "metax-bench run custom --data N.jsonl --max-tokens 16 --out q-N"),
    (
        "Notebook: `quality`, questions",
        ITEMS,
        NOTEBOOK.format("quality", "suite custom -p data N.jsonl -p max_tokens 16 -p target sim.yaml"),
    ),
    ("Command: `serve --export`, questions", ITEMS, "metax-bench serve q-N --export site-N"),
    ("Command: `run clis --provider api`, repeats", [1, 3, 30], "metax-bench run clis --provider api --runs N"),
    ("Command: `run needle`, tokens", [1000, 32000, 320000], "metax-bench run needle --lengths N"),
    (
        "Command: `run fidelity`, prompts",
        [10, 120, 1200],
        "metax-bench run fidelity --model sim-fast --model sim-large --prompts N.jsonl",
    ),
    ("Command: `record`, calls of the SDK, with its start", [1, 100, 1000], "metax-bench record -- python sdk.py N"),
    ("Command: `study` of two targets, calls a level and questions", LEVEL, "metax-bench study study-N.yaml --out s-N"),
    ("Notebook: `study`, the same", LEVEL, NOTEBOOK.format("study", "file study-N.yaml")),
    ("Command: `verify` on that study", LEVEL, "metax-bench verify s-N"),
    ("Command: `run latency` on a launched simulator, calls", CALLS, "metax-bench --target launched.yaml --runs N"),
    ("Command: `study` of a sweep, combinations", [2, 4, 40], "metax-bench study sweep-N.yaml"),
]


def write_inputs(url: str) -> None:
    files = {"library.py": LIBRARY, "sdk.py": SDK, "mcp_client.py": MCP}
    files["sim.yaml"] = f"target: {{endpoint: '{url}', model: sim-fast}}"
    files["launched.yaml"] = "target: " + LAUNCHED % (1, "")
    for size in {*ITEMS, *LEVEL, 120, 1200}:
        rows = (json.dumps({"question": f"What is {n} + 1?", "answer": str(n + 1)}) for n in range(size))
        files[f"{size}.jsonl"] = "\n".join(rows)
        files[f"study-{size}.yaml"] = STUDY.replace("URL", url).replace("SIZE", str(size))
    for size in (2, 4, 40):
        target = LAUNCHED % ("{seed}", f", sweep: {{seed: {list(range(size))}}}")
        files[f"sweep-{size}.yaml"] = SWEEP.replace("TARGET", target)
    for name, text in files.items():
        Path(name).write_text(text)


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
        write_inputs(url)
        print("| Interface and feature | Sizes | Seconds |\n|---|---|---|")
        for name, sizes, command in CASES:
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            times = [seconds(command.replace("N", str(size))) for size in sizes]
            print(f"| {name} | {' / '.join(f'{size:,}' for size in sizes)} | {' / '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
