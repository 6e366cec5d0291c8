"""A request whose form the server refuses is logged, adapted once, and reported."""

import pytest
from mock_server import Response, said
from scoring import flags

import metax_bench as mb
from metax_bench.client.options import RequestOptions
from metax_bench.verify import verify

QUESTION = [{"role": "user", "content": "?"}]
CAP = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."


def fussy(seen):
    if "stream_options" in seen.json:
        error = {"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}
        return Response(422, {"detail": [error]})
    return Response(400, {"error": {"message": CAP}}) if "max_tokens" in seen.json else [0.01, *said()]


def test_a_call_is_adapted_and_later_ones_go_right_at_once(server, logged):
    server.reply = fussy
    with mb.MetaXClient(server.url) as client:
        assert [client.chat(QUESTION, max_tokens=5).content for _ in range(2)] == ["hello"] * 2
    assert [line["refused_field"] for line in logged()] == ["stream_options", "max_tokens", None, None]
    assert server.calls[-1].json["max_completion_tokens"] == 5


@pytest.mark.parametrize(
    "suite",
    [
        "latency --runs 6 --concurrency 3",
        "capacity --concurrency 2 --runs 6",
        "capacity --rate 50 --runs 6",
        "custom --limit 3",
        "clis --provider api --limit 2 --runs 1",
    ],
)
def test_a_run_loses_no_item_to_it_and_says_so(server, cli, suite):
    server.reply = fussy
    server.routes["/v1/models"].headers = {"x-metax-simulated": "1"}
    summary = cli("run", *suite.split(), "--target", server.url, "--out", "run", "--json").json
    assert summary["status"] == "completed" and "adapted" in flags(summary) and "failures" not in flags(summary)
    assert all(m["value"] == 1 for m in summary["measurements"] if m["name"].endswith("success_rate"))
    assert len(server.calls) == mb.read_log("run/calls.jsonl").num_rows and verify("run").ok


@pytest.mark.parametrize(
    ("error", "extra_body"),
    [
        ("'max_tokens' or 'max_completion_tokens' is too large: 8192", None),
        ("Bad role in {'stream': True, 'stream_options': {'include_usage': True}}", None),
        (CAP, {"max_tokens": 7}),
    ],
)
def test_another_error_and_the_users_own_field_are_left_alone(server, error, extra_body):
    server.reply = Response(400, {"error": {"message": error}})
    with pytest.raises(mb.CallError):
        mb.MetaXClient(server.url, request=RequestOptions(extra_body=extra_body)).chat(QUESTION, max_tokens=5)
    assert len(server.calls) == 1
