"""One run, several targets: each keeps its own key, prices and attribution."""

from pathlib import Path

import pytest
from common import GITEE_TOKEN
from mock_server import MockServer, Response, said
from scoring import asked, lines, write_lines

import metax_bench as mb
from metax_bench.verify import verify

KEYS = {"a": "key-of-a-0123456789", "b": "key-of-b-0123456789"}
KEY_FLAGS = ("--api-key-env", "a=KEY_A", "--api-key-env", "b=KEY_B")


@pytest.fixture
def pair(monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(f"KEY_{name.upper()}", key)
    with MockServer() as a, MockServer() as b:
        yield a, b


def targets(a, b):
    return "--target", f"a={a.url}", "--target", f"b={b.url}"


def keys_seen(server):
    return {seen.headers.get("authorization") for seen in server.requests}


@pytest.mark.parametrize(
    "suite",
    [
        "latency --runs 3 --max-tokens 4",
        "capacity --concurrency 1,2 --runs 4 --max-tokens 4",
        "gsm8k --limit 3",
        "mmlu --limit 3",
        "cmmlu --limit 3",
        pytest.param("humaneval --limit 2", marks=pytest.mark.linux),
        "custom",
        "clis --provider api --limit 2 --runs 1",
    ],
)
def test_every_suite_that_calls_a_model_takes_several_targets(cli, sim_url, suite):
    both = "--target", f"a={sim_url}", "--target", f"b={sim_url}", "--model", "sim-fast"
    ended = cli("run", *suite.split(), *both, "--out", "run", "--json")
    assert ended.code == 0, ended.err
    calls = lines("run/calls.jsonl")
    assert {(call["model"], call["target"]) for call in calls} == {("sim-fast", "a"), ("sim-fast", "b")}
    of_a, of_b = ({m["name"] for m in ended.json["measurements"] if m["target"] == name} for name in "ab")
    assert of_a == of_b != set()
    assert verify("run").verdict == "verified"
    assert "sim-fast @ b" in Path("run/report.md").read_text("utf-8")


def test_timed_calls_take_turns_and_no_key_reaches_another_target(cli, pair, logged):
    assert cli("--runs", 4, *targets(*pair), *KEY_FLAGS, "--out", "run").code == 0
    assert "".join(line["target"] for line in logged()) == "abbaabba"
    assert [keys_seen(server) for server in pair] == [{f"Bearer {key}"} for key in KEYS.values()]
    stored = b"".join(path.read_bytes() for path in mb.RunFolder("run").files().values())
    assert not any(key.encode() in stored for key in KEYS.values())


def test_a_run_with_one_target_names_none(cli, server, logged):
    summary = cli("--runs", 1, "--target", f"a={server.url}", "--json").json
    assert {entry["target"] for entry in [*logged(), *summary["measurements"]]} == {None}


def test_the_platforms_token_and_pinning_stay_with_the_platform(cli, gitee, server, logged):
    summary = cli("--runs", 2, "--target", "cloud=gitee", "--target", f"own={server.url}", "--json").json
    assert (keys_seen(server), {seen.headers["authorization"] for seen in gitee.calls}) == (
        {None},
        {f"Bearer {GITEE_TOKEN}"},
    )
    assert {(line["target"], line["attribution"]) for line in logged()} == {("cloud", "pinned"), ("own", "declared")}
    assert summary["attributions"] == {"DeepSeek-V3.2 @ cloud": "pinned", "mock @ own": "declared"}
    assert {finding["target"] for finding in summary["findings"]} == {"cloud", "own"}


def test_a_simulated_target_beside_a_real_one_is_marked_row_by_row(cli, sim_url, server):
    cli("--runs", 2, "--target", f"s={sim_url}", "--target", f"r={server.url}", "--model", "s=sim-fast", "--out", "run")
    rows = [row for row in Path("run/report.md").read_text("utf-8").splitlines() if row.startswith("| ")]
    simulated, real = ([row for row in rows if row.startswith(f"| {name}")] for name in ("sim-fast @ s", "mock @ r"))
    assert simulated and all("simulated" in row.split("|")[1] for row in simulated)
    assert real and not any("simulated" in row for row in real)


def test_each_target_has_its_own_prices(cli, pair):
    price = "{{mock: {{per_call: {}, currency: CNY, source: a test, date: 2027-01-01}}}}".format
    Path("prices.yaml").write_text(f"a: {price(1)}\n'127.0.0.1:{pair[1].port}': {price(5)}\n")
    summary = cli("--runs", 2, *targets(*pair), "--prices", "prices.yaml", "--json").json
    assert {m["target"]: m["value"] for m in summary["measurements"] if m["name"] == "cost.total"} == {"a": 2, "b": 10}


def test_a_judge_of_another_target_judges_and_is_not_measured(cli, pair):
    a, b = pair
    b.offer("wise")
    a.reply, b.reply = said("The capital is Paris."), said("Verdict: correct")
    write_lines("quiz.jsonl", [{"question": "Capital of France?", "answer": "Paris"}])
    judged = "--data", "quiz.jsonl", "--metric", "judge", "--judge", "b=wise"
    summary = cli("run", "custom", *judged, *targets(a, b), *KEY_FLAGS, "--out", "run", "--json").json
    assert (len(a.calls), len(b.calls), keys_seen(b)) == (1, 1, {f"Bearer {KEYS['b']}"})
    assert "The capital is Paris." in asked(b.calls[0])
    scores = [(m["target"], m["value"]) for m in summary["measurements"] if m["name"] == "custom.accuracy"]
    assert scores == [("a", 1)]
    assert verify("run").verdict == "verified"


def test_a_stopped_run_resumes_on_each_target(cli, pair):
    a, b = pair
    b.reply = lambda _: Response(401) if len(b.calls) == 2 else said()
    assert cli("--runs", 4, *targets(a, b), *KEY_FLAGS, "--out", "run").code == 1
    assert "url of a has changed" in cli("run", "latency", "--resume", "run", *targets(b, a)).err
    resumed = cli("run", "latency", "--resume", "run", *KEY_FLAGS)
    assert resumed.code == 0, resumed.err
    assert (len(a.calls), len(b.calls), a.calls[-1].headers["authorization"]) == (4, 5, f"Bearer {KEYS['a']}")
    assert verify("run").verdict == "verified"


def test_declared_hardware_is_shown_as_declared(cli, pair):
    Path("a.yaml").write_text(f"target:\n  endpoint: {pair[0].url}\n  hardware: {{card: C500, cards: 4}}\n")
    cli("--runs", 1, "--target", "a=a.yaml", "--target", f"b={pair[1].url}", "--out", "run")
    assert "hardware, as declared (a) | card: C500, cards: 4" in " ".join(
        Path("run/report.md").read_text("utf-8").split()
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target {a} --target {b}", "a name of its own"),
        ("--target a={a} --target a={b}", "a name of its own"),
        ("--target a={a} --target b=", "names no target"),
        ("--target a={a} --target b={b} --api-key-env KEY_A", "say which one"),
        ("--target a={a} --target b={b} --api-key-env c=KEY_A", "the name of a target"),
        ("--target a={a} --target b={b} --model a=absent", "absent"),
    ],
)
def test_what_is_ambiguous_is_refused_before_any_call(cli, pair, flags, cause):
    ended = cli(*flags.format(a=pair[0].url, b=pair[1].url).split())
    assert (ended.code, pair[0].calls, pair[1].calls) == (2, [], [])
    assert cause in ended.err
