"""The benchmark tools that can be calibrated: how each is run, and how its times are read."""

import contextlib
import json
import sqlite3
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

MODEL = "sim-large"
PROMPT = "Say something about the weather."

Times = list[tuple[float, float]]  # each call's TTFT and total time, in milliseconds
Gaps = dict[str, list[int]]  # between the chunks of a reply, in microseconds, by the reply's id


class Tool(NamedTuple):
    name: str
    command: Callable[[str, int, int], list[str]]  # of the base URL, the streams and the calls; it writes to out/
    reported: Callable[[Path], Times]
    gaps: Callable[[Path], Gaps] = lambda _: {}  # for a tool that says which reply was which
    files: Mapping[str, object] = {}  # JSON that it needs in its working folder
    takes_any_chunk_for_a_token: bool = False


def _in_milliseconds(seconds: Any) -> Times:
    return [(round(ttft * 1e3, 3), round(total * 1e3, 3)) for ttft, total in seconds]


def our_tool() -> Tool:
    """The installed command, with its logging, report and seal."""

    def command(url: str, streams: int, calls: int) -> list[str]:
        flags = f"--target {url} --model {MODEL} --concurrency {streams} --runs {calls} --max-tokens 128 --out out"
        return [sys.executable, "-m", "metax_bench", *flags.split(), "--prompt", PROMPT]

    def served(out: Path) -> list[dict[str, Any]]:
        return [call for call in map(json.loads, (out / "calls.jsonl").read_bytes().splitlines()) if call["ok"]]

    return Tool(
        "metax-bench",
        command,
        lambda out: [(call["ttft_ms"], call["total_ms"]) for call in served(out)],
        lambda out: {call["response_id"]: call["chunk_gaps_us"] for call in served(out) if call["chunk_gaps_us"]},
    )


def vllm_rs_tool(program: str) -> Tool:
    """`vllm-rs bench serve`, as of vLLM 0.33. It insists on a tokenizer, and gets one that knows a single word."""

    def command(url: str, streams: int, calls: int) -> list[str]:
        server = f"--backend openai-chat --base-url {url} --endpoint /chat/completions --model {MODEL} --tokenizer ."
        work = "--dataset-name custom --dataset-path prompts.jsonl --skip-chat-template --custom-output-len 128"
        load = f"--num-prompts {calls} --max-concurrency {streams} --ready-check-timeout-sec 0 --disable-tqdm"
        output = "--save-result --save-detailed --result-dir out --result-filename report.json"
        return [program, "bench", "serve", *f"{server} {work} {load} {output}".split()]

    def reported(out: Path) -> Times:
        report = json.loads((out / "report.json").read_bytes())
        calls = zip(report["ttfts"], report["latencies"], report["errors"], strict=True)
        return _in_milliseconds((ttft, total) for ttft, total, error in calls if not error)

    words = {"type": "WordLevel", "vocab": {"word": 0}, "unk_token": "word"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    files = {"prompts.jsonl": {"prompt": PROMPT}, "tokenizer.json": tokenizer}
    return Tool("vllm-rs", command, reported, files=files, takes_any_chunk_for_a_token=True)


def evalscope_tool(program: str) -> Tool:
    """`evalscope perf`, as of version 1.16. Its table of requests is read, since its percentiles are rounded."""

    def command(url: str, streams: int, calls: int) -> list[str]:
        flags = f"--url {url}/chat/completions --model {MODEL} --parallel {streams} --number {calls} --outputs-dir out"
        return [program, "perf", *f"{flags} --api openai --stream --no-test-connection".split(), "--prompt", PROMPT]

    def reported(out: Path) -> Times:
        with contextlib.closing(sqlite3.connect(next(out.rglob("*.db")))) as database:
            return _in_milliseconds(database.execute("SELECT first_chunk_latency, latency FROM result WHERE success"))

    return Tool("evalscope", command, reported)


PEERS = {"vllm-rs": vllm_rs_tool, "evalscope": evalscope_tool}
