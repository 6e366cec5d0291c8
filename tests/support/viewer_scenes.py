"""Runs of every kind for the viewer to explain, and runs that are held at a chosen call."""

import contextlib
import json
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter

from common import ROOT
from mock_server import DONE, MockServer, Response, delta, event, said, usage

from metax_bench.cli import dispatch

KEPT = ROOT / "tests/evidence/format1/runs"
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
SECRET = "How many days has the secret month?"
EXAM = [
    {"id": "days", "question": SECRET, "answer": "31", "metric": "number"},
    {"id": "right", "question": "Say yes.", "answer": "yes", "metric": "exact"},
    {"id": "eggs", "question": "哪种动物会下蛋？", "options": ["牛", "鹅", "马"], "answer": "B", "metric": "choice"},
    {"id": "essay", "question": "Why is the sky blue?", "answer": "Rayleigh scattering", "metric": "judge"},
    {"id": "mute", "question": "Why is grass green?", "answer": "Chlorophyll", "metric": "judge"},
    {"id": "refused", "question": "A forbidden topic", "answer": "no", "metric": "exact"},
    {"id": "long", "question": "Count to a million.", "answer": "1000000", "metric": "number"},
    {"id": "vague", "question": "What is six times seven?", "answer": "42", "metric": "number"},
    {"id": "shape", "question": "Give an age.", "answer": {"properties": {"age": {"type": "integer"}}}, "metric": "json_schema"},
    {"id": "tool", "question": "Is it raining in Oslo?", "answer": "weather", "metric": "tool_call", "tools": [{"type": "function", "function": WEATHER}]},
]  # fmt: skip
_CALL = {"index": 0, "id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": 7}'}}
REPLIES = {
    "Reference answer: \"Rayleigh": said("It blames the sea, and never mentions scattering.\nVerdict: incorrect"),
    "Reference answer: \"Chlorophyll": said("I cannot tell."),
    "secret month": [delta(reasoning_content="Thirty days has September."), *said("12345")],
    "下蛋": said("答案：C"),
    "sky blue": said("It reflects the sea."),
    "forbidden": Response(400, {"error": {"message": "That topic is not allowed"}}),
    "million": said("1, 2, 3,", "length"),
    "six times": said("Quite a lot."),
    "an age": said('{"age": "old"}'),
    "Oslo": [delta(tool_calls=[_CALL]), delta("tool_calls"), usage(10, 5), DONE],
    "blue gate": said("It is 111111."),
}  # fmt: skip
SUM = {
    "task_id": "Sum/0",
    "prompt": 'def total(xs):\n    """The sum of a list."""\n',
    "entry_point": "total",
    "test": "def check(candidate):\n    assert candidate([1, 2]) == 3\n",
}
SAMPLES = [f"```python\ndef total(xs):\n    return {body}\n```" for body in ("sum(xs)", "max(xs)", "xs[9]")]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def examinee():
    """A reply for each question of the exam, and three samples of code of which the first passes."""
    asked = Counter()

    def reply(seen):
        text = seen.json["messages"][-1]["content"]
        if "def total" in text:
            asked.update(["code"])
            return said(SAMPLES[asked["code"] - 1])
        return next((reply for words, reply in REPLIES.items() if words in text), said("yes"))

    return reply


def _with_logprobs(seen):
    """The second model prefers another last word."""
    last = [" blue", " grey"][:: 1 if seen.json["model"] == "original" else -1]
    steps = []
    for first, second in (("It", "The"), (" is", " was"), last):
        top = [{"token": first, "logprob": -0.4}, {"token": second, "logprob": -1.3}]
        logprobs = {"content": [{**top[0], "top_logprobs": top}]}
        steps.append(event({"choices": [{"delta": {"content": first}, "logprobs": logprobs}]}))
    return [*steps, delta("stop"), usage(10, 3), DONE]


def run(*arguments, out):
    assert dispatch(["run", *map(str, arguments), "--out", str(out)]) == 0


def make_exam(home, out, *flags):
    with MockServer() as mock:
        mock.reply = examinee()
        data = write_rows(home / "exam.jsonl", EXAM)
        run("custom", "--target", mock.url, "--model", "mock", "--judge", "mock", "--data", data, *flags, out=out)


def make_scenes(home, sim_url):
    runs = home / "runs"
    make_exam(home, runs / "exam")
    with MockServer() as mock:
        mock.reply, code = examinee(), write_rows(home / "code.jsonl", [SUM])
        run("humaneval", "--target", mock.url, "--data", code, "--samples", 3, "--concurrency", 1, out=runs / "code")
        run("needle", "--target", mock.url, "--lengths", 1000, "--depths", "0,50", "--text", "en", out=runs / "needle")
        mock.offer("original", "ported")
        mock.reply = _with_logprobs
        run(
            "fidelity",
            "--target",
            mock.url,
            "--model",
            "original",
            "--model",
            "ported",
            "--limit",
            4,
            out=runs / "fidelity",
        )
    both = "--target", sim_url, "--model", "sim-fast", "--model", "sim-large"
    run("mmlu", *both, "--limit", 6, out=runs / "choices")
    for name, cap in (("odd", 4), ("before", 8), ("after", 8)):
        run("latency", *both, "--runs", 6, "--max-tokens", cap, out=runs / name)
    program = "import openai; openai.OpenAI().chat.completions.create(model='sim-fast', messages=[{'role': 'user', 'content': 'Hi'}], max_tokens=4)"
    assert (
        dispatch(["record", "--target", sim_url, "--out", str(runs / "recording"), "--", sys.executable, "-c", program])
        == 0
    )
    for name in ("clis-en", "tpch-en", "capacity-en"):
        shutil.copytree(KEPT / name, runs / name)
    shutil.copytree(ROOT / "reports/example", runs / "study")
    return runs


class Turnstile:
    """A server's `reply` that answers only as many calls as it has been told to."""

    def __init__(self, reply=lambda seen: said("yes")):
        self._reply, self._turns = reply, threading.Semaphore(0)

    def admit(self, calls):
        self._turns.release(calls)

    def __call__(self, seen):
        self._turns.acquire(timeout=300)
        return self._reply(seen)


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("It never came about.")


@contextlib.contextmanager
def in_a_process(*arguments):
    command = [sys.executable, "-m", "metax_bench", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        try:
            yield child
        finally:
            child.kill()
