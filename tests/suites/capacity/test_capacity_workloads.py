"""Generated prompts, users' own, and traces."""

import json
from itertools import takewhile

import pytest
from common import ROOT
from hypothesis import given, strategies as st
from load_runs import Measured

from metax_bench import Capacity, SettingsError
from metax_bench.prompts.prose import prose
from metax_bench.simulator.replies import tokenise
from metax_bench.suites.capacity.traffic.prompts import PromptRow, block_tokens, read_prompts, read_trace


def user(text):
    return {"role": "user", "content": text}


def written(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    return tmp_path / name


@given(st.integers(0, 3000), st.sampled_from(["zh", "en", "mixed"]), st.text(max_size=3))
def test_prose_has_its_length_and_begins_a_longer_one(tokens, text, seed):
    made = prose(tokens, text, seed)
    assert len(tokenise(made)) == tokens
    assert prose(tokens + 40, text, seed).startswith(made)


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 20), (0.5, 500, 520), (1, 990, 1000)])
def test_prompts_share_the_asked_part_and_no_more(share, least, most):
    workload = Capacity(input_tokens=1000, shared_prefix=share)._workloads[None]
    prompts = [workload.script(phase, index)[0][0]["content"] for phase in ("ramp", "measure") for index in (0, 1)]
    assert least <= len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*prompts, strict=False)))) <= most
    assert (
        prompts[2]
        == Capacity(input_tokens=1000, shared_prefix=share)._workloads[None].script("measure", 0)[0][0]["content"]
    )
    assert prompts[2] != Capacity(input_tokens=1000, seed=1)._workloads[None].script("measure", 0)[0][0]["content"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeff你好, a|b\r\n\r\n  two\r\n"),
        ("a.csv", 'My prompts\nid;Prompt\n1;"你好, a|b"\n;\n2;two\n'),
        ("a.jsonl", '{"prompt": "你好, a|b"}\n\n{"messages": [{"role": "user", "content": "two"}]}'),
        (
            "sharegpt.json",
            json.dumps(
                [
                    {"conversations": [{"from": "human", "value": "你好, a|b"}, {"from": "gpt", "value": "x"}]},
                    {"conversations": []},
                    {"conversations": [{"from": "gpt", "value": "x"}, {"from": "human", "value": "two"}]},
                ]
            ),
        ),
    ],
)
def test_every_format_gives_the_same_prompts(tmp_path, name, text):
    assert read_prompts(written(tmp_path, name, text)) == [PromptRow([user("你好, a|b")]), PromptRow([user("two")])]


def test_a_conversation_is_sent_whole_or_turn_by_turn():
    path = ROOT / "data/conversations.jsonl"
    (whole,) = Capacity(prompts=path)._workloads[None].script("measure", 0)
    turns = Capacity(prompts=path, turns=2)._workloads[None].script("measure", 0)
    assert [message["role"] for message in whole] == ["system", "user", "assistant", "user", "assistant", "user"]
    assert turns == [whole[:2], [whole[3]]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("own.csv", "timestamp,input_tokens,output_tokens\n11.5,20,7\n10,30,0\n"),
        ("ms.csv", "timestamp_ms;input_tokens;output_tokens\n0;30;1\n1500;20.0;7\n"),
        ("burst.csv", "Timestamp,Model,Request tokens,Response tokens\n5,x,30,1\n6.5,x,20,7\n"),
        (
            "azure.csv",
            "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 23:59:59.0000000,30,1\n2023-11-17 00:00:00.5,20,7\n",
        ),
        (
            "mooncake.jsonl",
            '{"timestamp": 0, "input_length": 30, "output_length": 1, "hash_ids": []}\n'
            '{"timestamp": 1500, "input_length": 20, "output_length": 7, "hash_ids": []}\n',
        ),
    ],
)
def test_every_form_of_trace_gives_the_same_calls(tmp_path, name, text):
    assert read_trace(written(tmp_path, name, text)) == [PromptRow(None, 30, 1, 0), PromptRow(None, 20, 7, 1.5)]


@pytest.mark.parametrize(
    ("read", "name", "text", "said"),
    [
        (read_prompts, "a.txt", " \n", "no prompts"),
        (read_prompts, "a.jsonl", '{"prompt": "a"}\n{"answer": "b"}', "line 2 has no prompt"),
        (read_prompts, "a.jsonl", '{"messages": [{"role": "user"}]}', "has no text"),
        (read_prompts, "a.jsonl", '{"messages": "hello"}', "not a list"),
        (read_prompts, "a.jsonl", '{"messages": [{"role": "robot", "content": "a"}]}', "'robot'"),
        (read_trace, "a.csv", "timestamp;input_tokens\n0,5;20\n", "line 2: the timestamp is '0,5'"),
        (read_trace, "a.csv", "timestamp,input_tokens\n01/02/2026 10:00,20\n", "2026-03-01T"),
        (read_trace, "a.csv", "timestamp,input_tokens\n1800000000000,20\n", "timestamp_ms"),
        (
            read_trace,
            "a.jsonl",
            '{"timestamp": 0.5, "input_length": 9, "hash_ids": [1]}',
            "timestamp_ms or timestamp_s",
        ),
        (read_trace, "a.csv", "timestamp,input_tokens\nnan,20\n", "'nan'"),
        (read_trace, "a.csv", "timestamp,input_tokens\n0,20\n2026-01-02,20\n", "line 3: the timestamp is not a number"),
        (read_trace, "a.csv", "timestamp,input_tokens\n0,1.024\n", "whole number"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, read, name, text, said):
    with pytest.raises(SettingsError, match=said):
        read(written(tmp_path, name, text))


def test_a_rows_own_fields_reach_the_server(server, tmp_path):
    own = {"temperature": 0.2, "max_tokens": 5, "tools": [{"type": "function", "function": {"name": "f"}}]}
    path = written(tmp_path, "batch.jsonl", json.dumps({"custom_id": "a", "body": {"messages": [user("Hi")], **own}}))
    Measured(server.url, prompts=path, concurrency=1, runs=1)
    assert server.calls[0].json.items() >= own.items()


def test_mt_benchs_turns_wait_for_the_replies(tmp_path):
    path = written(tmp_path, "question.jsonl", '{"turns": ["One", "Two"]}')
    assert Capacity(prompts=path)._workloads[None].script("measure", 0) == [[user("One")]]
    assert Capacity(prompts=path, turns=2)._workloads[None].script("measure", 0) == [[user("One")], [user("Two")]]


@pytest.mark.parametrize(("blocks", "size"), [(2, 512), (1, 512), (63, 16)])
def test_a_traces_blocks_have_the_size_that_its_lengths_allow(blocks, size):
    assert block_tokens([PromptRow(input_tokens=1000, hash_ids=list(range(blocks)))]) == size
