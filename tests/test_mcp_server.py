"""The MCP server, as the official client meets it."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import pytest
from common import GITEE_TOKEN
from mock_server import Response, delta, said

from metax_bench import mcp_server
from metax_bench.verify import verify

mcp = pytest.importorskip("mcp", reason="the extra mcp is not installed")

COMMAND = [sys.executable, "-m", "metax_bench.mcp_server"]


def over_stdio(cwd=None, **environment):
    return mcp.StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=os.environ | environment, cwd=cwd)


@contextlib.asynccontextmanager
async def in_process():
    with contextlib.closing(mcp_server.ToolRunner()) as runner:
        async with mcp.Client(mcp_server.build(runner)) as client:
            yield client


def call(name, server=None, **arguments):
    async def once():
        async with mcp.Client(server) if server else in_process() as client:
            return await client.call_tool(name, arguments)

    return asyncio.run(once())


def text(result):
    return result.content[0].text


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)


@pytest.fixture
def mock(server, monkeypatch):
    monkeypatch.setenv("METAX_TARGET", server.url)
    return server


def test_every_tool_works_over_stdio(logged):
    steps = []

    def tamper(calls):
        calls.write_bytes(calls.read_bytes().replace(b'"http_status":200', b'"http_status":201', 1))

    async def note(done, total, _):
        steps.append((done, total))

    async def session():
        async with mcp.Client(over_stdio(METAX_TARGET="sim")) as client:
            tools = (await client.list_tools()).tools
            models = await client.call_tool("metax_list_models")
            chat = await client.call_tool("metax_chat", {"prompt": "你好"})
            fast = await client.call_tool("metax_benchmark", progress_callback=note)
            large = await client.call_tool("metax_benchmark", {"model": "sim-large", "runs": 2})
            folders = [run.structured_content["folder"] for run in (fast, large)]
            intact = await client.call_tool("metax_verify", {"folder": folders[0]})
            compared = await client.call_tool("metax_compare", {"folders": folders})
            tamper(Path(folders[1], "calls.jsonl"))
            changed = await client.call_tool("metax_verify", {"folder": folders[1]})
            return tools, models, chat, fast, intact, compared, changed

    tools, models, chat, fast, intact, compared, changed = asyncio.run(session())

    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "metax_list_models": [],
        "metax_benchmark": ["model", "runs"],
        "metax_chat": ["prompt", "model"],
        "metax_verify": ["folder"],
        "metax_compare": ["folders"],
        "metax_list_suites": ["suite"],
        "metax_quote_suite": ["suite", "models", "settings"],
        "metax_run_suite": ["quote"],
    }
    paid = {tool.name for tool in tools if not tool.annotations.read_only_hint}
    assert paid == {"metax_chat", "metax_benchmark", "metax_run_suite"}
    assert [offer["model"] for offer in models.structured_content["models"]][:2] == ["sim-fast", "sim-large"]

    first, reply = logged()[0], chat.structured_content
    assert (reply["call_id"], reply["ttft_ms"], reply["total_tokens"]) == (
        first["id"],
        first["ttft_ms"],
        first["total_tokens"],
    )
    words, footer = text(chat).split("\n\n")
    assert words == reply["reply"] and "模拟器" in words
    assert footer.startswith("sim-fast (simulated) · TTFT ") and "128 out" in footer and "\n" not in footer

    run = fast.structured_content
    assert len(logged()) == 1 + 5 + 2
    assert Path(run["folder"], "seal.json").is_file() and run["seal_sha256"] in text(fast)
    assert "| sim-fast | 5 | 100% |" in text(fast) and "TTFT P95" in text(fast) and "Simulated" in text(fast)
    assert run["flags"] and run["markdown"] == text(fast)
    jsonschema.Draft7Validator(tools[1].output_schema).validate(run)  # as older clients do
    assert steps[-1] == (5, 5) and steps == sorted(set(steps))

    assert intact.structured_content["ok"] and not intact.is_error
    assert not changed.structured_content["ok"] and changed.structured_content["faults"]
    assert compared.structured_content["comparable"] and "sim-large" in text(compared)


def test_it_starts_without_a_token_and_says_so_on_first_use():
    async def session():
        async with mcp.Client(over_stdio(), mode="legacy") as client:
            return await client.call_tool("metax_chat", {"prompt": "hi"})

    result = asyncio.run(session())
    assert result.is_error and text(result).startswith("GITEE_AI_TOKEN is not set. Put")


def test_an_unexpanded_placeholder_is_no_value(monkeypatch):
    monkeypatch.setenv("GITEE_AI_TOKEN", "${GITEE_AI_TOKEN}")
    monkeypatch.setenv("METAX_TARGET", "${env:METAX_TARGET}")
    monkeypatch.setenv("METAX_DEFAULT_MODEL", "kept")
    Path(".env").write_text("METAX_TARGET=sim\n")
    mcp_server.forget_placeholders()
    assert "GITEE_AI_TOKEN" not in os.environ and os.environ["METAX_DEFAULT_MODEL"] == "kept"
    assert call("metax_list_models").structured_content["attribution"] == "simulated"


@pytest.mark.parametrize(
    ("name", "arguments", "cure"),
    [
        ("metax_benchmark", {"runs": 51}, "<= 50"),
        ("metax_benchmark", {"runs": 0}, ">= 1"),
        ("metax_benchmark", {"model": "other"}, "from: mock"),
        ("metax_benchmark", {"target": "sim"}, "This tool takes model, runs"),
        ("metax_chat", {}, "missing required field `prompt`"),
        ("metax_chat", {"prompt": "hi", "base_url": "sim"}, "unknown field `base_url`"),
        ("metax_verify", {"folder": "nowhere"}, "not a run's folder"),
        ("metax_verify", {"folder": "a\0b"}, "Wrong arguments"),
        ("metax_compare", {"folders": ["one"]}, ">= 2"),
        ("metax_other", {}, "The tools: metax_list_models"),
    ],
)
def test_a_wrong_request_costs_nothing_and_names_the_cure(mock, name, arguments, cure):
    result = call(name, **arguments)
    assert result.is_error and cure in text(result)
    assert not mock.calls and not Path("reports").exists()


def test_models_come_with_their_vendors_and_metax_first(gitee):
    gitee.offer("painter", "elsewhere", "ours")
    gitee.routes["/api/pay/service/operations"] = Response(
        body=[
            {"service": {"ident": model}, "operations": [{"type": kind, "vendor": vendor}]}
            for model, kind, vendor in [
                ("painter", "text2image", "metax"),
                ("elsewhere", "text2text", "iluvatar"),
                ("ours", "text2text", "metax"),
            ]
        ]
    )
    result = call("metax_list_models")
    assert result.structured_content["models"] == [
        {"model": "ours", "vendors": ["metax"]},
        {"model": "elsewhere", "vendors": ["iluvatar"]},
    ]
    assert "| ours | metax |" in text(result)


def test_a_refused_token_is_logged_and_never_shown(gitee, logged):
    gitee.reply = Response(401, {"error": f"bad token {GITEE_TOKEN}"})
    result = call("metax_chat", prompt="hi")
    assert result.is_error and "Check GITEE_AI_TOKEN" in text(result) and GITEE_TOKEN not in text(result)
    assert gitee.calls[0].headers["x-failover-enabled"] == "false"
    assert [line["error_kind"] for line in logged()] == ["auth"]


def test_a_run_in_which_every_call_fails_is_an_error_with_evidence(mock):
    mock.reply = Response(500, {"error": "on fire"})
    result = call("metax_benchmark", runs=2)
    assert result.is_error and "on fire" in text(result)
    assert Path(result.structured_content["folder"], "report.md").is_file()


def test_tools_take_turns_so_that_timings_are_undisturbed(mock):
    mock.reply = [0.2, *said()]

    async def session():
        async with in_process() as client:
            return await asyncio.gather(*(client.call_tool("metax_chat", {"prompt": "hi"}) for _ in range(3)))

    assert not any(result.is_error for result in asyncio.run(session()))
    assert mock.peak == 1


def test_cancelling_stops_the_calls_and_logs_the_one_in_flight(mock, logged):
    mock.reply = lambda _: said() if len(mock.calls) in (1, 4) else [delta(content="a"), 100]

    async def session():
        async with mcp.Client(over_stdio()) as client:
            for name, arguments, made in (("metax_benchmark", {"runs": 50}, 2), ("metax_chat", {"prompt": "hi"}, 3)):
                request = asyncio.create_task(client.call_tool(name, arguments))
                await until(lambda made=made: len(mock.calls) == made)
                request.cancel()
                await until(lambda made=made: len(logged()) == made)
            return await client.call_tool("metax_chat", {"prompt": "still there?"})

    assert text(asyncio.run(session())).startswith("hello")
    assert [line["error_kind"] for line in logged()] == [None, "cancelled", "cancelled", None]
    (summary,) = Path("reports").glob("latency-*/summary.json")
    assert json.loads(summary.read_bytes())["status"] == "partial"


@pytest.mark.linux  # it uses /proc as a folder that not even root can write in
def test_evidence_goes_to_the_data_folder_if_the_working_folder_cannot_be_written(mock, tmp_path):
    data = tmp_path / "data"
    result = call("metax_benchmark", over_stdio("/proc", METAX_LOG_DIR="", XDG_DATA_HOME=str(data)), runs=1)
    folder = Path(result.structured_content["folder"])
    assert folder.parent == data / "metax-bench/reports" and (folder / "seal.json").is_file()
    (log,) = data.glob("metax-bench/logs/*.jsonl")
    assert log.read_bytes() == (folder / "calls.jsonl").read_bytes()


@pytest.mark.linux  # XDG_DATA_HOME is for Linux
def test_a_deleted_working_folder_is_survived_and_a_chosen_log_folder_kept(mock, tmp_path, monkeypatch, logged):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("METAX_REPORT_DIR", "")
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert not call("metax_chat", prompt="hi").is_error
    assert len(logged()) == 1 and os.environ["METAX_REPORT_DIR"] == str(tmp_path / "data/metax-bench/reports")


def test_stdout_holds_only_the_protocol_even_in_an_ascii_locale(mock):
    mock.reply = said("你好")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "metax_benchmark", "arguments": {"runs": 1}}},
        {"id": 3, "method": "tools/call", "params": {"name": "metax_chat", "arguments": {"prompt": "hi"}}},
    ]
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ascii_locale) as child:
        child.stdin.write(b"".join(json.dumps({"jsonrpc": "2.0", **m}).encode() + b"\n" for m in messages))
        child.stdin.flush()
        replies = [json.loads(child.stdout.readline()) for _ in range(3)]
        rest, _ = child.communicate()
    assert [reply["id"] for reply in replies] == [1, 2, 3] and rest == b"" and child.returncode == 0
    assert replies[2]["result"]["structuredContent"]["reply"] == "你好"
    assert verify(replies[2]["result"]["structuredContent"]["folder"]).verdict == "verified"


@pytest.mark.posix  # it sends signals
def test_a_server_that_is_stopped_seals_its_calls_with_the_one_in_flight(mock):
    mock.reply = lambda _: said() if len(mock.calls) == 1 else [delta(content="a"), 100]
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    chat = {"method": "tools/call", "params": {"name": "metax_chat", "arguments": {"prompt": "hi"}}}
    messages = [{"id": 1, "method": "initialize", "params": hello}, {"method": "notifications/initialized"}]
    messages += [{"id": 2, **chat}, {"id": 3, **chat}]
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"".join(json.dumps({"jsonrpc": "2.0", **m}).encode() + b"\n" for m in messages))
        child.stdin.flush()
        asyncio.run(until(lambda: len(mock.calls) == 2))
        child.terminate()
        child.wait(90)
    (folder,) = Path("reports").iterdir()
    assert (verify(folder).verdict, verify(folder).calls) == ("verified", 2)
    (folder / "calls.jsonl").write_bytes((folder / "calls.jsonl").read_bytes().partition(b"\n")[0] + b"\n")
    assert verify(folder).verdict == "faulty"


def test_a_quote_lasts_from_one_request_to_the_next(mock):
    async def session():
        async with in_process() as client:
            asked = {"suite": "latency", "settings": {"runs": 2, "temperature": 0.5}}
            quote = (await client.call_tool("metax_quote_suite", asked)).structured_content["quote"]
            return await client.call_tool("metax_run_suite", {"quote": quote})

    assert asyncio.run(session()).structured_content["seal_sha256"]
    assert [call.json["temperature"] for call in mock.calls] == [0.5, 0.5]


def test_listing_the_tools_needs_no_slow_import():
    code = "import sys, metax_bench.mcp_server as m; m.build(None); print({'pandas', 'openai'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
