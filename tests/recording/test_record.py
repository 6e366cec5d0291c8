"""`metax-bench record`, with real programs that call a real socket."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from common import GITEE_TOKEN
from mock_server import DONE, HANG_UP, Response, delta, said, usage

from metax_bench.evidence.folder import RunFolder
from metax_bench.recording.report import RecordingLayout
from metax_bench.verify import verify

KEY = "sk-real-0123456789abcdef"
PRELUDE = """
import concurrent.futures, http.client, json, os, sys, urllib.parse
url, seen = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"]), []
def send(path, body=None, **headers):
    link = http.client.HTTPConnection(url.netloc)
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], **headers}
    link.request("GET" if body is None else "POST", url.path + path, body and json.dumps(body), headers)
    return link.getresponse()
def ask(path, body=None, **headers):
    reply = send(path, body, **headers)
    try:
        seen.append([reply.status, reply.read().decode()])
    except http.client.IncompleteRead:
        seen.append([reply.status, "broken"])
    json.dump(seen, open("seen.json", "w"))
def body(model="mock", **more):
    return {"model": model, "messages": [{"role": "user", "content": "hi"}], "stream": True, **more}
def chat(model="mock", **more):
    ask("/chat/completions", body(model, **more))
"""


def python(code):
    return [sys.executable, "-IS", "-c", PRELUDE + code]


def seen():
    return json.loads(Path("seen.json").read_bytes())


def statuses():
    return [status for status, _ in seen()]


def flags():
    return {flag.code: flag for flag in RunFolder("run").summary.flags}


def prices(rates):
    Path("prices.yaml").write_text(f"127.0.0.1: {{mock: {{currency: CNY, date: today, source: test, {rates}}}}}")
    return "--prices", "prices.yaml"


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    monkeypatch.setattr(RecordingLayout, "draw", lambda *_: None)


@pytest.fixture
def record(cli, server, monkeypatch):
    monkeypatch.setenv("REAL_KEY", KEY)

    def run(code, *flags, arguments=()):
        target = "--target", server.url, "--api-key-env", "REAL_KEY"
        done = cli("record", *target, "--out", "run", *flags, "--", *python(code), *arguments)
        assert verify("run").verdict == "verified"
        return done

    return run


def test_every_api_is_recorded_streamed_and_whole(cli, sim_url, logged):
    program = """
ask("/models")
for stream in (True, False):
    counted = {"stream_options": {"include_usage": True}} if stream else {}
    chat("sim-fast", max_tokens=3, stream=stream, **counted)
    ask("/completions", {"model": "sim-large", "prompt": "hi", "max_tokens": 3, "stream": stream, **counted})
    ask("/responses", {"model": "sim-fast", "input": "hi", "max_output_tokens": 3, "stream": stream})
    ask("/messages", body("sim-fast", max_tokens=3, stream=stream))
ask("/embeddings", {"model": "sim-fast", "input": ["a", "b"]})
ask("/rerank", {"model": "sim-fast", "query": "q", "documents": ["a", "b"]})
"""
    done = cli("record", "--target", sim_url, "--out", "run", "--", *python(program))

    assert (done.code, done.out) == (0, "") and "Simulated" in done.err and verify("run").verdict == "verified"
    assert statuses() == [200] * 11 and "sim-large" in seen()[0][1] and len(json.loads(seen()[-2][1])["data"]) == 2
    assert all(line["ok"] for line in logged())
    assert [line["ttft_ms"] is not None for line in logged()] == [True] * 4 + [False] * 6
    summary = RunFolder("run").summary
    counts = {m.group: m.value for m in summary.measurements if m.name == "record.calls"}
    assert counts == {"chat": 2, "completions": 2, "responses": 2, "messages": 2, "embeddings": 1, "rerank": 1}
    assert summary.find("record.output_tokens.total", "sim-large", "completions").value == 6
    of_embeddings = {m.name.split(".")[1] for m in summary.measurements if m.group == "embeddings"}
    assert of_embeddings == {"calls", "success_rate", "input_tokens", "prompt_tokens", "total_ms"}
    assert "| \\* |" not in Path("run/report.md").read_text("utf-8")


def test_the_program_never_has_the_key_and_its_arguments_are_never_published(record, server, monkeypatch, tmp_path):
    monkeypatch.setenv("ELSEWHERE", f"Bearer {KEY}")
    monkeypatch.setenv("MINE", "kept")
    server.reply = lambda _: Response(401, {"error": f"bad key {KEY}"}) if len(server.calls) == 1 else said()
    program = 'chat(); chat(); json.dump(dict(os.environ), open("env.json", "w")); sys.exit(7)'
    done = record(program, arguments=["--password=hunter2", tmp_path / "private.txt"])

    given = Path("env.json").read_text()
    assert done.code == 7 and KEY not in given + str(seen()) and json.loads(given)["MINE"] == "kept"
    assert statuses() == [401, 200] and "bad key [redacted]" in seen()[0][1]
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    published = b"".join(path.read_bytes() for path in [*RunFolder("run").files().values(), *Path("logs").iterdir()])
    hidden = KEY, "hunter2", str(tmp_path), "private.txt", str(Path(sys.executable).parent)
    assert [text for text in hidden if text.encode() in published] == []
    assert RunFolder("run").summary.status == "completed" and flags()["exit_code"].params == {"code": 7}


def test_errors_and_broken_replies_reach_the_program_as_they_were(record, server, logged):
    replies = iter([Response(429, {"error": "slow down"}), Response(500, b"on fire"), [delta(content="a"), HANG_UP]])
    server.reply = lambda _: next(replies)
    assert record("chat(); chat(); chat()").code == 0
    assert seen() == [[429, '{"error": "slow down"}'], [500, "on fire"], [200, "broken"]]
    assert [line["error_kind"] for line in logged()] == ["rate_limit", "server", "truncated"]


def test_calls_run_side_by_side_up_to_the_cap(record, server):
    server.reply = lambda _: (wait_until(lambda: len(server.calls) == 12), said())[1]
    record(
        "list(concurrent.futures.ThreadPoolExecutor(16).map(lambda _: send('/chat/completions', body()).read(), range(16)))",
        "--max-calls",
        12,
    )
    assert len(server.calls) == server.peak == 12
    assert flags()["not_forwarded"].params["count"] == 4 and "more than 12 calls" in flags()["partial"].message


def test_what_is_not_allowed_is_refused_and_reported(record, server):
    program = """
chat("dearer"); ask("/files/secret-name"); ask("/chat/completions", [1]); ask("/models", authorization="Bearer no")
chat(None)
"""
    record(program, "--model", "mock")
    assert statuses() == [403, 404, 400, 401, 200] and [call.json["model"] for call in server.calls] == ["mock"]
    assert flags()["not_forwarded"].params["count"] == 3
    assert "secret-name" not in Path("run/observations/program.json").read_text()


def test_a_budget_holds_for_calls_side_by_side(record, server):
    program = "list(concurrent.futures.ThreadPoolExecutor(8).map(lambda _: send('/chat/completions', body()).read(), range(8))); chat()"
    record(program, "--budget", 3, *prices("per_call: 1"))
    assert len(server.calls) == 3 and "max_tokens" not in server.calls[0].json
    assert statuses() == [402] and "budget of 3" in seen()[0][1] and "--resume" not in flags()["partial"].message
    assert RunFolder("run").summary.find("cost.total", "mock").value == 3


def test_under_a_budget_every_request_has_a_bound(record, server):
    server.reply = [delta(content="a"), delta("length"), usage(0, 4096), DONE]
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://127.0.0.1/a.png"}}]}]
    program = f"chat('unpriced'); chat(messages={image}); chat(); chat(max_tokens=-1); chat(max_tokens=1000, n=2)"
    record(program, "--budget", 10, *prices("input: 0, output: 1000"))
    assert statuses() == [402, 402, 200, 200, 402]
    assert [call.json["max_tokens"] for call in server.calls] == [4096, 4096]
    assert flags()["cap_added"].params == {"count": 2, "cap": 4096, "cut": 2}


def test_requests_go_byte_for_byte_and_stay_pinned(cli, gitee):
    program = 'ask("/chat/completions", body("DeepSeek-V3.2"), **{"x-failover-enabled": "true", "x-team": "blue"})'
    assert (
        cli("record", "--out", "run", "--", *python(program + '; assert "GITEE_AI_TOKEN" not in os.environ')).code == 0
    )
    (call,) = gitee.calls
    assert call.body == b'{"model": "DeepSeek-V3.2", "messages": [{"role": "user", "content": "hi"}], "stream": true}'
    assert (call.headers["x-failover-enabled"], call.headers["x-team"]) == ("false", "blue")
    assert call.headers["authorization"] == f"Bearer {GITEE_TOKEN}"
    assert verify("run").verdict == "verified" and RunFolder("run").summary.attribution == "pinned"
    assert [f.params["model"] for f in RunFolder("run").summary.findings if f.code == "catalogue"] == ["DeepSeek-V3.2"]


def test_request_options_reach_the_programs_requests(record, server):
    options = "--temperature", 0.5, "--extra-body", '{"top_p": null, "seed": 1}', "--header", "x-team=red"
    record('ask("/chat/completions", body(temperature=1, top_p=1), **{"x-team": "blue"})', *options)
    (call,) = server.calls
    assert (call.json["temperature"], call.json["seed"], call.headers["x-team"]) == (0.5, 1, "red")
    assert "top_p" not in call.json


def test_a_reply_that_the_program_gives_up_is_cancelled(record, server, logged):
    server.reply = [delta(content="a"), 100]
    assert record('send("/chat/completions", body()).read(5)').code == 0
    assert [line["error_kind"] for line in logged()] == ["cancelled"]


def test_a_missed_threshold_fails_a_program_that_succeeded(record, server):
    server.reply = Response(500)
    Path("limits.yaml").write_text("record.success_rate: {min: 1}")
    assert record("chat()", "--model", "mock", "--assert", "limits.yaml").code == 1


def test_a_program_without_a_call_is_told_why(record):
    done = record("")
    assert done.code == 0 and "OPENAI_BASE_URL" in done.err and "no_calls" in flags()


@pytest.mark.posix  # it needs a file that is executable but no program
def test_a_program_that_cannot_start(cli, server):
    done = cli("record", "--target", server.url, "--", "TOKEN=hunter2", "true")
    assert done.code == 127 and "hunter2" not in done.err and not Path("reports").exists()
    Path("odd").write_bytes(b"\0\0\0\0")
    Path("odd").chmod(0o755)
    done = cli("record", "--target", server.url, "--out", "run", "--", "./odd")
    assert done.code == 126 and "could not be started" in done.err and verify("run").verdict == "verified"


@pytest.mark.parametrize(
    ("given", "cure"),
    [
        *(([flag], flag) for flag in ("--no-stream", "--dry-run", "--json")),
        *(([flag, value], flag) for flag, value in (("--resume", "run"), ("--system", "x"), ("--api", "chat"))),
        (["--budget", "1"], "needs a price"),
        (["--target", "b=sim"], "one target"),
        (["--model", "other"], "from: mock"),
        (["--extra-body", '{"stream": false}'], "streams"),
        (["--assert", "limits.yaml"], "--model"),
    ],
)
def test_what_cannot_be_used_is_refused_before_the_program_starts(cli, server, given, cure):
    Path("limits.yaml").write_text("record.success_rate: {min: 1}")
    done = cli("record", "--target", server.url, *given, "--", *python("chat()"))
    assert done.code == 2 and cure in done.err and not server.calls and not Path("reports").exists()


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def started(server, code, **more):
    command = [sys.executable, "-m", "metax_bench", "record", "--target", server.url, "--out", "run", "--"]
    return subprocess.Popen([*command, *python(code)], stderr=subprocess.DEVNULL, **more)


@pytest.mark.posix  # it sends signals
def test_the_program_keeps_its_streams_and_ctrl_c_still_seals(server, logged):
    server.reply = [delta(content="a"), 100]
    with started(
        server, "print(input().upper(), flush=True); chat()", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write(b"hello\n")
        child.stdin.flush()
        wait_until(lambda: server.calls)
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == b"HELLO\n" and child.returncode == 130
    assert [line["error_kind"] for line in logged()] == ["cancelled"]
    assert verify("run").verdict == "verified" and "interrupted" in flags()["partial"].message
    assert Path("run/figures/timeline.png").is_file()


@pytest.mark.posix  # it sends signals
def test_after_a_kill_the_folder_can_be_sealed(server, cli):
    server.reply = lambda _: said() if len(server.calls) == 1 else [100]
    with started(server, "chat(); chat()", start_new_session=True) as child:
        wait_until(lambda: len(server.calls) == 2 and Path("run/calls.jsonl").stat().st_size)
        os.killpg(child.pid, signal.SIGKILL)
    cli("report", "run", "--seal-partial")
    assert verify("run").verdict == "verified"
    assert (RunFolder("run").summary.counts.made, RunFolder("run").summary.counts.lost) == (2, 1)
