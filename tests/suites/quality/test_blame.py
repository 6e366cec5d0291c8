"""What says nothing of a model is in none of its scores."""

import pytest
from mock_server import Response, said
from scoring import asked, flags, measurement, replying, statuses, write_lines

import metax_bench as mb
from metax_bench.analysis.refusals import cap_refused

CONTEXT = "This model's maximum context length is {} tokens. However, you requested {} tokens ({} in the messages, 8192 in the completion)"


@pytest.fixture
def run(cli, server):
    data = write_lines("q.jsonl", [{"question": f"Q{n}", "answer": "hello"} for n in range(8)])
    return lambda *flags: cli("run", "custom", "--target", server.url, "--data", data, "--out", "run", "--json", *flags)


@pytest.mark.parametrize(
    ("error", "ours"),
    [
        (CONTEXT.format(4096, 8250, 58), True),
        (CONTEXT.format(8192, 17192, 9000), False),
        ("Range of max_tokens should be [1, 2000]", True),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens and 8192", False),
        ("request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", False),
        ("最大输出长度不能为 8192", True),
        ("The prompt was rejected", False),
    ],
)
def test_a_refused_cap_is_told_from_a_refused_prompt(error, ours):
    assert cap_refused(f"HTTP 400: {error}", 8192) == ours


def test_the_cap_is_kept_within_a_published_context(run, server, cli):
    server.routes["/v1/models"] = Response(body={"data": [{"id": "mock", "max_model_len": 4096}]})
    server.reply = lambda seen: said() if seen.json["max_tokens"] + 10 <= 4096 else Response(400, b"too long")
    summary = run().json
    assert (measurement(summary, "custom.accuracy")["value"], "small_context" in flags(summary)) == (1, True)
    assert cli("verify", "run").code == 0


@pytest.mark.parametrize("error", [CONTEXT.format(4096, 8250, 58), "Bad Request"])
def test_a_server_that_refuses_every_call_gives_no_score_and_no_seal(run, server, cli, error):
    server.reply = Response(400, {"error": error})
    for done in (run(), cli("run", "custom", "--resume", "run", "--data", "q.jsonl", "--json")):
        assert (done.code, mb.RunFolder("run").sealed) == (1, False)
        assert "custom.accuracy" not in {m["name"] for m in done.json["measurements"]}
        assert any("a lower --max-tokens" in flag["message"] for flag in done.json["flags"])


def test_a_cap_that_is_refused_for_one_item_leaves_it_out(run, server):
    server.reply = replying({"Q0": Response(400, {"error": CONTEXT.format(9000, 9192, 1000)}), "Q": "hello"})
    score = measurement(run().json, "custom.accuracy")
    assert (score["value"], score["n"], statuses("run")["1"]) == (1, 7, "unscored")


def test_a_judges_faults_cost_the_model_nothing(run, server, cli):
    server.offer("mock", "umpire")
    faults = {"Q0": Response(400, b"no"), "Q1": said("", "content_filter"), "Q2": "Hm.", "Q3": said("So", "length")}
    server.reply = lambda seen: (
        replying(faults | {"Q": "Verdict: correct"})(seen) if "Verdict" in asked(seen) else said()
    )
    summary = run("--model", "mock", "--judge", "umpire").json
    assert [measurement(summary, f"custom.{name}")["value"] for name in ("accuracy", "unscored")] == [1, 4]
    (bounds,) = (flag["params"] for flag in summary["flags"] if flag["code"] == "score_range")
    assert (bounds["low"], bounds["high"], cli("verify", "run").code) == (0.5, 1, 0)


def test_a_judge_that_never_decides_gives_no_seal(run, server):
    server.offer("mock", "umpire")
    done = run("--model", "mock", "--judge", "umpire")
    assert (done.code, mb.RunFolder("run").sealed, "no_verdict" in flags(done.json)) == (1, False, True)
