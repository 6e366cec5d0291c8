"""How long the viewer's pages take: with hundreds of runs, and in a run with as many items as MMLU.

python benchmarks/viewer_speed.py [ITEMS [RUNS]]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx2
import psutil

from metax_bench.evidence.flags import Flag
from metax_bench.evidence.folder import Outcome, RunFolder
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings

COMMAND = [sys.executable, "-m", "metax_bench"]
PAGES = {
    "list of runs": "",
    "history": "history?name=latency.ttft_ms.p50",
    "report": "report?run=large",
    "items": "items?run=large",
    "items, filtered": "items?run=large&status=wrong&group=subject-7",
    "items, searched": "items?run=large&q=question+77",
    "calls, sorted": "calls?run=large&sort=-total_ms&at=9",
    "verdict of the large run": "state?run=large",
    "verdict of a small run": "state?run=small-0",
    "report, translated": "report?run=large&lang=zh",
    "comparisons": "compare",
}


def make_runs(home: Path, items: int, runs: int) -> None:
    """One large run, and a small one that is copied under new ids."""
    rows = ({"question": f"Question {n}", "answer": "B", "group": f"subject-{n % 57}"} for n in range(items))
    (home / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with simulator(SimSettings(time_scale=0.01)) as url:
        for name, suite in (("large", ["custom", "--data", "questions.jsonl"]), ("small-0", ["latency"])):
            flags = ["--target", url, "--model", "sim-fast", "--concurrency", "8", "--out", f"runs/{name}"]
            subprocess.run([*COMMAND, "run", *suite, *flags], cwd=home, check=True, capture_output=True)
    for number in range(1, runs):
        plan = Path(shutil.copytree(home / "runs/small-0", home / f"runs/small-{number}")) / "plan.json"
        plan.write_text(json.dumps({**json.loads(plan.read_bytes()), "run_id": str(number)}))


def watch(web: httpx2.Client, home: Path, copies: int = 10) -> None:
    """The large run as if it were going, with its log many times as long, and a line more before each look."""
    folder = RunFolder(
        shutil.copytree(home / "runs/large", home / "runs/going", ignore=shutil.ignore_patterns("s*.json*"))
    )
    folder.observe("outcome", Outcome(reasons=[Flag("killed")]))
    folder.replies_file.unlink()  # as in a load test
    folder.calls_file.write_bytes((log := folder.calls_file.read_bytes()) * copies)
    print(f"A run that is going, with {copies * log.count(10):,} calls:")

    def grow() -> None:
        with folder.calls_file.open("ab") as file:
            file.write(log[: log.index(10) + 1])

    with folder.exclusive():
        show(web, "its progress", "report?run=going", grow)
        show(web, "its calls", "calls?run=going", grow)


def show(web: httpx2.Client, name: str, path: str, before: Callable[[], None] = lambda: None) -> None:
    replies = [before() or web.get(path).raise_for_status() for _ in range(6)]
    first, *again = (reply.elapsed.total_seconds() * 1e3 for reply in replies)
    print(f"{name:26}{first:10,.0f}{statistics.median(again):11,.0f}{len(replies[0].content) / 1e3:7,.0f}")


def main(items: int = 14_042, runs: int = 500) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        os.environ.update(
            METAX_LOG_DIR=str(home / "logs"), METAX_SIGNING_KEY=str(home / "key"), METAX_DATA_DIR=str(home / "cache")
        )
        make_runs(home, items, runs)
        print(f"{items:,} items, {runs:,} runs\n{'':26}{'first, ms':>10}{'again, ms':>11}{'KB':>7}")
        serve = [*COMMAND, "serve", "runs", "--port", "0"]
        with subprocess.Popen(serve, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                with httpx2.Client(base_url=server.stdout.readline().strip(), trust_env=False, timeout=600) as web:
                    for name, path in PAGES.items():
                        show(web, name, path)
                    print(f"The server holds {psutil.Process(server.pid).memory_info().rss / 1e6:,.0f} MB.")
                    watch(web, home)
            finally:
                server.kill()
        began = time.perf_counter()
        subprocess.run([*COMMAND, "serve", "runs/large", "--export", "site"], cwd=home, check=True, capture_output=True)
        sizes = [path.stat().st_size for path in (home / "site").iterdir()]
        print(
            f"Export of the large run: {time.perf_counter() - began:.1f} s, {len(sizes)} files, {sum(sizes) / 1e6:.0f} MB."
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
