"""The parser alone, on bytes with made-up arrival times."""

import json
import re
from itertools import pairwise

import pytest
from common import ROOT
from hypothesis import given, strategies as st
from mock_server import DONE, delta, event, usage

from metax_bench.client.dialects.chat import Reply
from metax_bench.client.dialects.sse import EventStream
from metax_bench.client.usage import tokens
from metax_bench.client.wire.exchange import WireError


def cut(data, places):
    edges = [0, *sorted(place % (len(data) + 1) for place in places), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


def parsed(*pieces):
    """Piece i arrives at time i."""
    reply = Reply()
    for at, piece in enumerate(pieces):
        reply.feed([at], [piece])
    reply.close(len(pieces), complete=True)
    return reply


def by_the_standard(stream):
    """The HTML standard's algorithm, on a whole stream."""
    events, kind, data = [], b"", b""
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        name, _, value = line.partition(b":")
        if not line:
            events += [(kind, data[:-1])] * bool(data)
            kind = data = b""
        elif name == b"event":
            kind = value.removeprefix(b" ")
        elif name == b"data":
            data += value.removeprefix(b" ") + b"\n"
    return events


FRAGMENTS = [b"data", b"data: ", b"event", b"id", b":", b" ", b"\n", b"\n\n", b"\r", b"\r\n", b"x", b"\x0b\x0c\x1c\x85"]
CUTS = st.lists(st.integers(0, 10_000), max_size=30)


@given(st.lists(st.sampled_from([*FRAGMENTS, "时\u2028".encode(), b"\xef\xbb\xbf"]), max_size=60), CUTS)
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"data:x\r"])
def test_events_are_the_standards_however_the_bytes_are_cut(start, fragments, places):
    stream = start + b"".join(fragments)
    pieces = cut(stream, places)
    events = EventStream().feed([0] * len(pieces), pieces)
    assert [(kind, data) for _, kind, data in events] == by_the_standard(stream)


@given(st.lists(st.text(min_size=1), min_size=1, max_size=8), st.sampled_from([b"\n", b"\r\n", b"\r"]), CUTS)
def test_any_text_survives_any_cut(texts, newline, places):
    stream = b"".join([*(delta(content=text) for text in texts), delta("stop"), usage(3, 4), DONE])
    reply = parsed(*cut(stream.replace(b"\n", newline), places))
    assert (reply.content, len(reply.token_times), reply.done) == ("".join(texts), len(texts), True)
    assert tokens(reply.usage)[:3] == (3, 4, 7)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("prefix", [b"data: ", b"data:"])
def test_a_chinese_reply_cut_at_every_byte(newline, prefix):
    stream = b"".join([delta(content="你好，"), delta(content="沐曦🙂"), delta("stop"), usage(5, 6), DONE])
    stream = stream.replace(b"\n", newline).replace(b"data: ", prefix)
    cuttings = [[stream[:at], stream[at:]] for at in range(len(stream))]
    for pieces in [*cuttings, [bytes([byte]) for byte in stream]]:
        reply = parsed(*pieces)
        assert (reply.content, reply.finish_reason, reply.done) == ("你好，沐曦🙂", "stop", True)
        assert tokens(reply.usage).completion == 6


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["choices", "delta", "content", "usage", "error", "tool_calls", "prompt_tokens"]), inner
        )
    ),
)


@given(st.lists(st.binary() | JSON.map(event)))
def test_nothing_that_a_server_sends_crashes_the_parser(pieces):
    reply = parsed(*pieces)
    reply.content.encode()
    assert all(count is None or count >= 0 for count in tokens(reply.usage))


TEXT = st.none() | st.sampled_from(["", " ", "a", "时\n", "</think>"])
PLAIN = st.builds(delta, content=TEXT, reasoning_content=TEXT, reasoning=TEXT)
ODD = [
    delta("stop", content="z"),
    delta(refusal="no"),
    delta(content=[{"text": "part"}]),
    delta(tool_calls=[{"index": 0, "function": {"arguments": "{}"}}]),
    event({"choices": [{"delta": {"content": "x"}, "logprobs": {"content": []}}]}),
    event({"choices": [{"delta": {"content": "x"}}], "usage": {"completion_tokens": 1}}),
    event({"choices": [{"text": "x"}]}),
    event({"error": "no"}),
    b"event: error\n" + delta(content="x"),
    b": ping\n\n",
    b"data: {oops\n\n",
    b"data: 1\r2\n\n",
    delta(content="a") + delta(content="b"),
    delta(content="a")[:-1],
    DONE,
]


@given(
    st.lists(PLAIN, min_size=5, max_size=12), st.lists(st.tuples(st.integers(0, 12), st.sampled_from(ODD)), max_size=2)
)
@pytest.mark.parametrize("ending", [[], [delta("stop"), usage(3, 4), DONE]])
def test_a_batch_reads_as_its_pieces_do_one_by_one(ending, pieces, oddities):
    for place, odd in oddities:
        pieces.insert(place, odd)
    first, rest = delta(content="first"), [*pieces, *ending]
    batch = Reply()
    batch.feed([0], [first])
    batch.feed(list(range(1, len(rest) + 1)), rest)
    batch.close(len(rest) + 1, complete=True)
    assert vars(batch) | {"_stream": None} == vars(parsed(first, *rest)) | {"_stream": None}


def test_an_event_is_timed_by_its_last_byte():
    chunk = delta(content="a")
    assert parsed(chunk[:10], chunk[10:-1], chunk[-1:]).token_times == [2]


def test_a_character_split_between_chunks_is_joined():
    halves = [
        b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % half for half in (rb"\ud83d", rb"\ude42", b"\xff")
    ]
    assert parsed(*halves).content == "🙂\ufffd"


def test_data_over_several_lines_and_foreign_events():
    reply = parsed(
        b"event: ping\ndata: alive\n\nretry: 5\nid: 7\n", b'data: {"choices":\ndata: [{"delta":{"content":"a"}}]}\n\n'
    )
    assert (reply.content, reply.malformed) == ("a", None)


@pytest.mark.parametrize(
    ("texts", "reasoning", "content", "first_answer"),
    [
        (["<thi", "nk>A?</th", "ink>", "\n\n", "B"], "A?", "B", 4),
        (["A?", "</think>B"], "A?", "B", 1),
        (["<think>", "still going"], "still going", "", None),
        (["\n\n", "B"], "", "\n\nB", 1),
        (["Use <think> and </think> tags"], "", "Use <think> and </think> tags", 0),
    ],
)
def test_reasoning_left_in_the_content(texts, reasoning, content, first_answer):
    reply = parsed(*(delta(content=text) for text in texts))
    assert (reply.reasoning, reply.content, reply.first_answer, reply.token_times[0]) == (
        reasoning,
        content,
        first_answer,
        0,
    )


@pytest.mark.parametrize("indexed", [True, False])
def test_tool_calls_are_put_together(indexed):
    def part(index, arguments, **named):
        call = {"id": named.get("name"), "function": {**named, "arguments": arguments}}
        return delta(tool_calls=[call | {"index": index} if indexed else call])

    reply = parsed(
        delta(tool_calls=[]), part(0, "", name="f"), part(0, '{"城'), part(0, '市":1}'), part(1, "{}", name="g")
    )
    assert [call["function"] for call in reply.tool_calls] == [
        {"name": "f", "arguments": '{"城市":1}'},
        {"name": "g", "arguments": "{}"},
    ]
    assert reply.token_times[0] == reply.first_answer == 1


def test_an_endless_event_is_refused():
    with pytest.raises(WireError, match="16 MiB"):
        parsed(b"data: ", *[b"x" * (1 << 20)] * 17)


@pytest.mark.parametrize("name", ["text", "reasoning", "tool_call"])
def test_streams_captured_from_llama_cpp(name):
    capture = ROOT.parent / f"shared/reference/streams/llamacpp_{name}.sse"
    if not capture.is_file():
        pytest.skip("the captured streams are not beside this checkout")
    reply = parsed(capture.read_bytes())
    assert reply.done and tokens(reply.usage).completion == reply.timings["predicted_n"]
    assert (bool(reply.reasoning), bool(reply.tool_calls)) == (name == "reasoning", name == "tool_call")
    assert all(json.loads(call["function"]["arguments"]) for call in reply.tool_calls)
