"""Facts hidden in text of exact lengths."""

import re
from pathlib import Path

import pytest
from mock_server import DONE, Response, delta, said, usage
from scoring import asked, flags, lines, measurement

from metax_bench.suites.quality.needle.haystack import found

TEMPLATE = 11


def count(seen):
    return TEMPLATE + len(re.findall(r"[A-Za-z]+|\S", asked(seen)))


def recalling(context=10**6, forgets=lambda tokens, depth: False, cuts=10**6):
    def reply(seen):
        if (tokens := count(seen)) > context:
            return Response(400, {"error": {"message": "the request exceeds the available context size"}})
        fact = re.search(r"\d{6}", asked(seen))
        known = fact and not forgets(tokens, fact.start() / len(asked(seen)))
        return [delta(content=fact[0] if known else "No idea"), delta("stop"), usage(min(tokens, cuts), 3), DONE]

    return reply


@pytest.fixture
def run(cli, server):
    server.routes["/tokenize"] = lambda seen: Response(body={"count": count(seen)})
    return lambda *flags: cli("run", "needle", "--target", server.url, "--json", *flags)


@pytest.mark.parametrize(
    ("reply", "score"),
    [("口令是１２３４５６。", 1), ("**123,456**", 1), ("123456 or 123457", 0), ("1234567", 0), ("I cannot tell", 0)],
)
def test_a_reply_names_the_code_and_no_other(reply, score):
    assert found(reply, "123456").value == score


def test_lengths_are_exact_and_a_refused_one_is_a_result(run, server, cli):
    server.reply = recalling(2500, forgets=lambda tokens, depth: tokens > 1500 and 0.2 < depth < 0.6)
    done = run("--lengths", "2000,300,1000,3000,3100,3200,3300,3400,3500,3600", "--out", "run")
    assert (done.code, done.json["status"]) == (0, "completed")
    calls = lines("run/calls.jsonl")
    assert {call["prompt_tokens"] - call["asked_input_tokens"] for call in calls if call["ok"]} == {0}
    assert measurement(done.json, "needle.longest_context")["value"] == 1000
    assert measurement(done.json, "needle.refused")["value"] == 70
    by_depth = [measurement(done.json, "needle.found", f"zh/2000/{depth}")["value"] for depth in (0, 25, 50, 75, 100)]
    assert by_depth == [1, 0, 0, 1, 1]
    assert not flags(done.json) & {"failures", "other_lengths"}
    assert "works up to 1,000 tokens. Found at 2,000: Chinese 3/5, English 3/5." in Path("run/report.md").read_text(
        "utf-8"
    )
    assert cli("verify", "run").code == 0


def test_a_reply_that_runs_on_after_the_code_has_found_it(run, server):
    def rambling(seen):
        return said(re.search(r"\d{6}", asked(seen))[0] if asked(seen).isascii() else "文，", "length")

    server.reply = rambling
    summary = run("--lengths", "300", "--depths", "0").json
    assert [measurement(summary, f"needle.{status}")["value"] for status in ("correct", "truncated")] == [1, 1]


def test_it_is_fitted_by_calls_and_resumed_with_the_same_text(run, server, cli):
    del server.routes["/tokenize"]
    settings, answer = ("--lengths", "400,2000", "--text", "en"), recalling(cuts=1500)
    server.reply = lambda seen: Response(402, b"no credit") if count(seen) > 1900 else answer(seen)
    assert run(*settings, "--out", "run").json["status"] == "partial"
    refused, server.reply = asked(next(seen for seen in server.calls if count(seen) > 1900)), answer
    summary = run("--resume", "run").json
    assert [asked(seen) for seen in server.calls].count(refused) == 2
    assert (summary["status"], "cut_prompts" in flags(summary)) == ("completed", True)
    assert cli("verify", "run").code == 0


@pytest.mark.parametrize(
    "error",
    ["max_tokens is too large: 768", "The maximum context length is 1024 tokens, and you requested 1068 tokens"],
)
def test_a_refused_cap_is_no_limit_of_the_context(run, server, error):
    server.reply = Response(400, {"error": error})
    done = run("--lengths", "300", "--depths", "0")
    assert (done.code, measurement(done.json, "needle.unscored")["value"]) == (1, 2)


@pytest.mark.parametrize("flag", ["--depths 101", "--lengths 10", "--pass-share 80", "--data q.csv"])
def test_bad_settings_are_refused(run, server, flag):
    done = run(*flag.split())
    assert (done.code, flag.split()[0] in done.out + done.err, server.calls) == (2, True, [])


def test_llama_cpp_counts_each_length_exactly_and_refuses_one_beyond_its_context(cli, llama, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    settings = "--api-key-env LLAMA_KEY --lengths 256,9000 --depths 50 --max-tokens 16 --out run --json"
    summary = cli("run", "needle", "--target", llama.url, *settings.split()).json
    assert [call["prompt_tokens"] for call in lines("run/calls.jsonl") if call["ok"]] == [256, 256]
    assert (summary["status"], measurement(summary, "needle.refused")["value"]) == ("completed", 2)
