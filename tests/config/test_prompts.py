"""What a row asks of a model, in each of the usual layouts."""

import json
from pathlib import Path

import pytest

from metax_bench.config.prompts import COLUMNS, read_prompt
from metax_bench.config.rows import read_rows
from metax_bench.errors import SettingsError

WEATHER = {"name": "weather", "parameters": {"type": "object"}}


def read(row, name="rows.jsonl"):
    Path(name).write_text(row if isinstance(row, str) else json.dumps(row), encoding="utf-8")
    return read_prompt(read_rows(Path(name), COLUMNS)[0], Path())


def said(role, content):
    return {"role": role, "content": content}


@pytest.mark.parametrize(
    "row",
    [
        {"instruction": "Add.", "input": "1 + 1", "output": "2"},
        {"instruction": "Add.\n\n1 + 1", "input": "", "output": "2"},
        {"instruction": "Add.", "context": "1 + 1", "response": "2", "category": "sums"},
        {"query": "Add.\n\n1 + 1", "response": "2", "history": []},
        {"question_id": 81, "turns": ["Add.\n\n1 + 1", "Again."]},
        {"input": [said("user", "Add.\n\n1 + 1")], "ideal": "2"},
        {"custom_id": "a", "method": "POST", "url": "/v1/x", "body": {"messages": [said("user", "Add.\n\n1 + 1")]}},
        {"conversations": [{"from": "human", "value": "Add.\n\n1 + 1"}, {"from": "gpt", "value": "2"}]},
    ],
)
def test_every_layout_asks_the_same(row):
    prompt = read(row)
    assert (prompt.messages, prompt.parameters, prompt.unused) == ([said("user", "Add.\n\n1 + 1")], {}, [])


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q", "A": "x", "B": 2},
        {"question": "Q", "选项A": "A. x", "选项B": "B. 2"},
        {"question": "Q", "choices": ["x", "2"]},
        {"question": "Q", "options": {"B": "2", "A": "x"}},
        {"question": "Q", "choices": {"text": ["x", "2"], "label": ["A", "B"]}},
    ],
)
def test_options_follow_the_question(row):
    assert read(row).messages == [said("user", "Q\n\nA. x\nB. 2")]


def test_a_cell_gives_a_field_as_json_does():
    fields = {
        "temperature": 0.5,
        "seed": 7,
        "logprobs": True,
        "stop": ["x"],
        "response_format": {"type": "json_object"},
    }
    cells = 'Q\t0.5\t7\tTRUE\t["x"]\t{"type": "json_object"}'
    assert read("\t".join(["prompt", *fields]) + f"\n{cells}", "a.tsv").parameters == fields
    assert read({"prompt": "Q", **fields}).parameters == fields


def test_a_line_break_is_a_stop_sequence_and_letters_in_a_row_are_no_header():
    assert read({"prompt": "Q", "stop": "\n"}).parameters == {"stop": "\n"}
    assert read("prompt,x,y,z\nFirst,A,B,C\nSecond,1,2,3", "a.csv").messages == [said("user", "First")]


def test_sharegpts_tool_turns_become_tool_calls():
    call = json.dumps({"name": "weather", "arguments": {"city": "上海"}})
    turns = [("human", "Rain?"), ("function_call", call), ("observation", "no"), ("gpt", "No.")]
    conversation = [{"from": role, "value": text} for role, text in turns]
    prompt = read({"conversations": conversation, "tools": json.dumps([WEATHER]), "system": "Be brief."})
    system, _, asking, answer = prompt.messages
    assert (system, prompt.reply) == (said("system", "Be brief."), "No.")
    assert asking["tool_calls"][0]["function"] == {"name": "weather", "arguments": '{"city": "上海"}'}
    assert answer == said("tool", "no") | {"tool_call_id": asking["tool_calls"][0]["id"]}
    assert prompt.parameters == {"tools": [{"type": "function", "function": WEATHER}]}


def test_images_go_where_they_are_marked_or_else_first():
    Path("a.png").write_bytes(b"png")
    file, link = (
        {"type": "image_url", "image_url": {"url": url}} for url in ("data:image/png;base64,cG5n", "http://x/y")
    )
    text = {"type": "text", "text": "What?"}
    assert read({"prompt": "What?", "image": "a.png"}).messages == [said("user", [file, text])]
    assert read({"prompt": "What?<image>", "images": ["http://x/y"]}).messages == [said("user", [text, link])]


def test_what_is_neither_sent_nor_a_label_is_named():
    assert read({"id": 1, "prompt": "Q", "text": "T", "model": "m", "temprature": 1}).unused == [
        "text",
        "model",
        "temprature",
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"temperature": "warm"}, "temperature cannot be 'warm'"),
        ({"temperature": "nan"}, "temperature cannot be 'nan'"),
        ({"tools": "search"}, "tools cannot be"),
        ({"n": 3}, "several replies"),
        ({"extra_body": {"model": "other"}}, "cannot set model"),
        ({"A": "x", "C": "z"}, "no option B"),
        ({"choices": "x or y"}, "2 to 10 options"),
        ({"image": "absent.png"}, "Cannot read"),
        ({"image": "../a.png"}, "lies outside"),
        ({"image": ".env"}, "neither a URL nor a file"),
        ({"history": ["a"]}, "the history is not"),
        ({"conversations": [{"from": "function_call", "value": "go"}]}, "function_call is not like"),
    ],
)
def test_a_field_that_cannot_be_sent_is_refused(fields, cause):
    with pytest.raises(SettingsError, match=cause):
        read({"prompt": "Q", **fields})
