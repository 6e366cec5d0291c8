"""The metric tool_call."""

import json

import pytest
from common import ROOT
from mock_server import DONE, delta, said, usage
from scoring import asked, flags, lines, statuses, write_lines

from metax_bench.suites.quality.custom import Custom
from metax_bench.suites.quality.tool_calls import tool_call

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "note": {}}, "required": ["n"]}
TOOLS = {"add": SCHEMA, "clock": {}}


def add(**arguments):
    return {"name": "add", "arguments": arguments}


@pytest.mark.parametrize(
    ("made", "expected", "score"),
    [
        ([("add", '{"n": 2}')], "add", 1),
        ([("add", '{"n": "2"}')], "add", 0),
        ([("add", "{}")], "add", 0),
        ([("add", '{"n": 2')], "add", 0),
        ([("add", '{"n": 2, "note": NaN}')], "add", 0),
        ([("clock", "")], "clock", 1),
        ([("clock", "[]")], "clock", 0),
        ([("clock", "{}")], "add", 0),
        ([("erase", "{}")], "add", 0),
        ([("add", '{"n": 2.0, "note": "x"}')], add(n=2), 1),
        ([("add", '{"n": 3}')], add(n=2), 0),
        ([("add", '{"n": 3}')], add(n={"any": [2, 3]}), 1),
        ([("add", '{"n": 2, "note": true}')], add(note=1), 0),
        ([("add", '{"n": 2}')] * 2, "add", 0),
        ([("add", '{"n": 2}')], [add(n=2), add(n=3)], 0),
        ([("add", '{"n": 2}'), ("add", '{"n": 3}')], ["add", add(n=2)], 1),
        ([("clock", "{}")], "none", 0),
        ([], "none", 1),
        ([], [], 1),
        ([], {"any": ["clock", "无"]}, 1),
        ([], "add", 0),
    ],
)
def test_calls_are_scored(made, expected, score):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in made]
    expected = expected if isinstance(expected, str) else json.dumps(expected)
    tool_call.check(expected, TOOLS)
    assert tool_call.read("Here you are.", calls, expected, TOOLS).value == score


@pytest.mark.parametrize(
    ("expected", "tools", "cause"),
    [
        ("add", {}, "no tools"),
        ("ad", TOOLS, "not among"),
        (json.dumps(add(n="2")), TOOLS, "does not allow"),
        ('{"name": "add", "args": {}}', TOOLS, "a call like"),
        ("add", {"add": {"type": "dict"}}, "parameters of add"),
    ],
)
def test_an_answer_that_no_reply_could_meet_is_refused(expected, tools, cause):
    with pytest.raises(ValueError, match=cause):
        tool_call.check(expected, tools)


def test_rows_that_expect_calls_are_scored_by_them_and_verified(cli, server):
    tools = [{"name": "add", "parameters": SCHEMA}]
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"n": 2}'}}
    ending = [{"role": "user", "content": "Add"}, {"role": "assistant", "tool_calls": [call]}]
    rows = [
        {"question": "Add", "answer": add(n=2)},
        {"messages": ending},
        {"question": "Add", "answer": "none"},
        {"question": "Leak", "answer": "none"},
    ]
    calling = [delta(tool_calls=[{"index": 0, **call}]), delta("tool_calls"), usage(10, 1), DONE]
    server.reply = lambda seen: calling if asked(seen) == "Add" else said('<tool_call>{"name": "add"}')
    data = write_lines("q.jsonl", [row | {"tools": tools} for row in rows])
    summary = cli("run", "custom", "--target", server.url, "--data", data, "--out", "run", "--json").json
    assert statuses("run") == {"1": "correct", "2": "correct", "3": "wrong", "4": "unparsed"}
    assert 'add({"n": 2})' in {item["answer"] for item in lines("run/items.jsonl")}
    assert "calls_as_text" in flags(summary)
    assert cli("verify", "run").code == 0


def test_the_shipped_set_is_usable_in_both_languages():
    items = Custom(data=ROOT / "data/tool-calls.jsonl").load(stand_in=False).items
    assert [item.case["group"] for item in items] == ["en"] * 12 + ["zh"] * 12
    assert {item.case["metric"] for item in items} == {"tool_call"}
