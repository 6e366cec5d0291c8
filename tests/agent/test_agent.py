"""MetaX Copilot, through its command line."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from common import GITEE_TOKEN, Finished
from mock_server import DONE, Response, delta, said, usage

from metax_bench.agent.cli import dispatch
from metax_bench.agent.conversation import Action, Step, Turn
from metax_bench.agent.loop import Agent
from metax_bench.agent.options import CopilotOptions
from metax_bench.agent.screen import Screen
from metax_bench.client.chat import MetaXClient
from metax_bench.language import Language
from metax_bench.simulator.copilot import is_copilot
from metax_bench.tools import TOOLS
from metax_bench.tools.base import Context
from metax_bench.verify import verify


@pytest.fixture
def copilot(capsys, monkeypatch):
    def run(*arguments, typed="", encoding="utf-8"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed.encode(encoding))))
        code = dispatch([str(argument) for argument in arguments])
        return Finished(code, *capsys.readouterr())

    return run


@pytest.fixture
def model(server, monkeypatch):
    """A function that sets the model's replies, of which the last repeats, and gives the server."""
    monkeypatch.setenv("METAX_TARGET", server.url)

    def script(*replies):
        server.reply = lambda _: replies[min(len(server.calls), len(replies)) - 1]
        return server

    return script


def calls(name, arguments="{}", finish="tool_calls", **more):
    call = {"index": 0, "function": {"name": name, "arguments": arguments}}
    return [delta(tool_calls=[call], **more), delta(finish), usage(10, 1), DONE]


def sent(server, place=-1):
    return server.calls[place].json["messages"]


def transcript():
    (path,) = Path("reports").glob("copilot-*/observations/transcript.md")
    return path.read_text(encoding="utf-8")


def test_a_conversation_with_tools_against_the_simulator(copilot, logged):
    typed = (
        "Which models are there?\n测一下 sim-fast 和 sim-large，各 2 次\nCompare them\nVerify it\n/state\n/quit\nlist\n"
    )
    done = copilot("--target", "sim", typed=typed)

    assert done.code == 0
    assert "sim-reasoning" in done.out and "成功率" in done.out and "Simulated" in done.err
    assert re.findall(r"^\d\. \[(.+?)\]", done.err, re.MULTILINE) == ["answered", "已回答", "answered", "answered"]
    tools = re.findall(r"^   - (\w+) .* → (?!Error)", done.err, re.MULTILINE)
    assert tools == ["list_models", "benchmark", "benchmark", "compare", "verify"]
    assert len(list(Path("reports").glob("latency-*/seal.json"))) == 2
    (folder,) = Path("reports").glob("copilot-*")
    assert (verify(folder).verdict, verify(folder).calls) == ("verified", 8) and verify(folder).seal_sha256 in done.err
    assert sorted(line["phase"] for line in logged()) == ["agent"] * 8 + ["measure"] * 4
    assert set(re.findall(r"^\| ([0-9a-f]{32}) ", transcript(), re.MULTILINE)) == {line["id"] for line in logged()}
    assert "Simulated" in transcript().splitlines()[2] and str(Path.cwd()) not in transcript()


def test_the_simulator_calls_no_other_agents_tools():
    def offered(*names):
        return [{"type": "function", "function": {"name": name}} for name in names]

    assert is_copilot(offered(*TOOLS))
    assert not is_copilot(offered("bash", *TOOLS)) and not is_copilot([{"name": "benchmark"}]) and not is_copilot([])


def test_a_native_tool_call_goes_round(copilot, model):
    server = model(calls("chat_once", '{"prompt": "1+1"}', reasoning_content="hm"), said("2"), said("It said 2."))
    done = copilot("What", "does it say?")

    assert done.code == 0 and done.out.startswith("2\nmock · TTFT") and done.out.endswith("It said 2.\n")
    assert [tool["function"]["name"] for tool in server.calls[0].json["tools"]] == list(TOOLS)
    assert sent(server, 1) == [{"role": "user", "content": "1+1"}]
    _, question, thought, observation = sent(server)
    assert question["content"] == "What does it say?" and thought["reasoning_content"] == "hm"
    assert observation["tool_call_id"] == thought["tool_calls"][0]["id"] != ""
    assert observation["content"].startswith("2\n\nmock · TTFT")


@pytest.mark.parametrize(
    ("name", "arguments", "observation"),
    [
        ("benchmark", '{"runs": 5', 'must be one JSON object, but were: {"runs": 5'),
        ("benchmark", "[5]", "must be one JSON object"),
        ("benchmark", '{"runs": 500}', "<= 50"),
        ("benchmark", '{"target": "sim"}', "unknown field `target`"),
        ("benchmark", '{"model": "other"}', "from: mock"),
        ("chat_once", '{"prompt": "\\ud800"}', "Error: "),
        ("verify", '{"folder": "\\ud800"}', "Error: "),
        ("shell", "{}", "There is no tool 'shell'. The tools: list_models"),
        ("", "{}", "There is no tool"),
    ],
)
def test_a_malformed_tool_call_goes_back_as_an_observation(copilot, model, name, arguments, observation):
    server = model(calls(name, arguments), said("Sorry."))
    assert copilot("go").code == 0
    *_, thought, seen = sent(server)
    assert observation in seen["content"] and len(server.calls) == 2
    assert isinstance(json.loads(thought["tool_calls"][0]["function"]["arguments"]), dict)


def test_a_tool_call_cut_off_before_its_arguments_is_not_run(copilot, model):
    server = model(calls("benchmark", "", finish="length"))
    done = copilot("go")
    assert done.code == 1 and "--max-tokens" in done.err and len(server.calls) == 1


def test_a_server_without_tool_calls_gets_the_text_protocol(copilot, model):
    refusal = Response(400, {"error": '"auto" tool choice requires --enable-auto-tool-choice'})
    action = said("I will look.\nAction: list_models\nAction Input: {}\nObservation: made-up-model")
    server = model(refusal, action, said("Only mock."))
    done = copilot("Which models?")

    assert done.code == 0 and done.out.startswith("I will look.\n") and "made-up" not in done.out + transcript()
    assert "tools" not in server.calls[-1].json
    system, _, thought, observation = sent(server)
    assert all(f"- {name}: " in system["content"] for name in TOOLS)
    assert thought["content"] == "I will look.\nAction: list_models\nAction Input: {}"
    assert observation["role"] == "user" and "| mock |" in observation["content"]


def test_a_suite_is_quoted_and_run_and_the_transcript_is_under_the_seal(copilot, model):
    server = model()

    def reply(seen):
        last = seen.json["messages"][-1]["content"]
        if quote := re.search(r"Quote: (\w+)", last):
            return calls("run_suite", json.dumps({"quote": quote[1]}))
        return calls("quote_suite", '{"suite": "latency", "settings": {"runs": 2}}') if last == "go" else said()

    server.reply = reply
    done = copilot("go", "--out", "talk", "--transcript", "copy.md")
    assert done.code == 0 and done.out.index("The plan is 2 calls") < done.out.index("Seal to publish")
    assert "calls 5/60" in done.err and verify("talk").verdict == "verified"
    kept = Path("talk/observations/transcript.md")
    assert kept.read_bytes() == Path("copy.md").read_bytes()
    kept.write_bytes(kept.read_bytes().replace(b"hello", b"jello"))
    assert verify("talk").verdict == "faulty"


def test_a_refused_key_ends_only_its_turn(copilot, model):
    model(Response(402, {"error": "no credit"}), said("Topped up."))
    assert copilot("--out", "talk", typed="one\ntwo\n").out == "Topped up.\n"
    assert verify("talk").verdict == "verified"


def test_steps_are_capped(copilot, model):
    server = model(calls("list_models"))
    done = copilot("go", "--max-steps", 3)
    assert done.code == 1 and "--max-steps" in done.err and len(server.calls) == 3


def test_paid_calls_are_capped_with_the_tools_calls_counted(copilot, model):
    server = model(calls("benchmark", '{"runs": 3}'), *[said()] * 3, calls("benchmark", '{"runs": 3}'))
    done = copilot("go", "--max-calls", 7)
    assert done.code == 1 and "--max-calls" in done.err and len(server.calls) == 7
    assert "needs 3 paid calls, and the cap leaves 1" in sent(server, 5)[-1]["content"]


def test_a_failed_turn_does_not_end_the_conversation(copilot, model, logged):
    server = model(Response(500, {"error": "on fire"}), said("Better."))
    done = copilot(typed="one\ntwo\n")
    assert done.code == 1 and "on fire" in done.err and done.out == "Better.\n"
    assert [message["role"] for message in sent(server)] == ["system", "user", "assistant", "user"]
    assert all(line["id"] in transcript() for line in logged()) and len(logged()) == 2


def test_piped_questions_are_utf_8_whatever_the_locale(copilot, model):
    server = model(said())
    done = copilot(typed="你好\r\n", encoding="gbk")
    assert done.code == 2 and "UTF-8" in done.err and not server.calls
    assert copilot(typed="一\r你好\r\n", encoding="utf-8-sig").code == 0 and sent(server)[-1]["content"] == "你好"


def test_a_conversation_that_the_server_finds_too_long_is_trimmed(copilot, model):
    server = model()
    too_long = Response(400, {"error": "This model's maximum context length is 4096 tokens"})
    server.reply = lambda seen: too_long if len(seen.body) > 9000 else said("word " * 400)
    done = copilot(typed="".join(f"question {n}\n" for n in range(8)))
    assert done.code == 0 and "trimmed" in done.err
    system, oldest, *_ = sent(server)
    assert oldest["content"] != "question 0" and "1. [answered] question 0" in system["content"]


def test_a_question_that_cannot_fit_is_refused_before_any_call(copilot, model):
    server = model(said())
    done = copilot("字" * 20_000)
    assert done.code == 1 and "--context" in done.err and not server.calls


def test_words_stay_text_and_the_key_stays_out(copilot, gitee):
    gitee.reply = said("\x1b[2J[red]<script>\n```\n# heading")
    done = copilot(f"my key is {GITEE_TOKEN}")
    assert done.out == "\\x1b[2J[red]<script>\n```\n# heading\n"
    assert "````text\n\\x1b[2J[red]<script>\n```\n# heading\n````" in transcript()
    assert "my key is [redacted]" in transcript()
    assert gitee.calls[0].headers["x-failover-enabled"] == "false"


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["hi", "--transcript", "notes.md"], "Name a new file"),
        (["hi", "--model", "other"], "from: mock"),
        (["hi", "--max-calls", "0"], "at least 1"),
        (["hi", "--protocol", "smoke"], "metax-copilot --help"),
        ([" "], "The question is empty"),
        (["\udce4\udcbd\udca0"], "UTF-8 locale"),
    ],
)
def test_wrong_usage_is_found_before_any_call(copilot, model, arguments, cure):
    server = model(said())
    Path("notes.md").write_text("mine")
    done = copilot(*arguments)
    assert done.code == 2 and cure in done.err and not server.calls and Path("notes.md").read_text() == "mine"


@pytest.mark.posix  # it needs a pseudo-terminal
def test_in_a_terminal_replies_stream_and_ctrl_c_cancels_only_the_turn(model, logged):
    import pty
    import select

    stalls = [delta(content="Once upon"), 100]
    server = model(stalls, calls("benchmark", '{"runs": 50}'), said(), stalls, said("Still here."))
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONUTF8": "1"}
    command = [sys.executable, "-m", "metax_bench.agent.cli"]
    child, screen = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment), b""

    def wait_for(text, condition=lambda: True):
        nonlocal screen
        deadline = time.monotonic() + 90
        while text.encode() not in screen or not condition():
            assert time.monotonic() < deadline, screen
            if select.select([ours], [], [], 0.05)[0]:
                screen += os.read(ours, 4096)
        screen = screen.partition(text.encode())[2]

    try:
        wait_for("›")
        os.write(ours, b"irst\x01f\r")  # Ctrl-A goes to the start of the line
        wait_for("Once upon")
        child.send_signal(signal.SIGINT)
        wait_for("›")
        os.write(ours, b"second\r")
        wait_for("1/50", lambda: len(server.calls) == 4)
        child.send_signal(signal.SIGINT)
        wait_for("›")
        os.write(ours, b"third\r")
        wait_for("Still here.")
        wait_for("›")
        os.write(ours, b"\x04")
        wait_for("Transcript: ")
        assert child.wait(60) == 0
    finally:
        child.kill()
        os.close(ours)
        os.close(theirs)

    assert [line["error_kind"] for line in logged()] == ["cancelled", None, None, "cancelled", None]
    assert [m["content"] for m in sent(server) if m["role"] == "user"] == ["first", "second", "third"]
    assert re.findall("## Turn .: (.*)", transcript()) == ["cancelled", "cancelled", "answered"]
    assert all(line["id"] in transcript() for line in logged())


def test_a_real_tool_call_goes_round_with_llama_cpp(llama, monkeypatch, logged):
    """So small a model calls a tool only after seeing an example, and cannot be expected to answer sensibly."""
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    Path("llama.yaml").write_text(f"target:\n  endpoint: {llama.url}\n  credentials_ref: env:LLAMA_KEY\n")
    options = CopilotOptions(target="llama.yaml", protocol="native", max_steps=2, max_tokens=40, temperature=0)
    example = Action("example", "list_models", "{}", TOOLS["list_models"]().run(Context(target=options.target)))
    steps = [Step("", "", [example], ""), Step("There is smollm2.", "", [], "")]

    with MetaXClient(options.target, timeout_s=600) as client:
        agent = Agent(client, options, Screen())
        agent.turns += [Turn("List the models.", Language.EN, steps, outcome="answered")] * 2
        turn = agent.ask("List the models.")
        agent.session.seal()

    assert turn.actions[0].name == "list_models" and "| smollm2 |" in turn.actions[0].observation
    first, second = logged()
    assert first["finish_reason"] == "tool_calls" and second["ok"] and second["prompt_tokens"] > first["prompt_tokens"]
