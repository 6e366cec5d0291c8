"""Generated prompts have the asked length by the server's own count."""

import json
import re
import threading
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from load_runs import Measured
from mock_server import DONE, Response, delta, usage

import metax_bench as mb
from metax_bench.client.request import Request
from metax_bench.prompts.counting import tokenized
from metax_bench.prompts.fitting import find_fit
from metax_bench.prompts.lengths import length_flags, read_fits

TEXTS = ["zh", "en", "mixed"]


def pieces(text):
    """Like a real tokenizer, it cuts before spaces and signs, and what a piece costs depends on all of it."""
    found = re.findall(r"\d|[^\w\n]?[^\W\d]+|.", text, re.DOTALL)
    return sum(1 if piece.isascii() else 1 + zlib.crc32(piece.encode()) % (2 * len(piece)) for piece in found)


def counter(count=pieces):
    return lambda messages: sum(count(message["content"]) + 4 for message in messages) + 3


def counting(server, count=None, tokenize=False):
    count = count or counter()
    server.reply = lambda seen: [delta(content="Yes"), delta("stop"), usage(count(seen.json["messages"]), 1), DONE]
    server.routes["/tokenize"] = lambda seen: (
        Response(body={"count": count(seen.json["messages"])}) if tokenize else Response(404)
    )


def measured(run):
    return run.calls[run.calls.phase == "measure"].prompt_tokens.tolist()


def fitted_workload(count, **options):
    workload = mb.Capacity(**options)._workloads[None]
    workload.fit = find_fit(count, "calls", workload.text, workload.generated_lengths(), workload.turns > 1)
    return workload


@settings(max_examples=40)
@given(
    st.integers(64, 32_000) | st.integers(64, 300),
    st.sampled_from(TEXTS),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([pieces, len, lambda text: len(text.encode()), lambda text: len(text.encode()) // 4]),
)
def test_every_prompt_is_within_1_percent_or_2_tokens(asked, text, share, count):
    count = counter(count)
    workload = fitted_workload(lambda _, messages: count(messages), input_tokens=asked, text=text, shared_prefix=share)
    for index in range(3):
        assert count(workload.script("measure", index)[0]) == pytest.approx(asked, rel=0.01, abs=2)


@pytest.mark.parametrize("tokenize", [True, False])
def test_both_routes_count_the_template_nonce_and_system_prompt(server, cli, tokenize):
    counting(server, tokenize=tokenize)
    flags = ["--target", server.url, "--concurrency", 2, "--runs", 4, "--input-tokens", 700, "--system", "Be brief."]
    assert ("is 4 calls" if tokenize else "at most 11 calls") in cli("run", "capacity", *flags, "--dry-run").out
    assert server.calls == []
    assert cli("run", "capacity", *flags, "--out", "run").code == 0
    calls = mb.read_log("run/calls.jsonl").to_pandas()
    assert calls.prompt_tokens[calls.phase == "measure"].tolist() == [700] * 4
    assert [seen.json["max_tokens"] for seen in server.calls] == [1] * (0 if tokenize else 6) + [128] * 4
    assert len(calls) == len(server.calls) and cli("verify", "run").code == 0


def test_each_model_has_its_own_fit(server):
    server.offer("a", "b")
    counts = {"a": counter(), "b": counter(len)}
    server.routes["/tokenize"] = lambda seen: Response(
        body={"count": counts[seen.json["model"]](seen.json["messages"])}
    )
    suite = mb.Capacity(concurrency=1, runs=1, input_tokens=500)
    with mb.MetaXClient(server.url) as client:
        mb.measure(mb.start(mb.make_plan(suite, client, ["a", "b"])), suite, client, progress=lambda *_: None)
    assert [counts[seen.json["model"]](seen.json["messages"]) for seen in server.calls] == pytest.approx(
        [500] * 2, abs=2
    )


def test_each_turn_adds_the_asked_length_to_the_last_reply(server):
    counting(server)
    assert measured(Measured(server.url, concurrency=1, runs=1, turns=3, input_tokens=100)) == [100, 201, 302]


def test_a_fit_that_is_interrupted_goes_on_without_paying_twice(server):
    counting(server)
    cancel, reply, options = threading.Event(), server.reply, {"concurrency": 1, "runs": 2, "input_tokens": 900}
    server.reply = lambda seen: (len(server.calls) == 3 and cancel.set(), reply(seen))[1]
    cut = Measured(server.url, cancel=cancel, **options)
    run = Measured(server.url, folder=cut.folder, **options)
    assert measured(run) == [900, 900]
    assert run.calls[run.calls.ok & (run.calls.phase == "fit")].item.value_counts().tolist() == [1] * 6


@pytest.mark.parametrize(
    "count", [lambda _: 10, lambda messages: 50 + zlib.crc32(messages[0]["content"][13:].encode()) % 9]
)
def test_counts_that_do_not_follow_the_text_leave_it_rough_and_are_flagged(server, count):
    counting(server, count)
    run = Measured(server.url, concurrency=1, runs=1)
    (rough,) = mb.Capacity()._workloads[None].script("measure", 0)[0]
    assert server.calls[-1].json["messages"][0]["content"][13:] == rough["content"]
    assert [(flag.code, flag.params["case"]) for flag in length_flags(run.folder)] == [("rough_lengths", "unsteady")]


def test_a_length_below_the_shortest_prompt_is_flagged(server):
    counting(server, tokenize=True)
    run = Measured(server.url, concurrency=1, runs=1, input_tokens=5)
    assert [(flag.code, flag.params["tokens"]) for flag in length_flags(run.folder)] == [
        ("shortest_prompt", measured(run)[0])
    ]


def test_mooncakes_trace_is_replayed_with_its_lengths_and_prefixes(sim_url):
    rows = [(0, 1500, [0, 1, 2]), (40, 1300, [0, 1, 3]), (80, 700, [0, 4]), (120, 90, [5])]
    lines = ({"timestamp": at, "input_length": n, "output_length": 1, "hash_ids": ids} for at, n, ids in rows)
    Path("trace.jsonl").write_text("\n".join(map(json.dumps, lines)))
    suite = mb.Capacity(trace=Path("trace.jsonl"), concurrency=1)
    with mb.MetaXClient(sim_url) as client:
        mb.measure(
            folder := mb.start(mb.make_plan(suite, client, ["sim-fast"])), suite, client, progress=lambda *_: None
        )
    calls = mb.read_log(folder.calls_file).to_pandas()
    assert calls.prompt_tokens.tolist() == [1500, 1300, 700, 90]
    assert calls.cache_read_tokens.tolist() == [0, 1024, 512, 0]


@pytest.mark.parametrize("text", ["zh", "en"])
def test_llama_cpp_counts_the_asked_lengths(llama, monkeypatch, text):
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    with mb.MetaXClient(llama.url, api_key_env="LLAMA_KEY") as client:

        def count(_, messages):
            return client.engine.run(tokenized(client, Request(model="smollm2", messages=messages, nonce="1" * 12)))

        for asked in (64, 128, 1024, 32_000):
            workload = fitted_workload(count, input_tokens=asked, text=text, shared_prefix=0.5)
            assert [count("", workload.script("measure", index)[0]) for index in range(2)] == [asked] * 2
    run = Measured(llama.url, api_key_env="LLAMA_KEY", concurrency=1, runs=1, input_tokens=64, max_tokens=1, text=text)
    assert (measured(run), read_fits(run.folder)["smollm2"].route) == ([64], "tokenize")
