"""Properties of the agent's text protocol, streaming and trimming."""

import io
import json
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

from metax_bench.agent.conversation import Action, Step, Turn
from metax_bench.agent.prompt import prompt, tokens_in
from metax_bench.agent.protocols import Native, Text, parse_arguments
from metax_bench.agent.screen import Stream
from metax_bench.client.result import ChatResult
from metax_bench.evidence.record import Record
from metax_bench.language import Language

pieces = st.lists(st.sampled_from(["Action:", "Act", "ion:", "\n", " ", "Action Input:", "{", "}", "好", "`", "a"]))


def read(text):
    return Text().read(ChatResult(text, "", [], Record(id="0" * 32, timestamp="", model="", endpoint="", ok=True)))


@given(
    st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.text()), max_size=3),
    st.sampled_from(["Action Input: {}", "Action Input:\n```json\n{}\n```", "{}", "Action Input: `{}` then I answer."]),
    st.sampled_from(["", "\nObservation: 3 ms\nAction: verify"]),
    st.sampled_from([None, 2]),
)
def test_an_action_is_read_however_it_is_dressed(arguments, form, tail, indent):
    step = read("I see.\nAction: benchmark\n" + form.format(json.dumps(arguments, indent=indent)) + tail)
    (action,) = step.actions
    assert (step.text, action.name, parse_arguments(action.arguments)) == ("I see.", "benchmark", arguments)


@given(pieces)
def test_the_screen_shows_just_the_text_that_the_protocol_keeps(chunks):
    screen = io.StringIO()
    stream, step = Stream(Text.marker, screen.write), read("".join(chunks))
    for chunk in chunks:
        stream.add(chunk)
    stream.finish(step.text)
    assert screen.getvalue() == step.text


def turn_of(number, sizes, outcome):
    steps = [Step("", "", [Action(f"{number}-{n}", "verify", "{}", error="字" * n)], "") for n in sizes]
    steps += [Step("Done.", "", [], "")] * (outcome == "answered")
    return Turn(f"question {number}", Language.EN, steps, outcome=outcome)


@pytest.mark.parametrize("protocol", [Native(), Text()], ids=lambda protocol: protocol.name)
@given(
    earlier=st.lists(st.tuples(st.lists(st.integers(0, 2000), max_size=2), st.sampled_from(["answered", "cancelled"]))),
    current=st.lists(st.integers(0, 9000), max_size=3),
    room=st.integers(2500, 9000),
)
def test_a_trimmed_conversation_fits_and_is_well_formed(protocol, earlier, current, room):
    turns = [turn_of(number, *turn) for number, turn in enumerate([*earlier, (current, "working")])]
    messages = prompt(turns, protocol, room)

    assert tokens_in([messages, protocol.parameters()]) <= room + 2
    questions = [message["content"] for message in messages if message["content"].startswith("question")]
    assert questions == [turn.question for turn in turns[-len(questions) :]]
    assert messages[1]["role"] == "user" and messages[-1]["role"] != "assistant"
    for one, following in pairwise(messages):
        assert one["role"] != following["role"]
        assert following.get("tool_call_id") == (one["tool_calls"][0]["id"] if "tool_calls" in one else None)
