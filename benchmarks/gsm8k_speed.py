"""All of GSM8K against an endpoint that answers at once, 64 at a time: the whole process, with its report.

    python benchmarks/gsm8k_speed.py TEST.jsonl [--lm-eval PROGRAM] [--repeat 3]

Given lm-evaluation-harness's `lm_eval` (with its `api` extra), the two take turns: offline, on the same file, prompt
and endpoint, each saving its replies. Their scores are printed too, to show that they did the same work.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings
from metax_bench.suites.quality.gsm8k import TEMPLATE

CONCURRENCY, MODEL = 64, "sim-fast"


def ours(data: Path, url: str, out: Path) -> list[str]:
    flags = ["--target", url, "--model", MODEL, "--data", data, "--concurrency", CONCURRENCY, "--out", out]
    return [sys.executable, "-m", "metax_bench", "run", "gsm8k", *map(str, flags)]


def our_score(out: Path) -> tuple[float, int]:
    found = json.loads((out / "summary.json").read_bytes())["measurements"]
    return next((m["value"], m["n"]) for m in found if m["name"] == "gsm8k.strict_accuracy")


def theirs(program: str, data: Path, url: str, out: Path) -> list[str]:
    strict = [{"function": "regex", "regex_pattern": "#### (-?[0-9.,]+)"}, {"function": "take_first"}]
    task = {
        "task": "local_gsm8k",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": TEMPLATE.format(question="{{question}}"),
        "doc_to_target": "{{answer}}",
        "generation_kwargs": {"until": [], "temperature": 0, "max_gen_toks": 8192},
        "filter_list": [{"name": "strict", "filter": strict}],
        "metric_list": [{"metric": "exact_match", "regexes_to_ignore": [",", "(?s).*#### "]}],
    }
    (tasks := out.parent / "tasks").mkdir(exist_ok=True)
    (tasks / "local_gsm8k.yaml").write_text(json.dumps(task), encoding="utf-8")
    model = f"model={MODEL},base_url={url}/chat/completions,num_concurrent={CONCURRENCY}"
    flags = ["--model_args", model, "--include_path", tasks, "--tasks", "local_gsm8k", "--output_path", out]
    return [program, "--model", "local-chat-completions", "--apply_chat_template", "--log_samples", *map(str, flags)]


def their_score(out: Path) -> tuple[float, int]:
    found = json.loads(next(out.rglob("results_*.json")).read_bytes())
    return found["results"]["local_gsm8k"]["exact_match,strict"], found["n-samples"]["local_gsm8k"]["effective"]


def timed(command: list[str], scratch: Path) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""
    private = {"METAX_LOG_DIR": str(scratch), "METAX_SIGNING_KEY": str(scratch / "key"), "HF_HOME": str(scratch / "hf")}
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "OPENAI_API_KEY": "", "no_proxy": "*"}
    began, spent = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, env=os.environ | private | offline, cwd=scratch, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace")[-3000:])
    return time.perf_counter() - began, sum(os.times()[2:4]) - spent


def main(data: Path, lm_eval: str | None, repeat: int) -> None:
    tools = {"metax-bench": (ours, our_score)}
    if lm_eval:
        tools["lm-eval"] = (lambda *rest: theirs(lm_eval, *rest), their_score)
    times: dict[str, list[float]] = {name: [] for name in tools}
    with tempfile.TemporaryDirectory() as scratch, simulator(SimSettings(time_scale=0)) as url:
        for turn in range(repeat + 1):  # the first turn fills each tool's caches, and does not count
            for name, (command, score) in tools.items():
                out = Path(scratch) / f"{name}-{turn}"
                seconds, cpu = timed(command(data.resolve(), url, out), Path(scratch))
                accuracy, items = score(out)
                note = "" if turn else "  (warm-up)"
                print(f"{name:12} {seconds:6.2f} s  {cpu:6.2f} s CPU  {accuracy:.4f} of {items:,}{note}", flush=True)
                times[name] += [seconds] * bool(turn)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    print("Medians:", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians.items()))
    if lm_eval:
        print(f"Ratio: {medians['metax-bench'] / medians['lm-eval']:.2f}; the aim is 0.33 or less.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lm-eval", type=os.path.abspath)
    parser.add_argument("--repeat", type=int, default=3)
    main(**vars(parser.parse_args()))
