"""Gaps between what was asked and what came, APIs that give fewer metrics, and whose runs a log counts."""

import json
from pathlib import Path

import pytest
from common import ROOT
from mock_server import DONE, MockServer, Response, delta, said, usage

import metax_bench as mb
from metax_bench.verify import verify


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    for layout in ("latency.report.LatencyLayout", "capacity.report.CapacityLayout", "quality.report.QualityLayout"):
        monkeypatch.setattr(f"metax_bench.suites.{layout}.draw", lambda *_: None)
        monkeypatch.setattr(f"metax_bench.suites.{layout}.captions", lambda *_: {})


def counted(prompt, output):
    return [delta(content="yes"), delta("stop"), usage(prompt, output), DONE]


def flags(result):
    return {flag["code"]: flag["message"] for flag in result.json["flags"]}


@pytest.fixture
def files():
    Path("rows.jsonl").write_text('{"question": "Is it?", "answer": "yes"}\n')
    Path("prompts.txt").write_text("Is it?\n")
    Path("trace.csv").write_text("timestamp,input_tokens,output_tokens\n0,4000,128\n0.01,4000,2000\n")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "suite",
    [
        "latency --runs 2",
        "capacity --concurrency 1 --runs 2",
        "capacity --concurrency 1 --runs 2 --prompts prompts.txt",
        "capacity --trace trace.csv",
        "custom --data rows.jsonl",
    ],
)
def test_a_count_over_the_cap_is_flagged(cli, server, suite):
    server.reply = counted(20, 1000)
    result = cli("run", *suite.split(), "--target", server.url, "--max-tokens", 128, "--json")
    assert "1,000 tokens under a cap of 128" in flags(result)["over_cap"]


@pytest.mark.usefixtures("files")
def test_a_trace_that_was_cut_to_the_context_is_flagged(cli, server):
    server.reply = counted(2048, 5)
    found = flags(cli("run", "capacity", "--trace", "trace.csv", "--target", server.url, "--json"))
    assert "2,048 / 4000" in found["input_length"] and "short_replies" in found


@pytest.mark.parametrize(
    ("asked", "prompt", "code"),
    [
        ([], 5000, "over_prompt"),
        (["--prompt", "word " * 9000], 2048, "cut_prompt"),
        (["--ignore-eos"], 60, "short_replies"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_other_gaps_are_flagged(cli, server, asked, prompt, code):
    server.reply = counted(prompt, 5)
    assert code in flags(cli("run", "latency", "--runs", 2, "--target", server.url, *asked, "--json"))


def test_failed_calls_hide_a_scored_suites_times_from_a_gate(cli, server):
    Path("rows.jsonl").write_text("".join(f'{{"question": "Is {n}?", "answer": "yes"}}\n' for n in range(2)))
    Path("limits.yaml").write_text("custom.total_ms.p95: {max: 100000}")
    replies = iter([Response(500), *[said("yes")] * 9])
    server.reply = lambda seen: next(replies)
    result = cli("run", "custom", "--data", "rows.jsonl", "--target", server.url, "--assert", "limits.yaml", "--json")
    assert (result.code, result.json["status"], result.json["gates"][0]["value"]) == (1, "completed", None)


@pytest.mark.parametrize("suite", ["latency --runs 6", "capacity --concurrency 2 --runs 12"])
def test_embeddings_have_input_rates_and_nothing_of_output(cli, sim_url, suite):
    result = cli(
        "run",
        *suite.split(),
        "--target",
        sim_url,
        "--model",
        "sim-fast",
        "--api",
        "embeddings",
        "--batch",
        4,
        "--out",
        "a",
        "--json",
    )
    values = {m["name"].partition(".")[2]: m["value"] for m in result.json["measurements"]}
    assert not [name for name in values if "ttft" in name or "output" in name or "tpot" in name]
    assert not {"missing_usage", "buffered", "short_replies", "over_prompt", "input_length"} & flags(result).keys()
    if "calls_per_s" in values:
        assert values["inputs_per_s"] == pytest.approx(4 * values["calls_per_s"])
    else:
        assert values["inputs_per_s.max"] == pytest.approx(4000 / values["total_ms.min"])
    report = Path("a/report.md").read_text("utf-8")
    assert "inputs" in report.partition("## Result")[2][:200] and "TTFT" not in report
    assert any("inputs_per_s" in each["name"] for each in cli("compare", "a", "a", "--json").json["differences"])


def test_whole_replies_have_no_first_token_to_report_or_to_limit(cli, sim_url):
    whole = ["--target", sim_url, "--model", "sim-fast", "--no-stream", "--max-tokens", 8, "--runs", 2]
    names = {m["name"] for m in cli("run", "latency", *whole, "--json").json["measurements"]}
    assert "latency.e2e_tokens_per_s.p50" in names and "latency.ttft_ms.p50" not in names
    refused = cli("run", "capacity", *whole, "--limit", "ttft_ms.p95=100")
    assert refused.code == 2 and "needs streamed replies" in refused.err


def test_a_log_counts_only_runs_of_the_same_model_and_target(cli, server):
    def run(name, url, *models):
        chosen = [word for model in models for word in ("--model", model)]
        return cli("run", "latency", "--target", url, "--runs", 2, *chosen, "--out", name, "--json").json["run_id"]

    with MockServer() as elsewhere:
        server.offer("a", "b"), elsewhere.offer("a")
        own, both = run("own", server.url, "a"), run("both", server.url, "a", "b")
        run("other", server.url, "b"), run("far", elsewhere.url, "a")
    logged = verify("own", log="logs").logged_runs
    assert [(run.run_id, run.models, run.calls) for run in logged] == [(own, ["a"], 2), (both, ["a"], 2)]


def test_each_row_of_a_mixed_log_has_its_own_mark(cli):
    simulated = json.loads((ROOT / "tests/evidence/format1/runs/latency-en/calls.jsonl").read_bytes().splitlines()[-1])
    real = simulated | {"id": "x", "model": "real", "reported_model": "real", "attribution": "declared"}
    Path("log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in (simulated, real)))
    assert cli("report", "log.jsonl", "--out", "out").code == 0
    assert mb.RunFolder("out").summary.attributions == {simulated["model"]: "simulated", "real": "declared"}
    rows = [
        line for line in Path("out/report.md").read_text("utf-8").splitlines() if line.startswith(("# ", "| ", "**"))
    ]
    marked = {row for row in rows if "simulated" in row.lower()}
    assert any(row.startswith(f"| {simulated['model']}") for row in marked)
    assert not any(row.startswith(("| real", "**real", "**Times")) for row in marked)
