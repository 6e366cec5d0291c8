"""The race between CLIs, with stand-ins for the CLIs. test_real_clis.py runs the real ones."""

import hashlib
import json
import tempfile
import threading
import time
import types
from pathlib import Path

import psutil
import pytest
from common import GITEE_TOKEN, ROOT
from mock_server import DONE, HANG_UP, Response, delta, said, usage
from race import BUG, CLIS, KNOWN, KNOWN_USAGE, Fakes, lines, providers, script

import metax_bench as mb
from metax_bench.report.summary import summarise
from metax_bench.run.planning import planned
from metax_bench.simulator.process import simulator
from metax_bench.simulator.settings import SimSettings
from metax_bench.suites.clis.trial import MEASUREMENTS, PACKAGES
from metax_bench.verify import verify

KEY = "sk-real-MARKER-0123456789"
ONCE = ["--limit", 1, "--runs", 1]


@pytest.fixture
def fakes(tmp_path_factory, monkeypatch):
    return Fakes(tmp_path_factory.mktemp("bin"), monkeypatch)


@pytest.fixture(scope="module")
def sim():
    """This module's own, since scripts go to whichever call comes next."""
    with simulator(SimSettings(time_scale=0)) as url:
        yield url


@pytest.fixture
def race(fakes, server, monkeypatch):
    """Measures and evaluates, without the figures. By default: Copilot's stand-in, once, against the mock."""
    monkeypatch.setenv("REAL_KEY", KEY)
    server.reply = said(BUG)

    def run(target=server.url, model=None, budget=None, request=(), **settings):
        suite = mb.Clis(**{"providers": ("copilot",), "limit": 1, "runs": 1, **settings})
        where = {"target": target, "api_key_env": "REAL_KEY"} if suite.needs_target else {}
        options = mb.RunOptions(**where, models=(model,) * bool(model), budget=budget, **dict(request))
        with planned(suite, options) as (plan, client):
            folder = mb.start(plan, yes=True)
            mb.measure(folder, suite, client)
        evidence = mb.Evidence.load(folder)
        evaluation = mb.evaluate(evidence)
        summary = summarise(evidence, evaluation)
        mb.write_report(folder, summary, evaluation)
        return types.SimpleNamespace(
            summary=summary,
            flags={flag.code: flag.message for flag in summary.flags},
            trials=evidence.operations.to_dict("records"),
            calls=lines(folder.calls_file),
            statuses=[item["status"] for item in evaluation.items],
            result=json.loads(evaluation.files["result.json"]),
            text="".join(path.read_text("utf-8", "replace") for path in folder.path.rglob("*") if path.is_file()),
        )

    return run


def test_known_usage_comes_out_exactly_through_all_three_apis(fakes, sim, cli):
    script(sim, [{"content": BUG, "usage": KNOWN}] * 16)
    done = cli("run", "clis", "--target", sim, "--model", "sim-fast", *providers("api", *CLIS), "--limit", 2,
               "--runs", 2, "--require-zero-cache-read", "--out", "run")  # fmt: skip
    assert done.code == 0, done.err
    run = mb.RunFolder("run")

    result = json.loads(Path("run/result.json").read_bytes())
    assert [entry["version"] for entry in result["providers"]] == [None, "9.8.7", "9.8.7", "9.8.7"]
    for entry in result["providers"]:
        assert (entry["cases"], entry["passed"], entry["outcomes"]["wrong"], entry["requests"]) == (4, 2, 2, 4)
        assert entry["usage"] == {name: 4 * count for name, count in KNOWN_USAGE.items()} | {"source": "recorded"}
        costs = {
            "plain_input": 630,
            "cache_read": 30,
            "cache_write": 87.5,
            "output": 200,
            "reasoning": 80,
            "total": 947.5,
        }
        for name, millionths in costs.items():
            found = run.summary.find(f"clis.cost.{name}", "sim-fast", entry["provider"])
            assert found.value == pytest.approx(millionths / 1e6)
        accuracy = run.summary.find("clis.accuracy", "sim-fast", entry["provider"])
        assert (accuracy.value, accuracy.n, accuracy.ci) == (0.5, 2, mb.proportion_interval(1, 2))
    assert result["test_design"]["cache_observation"]["zero_cache_read"] == "not held"
    assert {m.name for m in run.summary.measurements if m.group} == set(MEASUREMENTS)
    assert run.summary.find("clis.process_ms.p50", "sim-fast", "api") is None

    trials = lines(run.operations_file)
    assert [trial["group"] for trial in trials[::4]] == ["api", "codex", "codex", "copilot"]
    assert all(len({trial["item"] for trial in trials[at : at + 4]}) == 1 for at in range(0, 16, 4))
    paths = {call["group"]: call["endpoint"].removeprefix(sim) for call in lines(run.calls_file)}
    assert paths == dict.fromkeys(["api", "copilot"], "/chat/completions") | {
        "codex": "/responses",
        "claude": "/messages",
    }
    assert lines(run.items_file)[0].items() >= {"item": "1", "group": "api", "scores": {"clis.accuracy": 1}}.items()

    everything = b"".join(path.read_bytes() for path in run.path.rglob("*") if path.is_file())
    nonces = [seen["prompt"].partition("\n")[0] for seen in fakes.seen]
    assert len(set(nonces)) == 12 and not any(nonce.encode() in everything for nonce in nonces)
    assert all(hashlib.sha256(nonce.encode()).hexdigest().encode() in everything for nonce in nonces)
    report = run.markdown_file.read_text("utf-8")
    assert "Observed cache read" in report and "uncached" not in report and "cache off" not in report
    assert cli("verify", "run").code == 0
    assert cli("validate", "run/result.json", "--require-cache-metadata").code == 0
    assert "计时边界：单个请求" in cli("report", "run", "--lang", "zh").out


def test_each_trial_is_isolated_and_never_sees_the_real_key(race, fakes, server, monkeypatch):
    monkeypatch.setenv("SOME_SECRET", "1")
    run = race(runs=2)
    first, second = fakes.seen
    for name in ("HOME", "COPILOT_HOME", "TMPDIR", "COPILOT_PROVIDER_API_KEY"):
        assert first["env"][name] != second["env"][name]
    assert KEY not in json.dumps(first) + run.text and "SOME_SECRET" not in first["env"]
    assert first["files"] == {} and not Path(first["cwd"]).exists()
    assert "--available-tools=none" in first["argv"] and "--reasoning-effort=low" in first["argv"]
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}" and "x-own" not in server.calls[0].headers
    assert run.trials[0]["detail"]["requests"][0]["bytes"] == len(server.calls[0].body)
    assert run.statuses == ["correct"]


def test_requests_to_gitee_are_pinned_like_any_call(fakes, gitee):
    suite = mb.Clis(providers=("copilot",), limit=1, runs=1)
    with planned(suite, mb.RunOptions()) as (plan, client):
        mb.measure(mb.start(plan), suite, client)
    (call,) = gitee.calls
    assert (call.headers["x-failover-enabled"], call.headers["authorization"]) == ("false", f"Bearer {GITEE_TOKEN}")


@pytest.mark.parametrize(
    "reply",
    [
        Response(400, {"error": {"message": f"bad key {KEY}"}}, {"Retry-After": KEY, "X-Echo": KEY}),
        Response(302, b"", {"Location": f"/elsewhere?key={KEY}"}),
        Response(200, {"choices": [{"message": {"content": KEY}, "finish_reason": "stop"}]}),
        [delta(content="a"), f": {KEY[:9]}".encode(), 0.05, f"{KEY[9:]}\n\n".encode(), *said("b")],
        [
            delta(content="a "),
            *(step for n, letter in enumerate(KEY) for step in (delta(content=letter), n / 500)),
            DONE,
        ],
    ],
    ids=["error", "redirect", "whole", "cut between reads", "spread over events"],
)
def test_a_key_that_the_server_echoes_does_not_reach_the_cli(race, fakes, server, reply):
    server.reply = reply
    run = race()
    met = json.dumps(fakes.seen)
    assert "MARKER" not in met + run.text and len(server.calls) == 1
    assert run.trials[0]["detail"]["answer"] in (None, "ab", "a ")


def test_text_that_only_begins_like_the_key_is_passed_whole(race, server):
    server.reply = [delta(content=KEY[:5]), 0.02, delta(content=f" {BUG} {KEY[:3]}"), delta("stop"), DONE]
    assert race().trials[0]["detail"]["answer"] == f"{KEY[:5]} {BUG} {KEY[:3]}"


def test_a_broken_reply_is_broken_for_the_cli_too(race, fakes, server):
    server.reply = [delta(content="a"), 0.05, HANG_UP]
    run = race()
    assert fakes.seen[0]["replies"][0][2] is False and run.calls[0]["error_kind"] == "truncated"


def test_the_recorder_forwards_only_the_planned_api_and_model_under_its_own_key(race, fakes, server):
    strays = [{"key": KEY}, {"path": "/v1/embeddings"}, {"body": {"model": "dearer"}}, {"body": {"model": 1}}]
    fakes.behave(requests=[*strays, {"body": {"padding": "x" * 200_000}}, {}], prompt="another prompt")
    run = race()
    assert [reply[0] for reply in fakes.seen[0]["replies"]] == [401, 404, 400, 400, 413, 200]
    assert len(server.calls) == len(run.calls) == 1
    assert "a request for the model dearer" in run.trials[0]["detail"]["refused"]
    assert {"refused", "prompt_changed"} <= run.flags.keys()


def test_hidden_retries_are_counted_and_their_tokens_added(race, fakes, server):
    replies = iter([Response(429, b"slow down", {"Retry-After": "7"}), said("", "length"), said(BUG)])
    server.reply = lambda _: next(replies)
    fakes.behave(requests=[{}] * 3, usage=[10, 0, 0, 1, 0])
    run = race()
    (entry,) = run.result["providers"]
    assert (entry["requests"], entry["failed_requests"], entry["usage"]["input_tokens"], entry["passed"]) == (
        3,
        1,
        20,
        1,
    )
    assert fakes.seen[0]["replies"][0][3]["retry-after"] == "7"
    assert {"extra_requests", "self_report_differs", "single_run"} <= run.flags.keys()


def test_a_cli_that_keeps_asking_is_stopped(race, fakes, server):
    fakes.behave(requests=[{}] * 50)
    run = race(max_requests=2)
    assert (len(server.calls), run.statuses, run.summary.finished) == (2, ["limit"], True)


def test_an_answer_that_did_not_come_from_the_target_does_not_pass(race, fakes):
    fakes.behave(requests=[], answer=BUG)
    assert race().trials[0]["error_kind"] == "bypassed"


@pytest.mark.parametrize("load", [0, 1000])
def test_a_busy_machine_is_flagged(race, monkeypatch, load):
    monkeypatch.setattr(psutil, "getloadavg", lambda: (load, 0, 0))
    assert ("busy_machine" in race().flags) == bool(load)


def test_unreported_is_not_zero(race, server):
    server.reply = [delta(content=BUG), delta("stop"), DONE]
    run = race(require_zero_cache_read=True)
    reported = run.result["providers"][0]["usage"]
    assert (reported["input_tokens"], reported["reasoning_tokens"], len(reported["unreported"])) == (0, None, 6)
    assert run.summary.find("clis.tokens.plain_input", "mock", "copilot").value is None
    assert "missing_usage" in run.flags and "could not be judged" in run.flags["zero_cache_read"]


def test_a_cache_write_is_not_a_hit(race, server):
    details = {"cached_tokens": 0, "cache_write_tokens": 9}
    server.reply = [delta(content=BUG), delta("stop"), usage(10, 1, prompt_tokens_details=details), DONE]
    run = race(require_zero_cache_read=True, no_nonce=True)
    assert "observed cache read 0" in run.flags["zero_cache_read"] and "cache_read" not in run.flags
    assert server.calls[0].json["messages"][1]["content"].startswith("Classify")


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (said(f'<think>{{"label": "question"}}?</think>{BUG}'), "correct"),
        (said('{"label": "question"}'), "wrong"),
        (said("a bug, I think"), "unparsed"),
        (said(BUG, "length"), "truncated"),
        (Response(500), "failed"),
    ],
)
def test_one_pass_rule_for_all_providers(race, server, reply, status):
    server.reply = reply
    assert race(providers=("api", "copilot")).statuses == [status, status]


def alive(pids):
    for _ in range(500):
        running = [p.pid for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]
        if not running:
            break
        time.sleep(0.01)
    return running


def test_a_time_out_ends_the_whole_tree(race, fakes, monkeypatch):
    monkeypatch.setenv("METAX_TIMEOUT_S", "4")
    fakes.behave(linger=[False, True], sleep=300)
    run = race()
    assert run.trials[0]["error_kind"] == "timeout" and run.statuses == ["limit"]
    assert len(fakes.seen[0]["pids"]) == 2 and not alive(fakes.seen[0]["pids"])
    assert run.summary.find("clis.process_ms.p50", "mock", "copilot").n == 0


def test_what_a_cli_leaves_running_is_ended_and_not_timed(race, fakes):
    fakes.behave(linger=[False])
    assert race().statuses == ["correct"] and not alive(fakes.seen[0]["pids"])


def test_errors_and_answers_hold_no_path_key_or_nonce(race, fakes):
    fakes.behave(crash="with {key} in {cwd} at file://{program}:12")
    crashed = race()
    fakes.behave(answer="<PROMPT> <CWD>")
    text = crashed.text + race().text
    assert crashed.trials[0]["error"].startswith("Exit code 1: with [redacted] in")
    for seen in fakes.seen:
        private = seen["env"]["COPILOT_PROVIDER_API_KEY"], seen["cwd"], seen["prompt"][:12], str(fakes.folder)
        assert not [word for word in private if word in text]


def test_a_refused_key_stops_the_run_at_once(race, fakes, server):
    server.reply = Response(401)
    fakes.behave(requests=[{}] * 3)
    run = race(runs=3)
    assert len(server.calls) == 1 and not run.summary.finished and [t["settled"] for t in run.trials] == [False]


def test_the_budget_covers_hidden_requests(race, fakes, sim):
    fakes.behave(requests=[{}] * 6)
    run = race(sim, "sim-large", budget=0.05)  # at 0.02 a call
    assert len(run.calls) == 2 and "budget" in run.flags["partial"]


def test_an_interrupted_race_resumes_with_each_trial_once(fakes, server, cli):
    cancel = threading.Event()
    server.reply = lambda _: (cancel.set() if len(server.calls) == 2 else None) or said(BUG)
    fakes.behave(sleep=300)
    suite, options = mb.Clis(providers=("api", "copilot"), limit=2, runs=1), mb.RunOptions(target=server.url, out="run")
    with planned(suite, options) as (plan, client):
        mb.measure(mb.start(plan, "run"), suite, client, cancel=cancel)
    fakes.behave()
    assert "effort has changed" in cli("run", "clis", "--resume", "run", "--effort", "high").err
    assert cli("run", "clis", "--resume", "run").code == 0
    assert [trial["settled"] for trial in lines("run/operations.jsonl")] == [True, False, True, True, True]
    assert [entry["requests"] for entry in json.loads(Path("run/result.json").read_bytes())["providers"]] == [2, 2]
    assert cli("verify", "run").code == 0


def test_a_run_without_a_finished_trial_is_still_reported(fakes, server):
    with planned(mb.Clis(providers=("api", "copilot")), mb.RunOptions(target=server.url)) as (plan, _):
        run = mb.analyse(mb.start(plan))
    assert run.summary.status == "partial" and "copilot finished no trial" in run.folder.markdown_file.read_text(
        "utf-8"
    )


def test_a_target_without_the_api_is_refused_before_any_call(fakes, server, cli, logged):
    done = cli("run", "clis", "--target", server.url, *providers("api", "codex"))
    assert done.code == 2 and "codex speaks only /responses" in done.err and not logged()


def test_on_the_platform_claude_code_goes_to_its_messages_api(fakes, gitee, cli, logged):
    whole = {"type": "message", "content": [{"text": BUG}], "stop_reason": "end_turn"}
    gitee.routes["/anthropic/v1/messages"] = lambda seen: Response(400 if seen.body == b"{}" else 200, whole)
    cli("run", "clis", *providers("claude"), *ONCE, "--out", "run")
    (line,) = logged()
    assert line["ok"] and line["endpoint"] == "https://ai.gitee.com/anthropic/v1/messages"
    sent = next(seen for seen in gitee.requests if b"messages" in seen.body)
    assert sent.headers["x-failover-enabled"] == "false" and verify("run").verdict == "verified"


def test_request_options_reach_every_provider_or_are_refused(race, server):
    race(providers=("api", "copilot"), request={"temperature": 0.5, "extra_body": {"seed": 7}, "header": "x-team=red"})
    sent = [(call.json["temperature"], call.json["seed"], call.headers["x-team"]) for call in server.calls]
    assert sent == [(0.5, 7, "red")] * 2
    for unusable in ({"system": "Be brief."}, {"no_stream": True}, {"api": "responses"}):
        with pytest.raises(mb.SettingsError, match="cannot apply to the requests of a CLI"):
            race(request=unusable)


def test_a_route_that_turns_out_to_be_missing_stops_the_run(race, server):
    server.routes["/v1/messages"] = lambda seen: Response(400 if seen.body == b"{}" else 404)
    run = race(providers=("claude",), runs=3)
    assert "claude speaks only /messages" in run.flags["partial"] and len(run.calls) == 1
    assert server.requests[-1].headers.items() >= {"x-api-key": KEY, "anthropic-version": "2023-06-01"}.items()


def test_a_missing_cli_says_how_to_install_it(server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name, package in PACKAGES.items():
        done = cli("run", "clis", "--target", server.url, "--provider", name)
        assert done.code == 2 and f"npm install -g {package.name}@" in done.err
        assert f"{package.name}@{package.version}" in (ROOT / ".ci/coding-clis").read_text("utf-8")
    default = cli("run", "clis", "--target", server.url, *ONCE)
    assert default.code == 0 and "npm install -g @openai/codex" in default.out


def test_a_temporary_folder_inside_a_repository_is_refused(fakes, server, cli, monkeypatch, tmp_path):
    (tmp_path / ".git").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    done = cli("run", "clis", "--target", server.url, "--provider", "copilot")
    assert done.code == 2 and "TMPDIR" in done.err


def test_each_part_of_the_task_has_its_own_hash_in_the_plan(server, tmp_path):
    def hashes(rows="one,a\ntwo,b\n", model="m", **settings):
        (tmp_path / "task.csv").write_text(f"text,label\n{rows}")
        suite = mb.Clis(providers=("api",), data=tmp_path / "task.csv", **settings)
        with planned(suite, mb.RunOptions(target=server.url, models=(model,))) as (plan, _):
            return {name.removesuffix("_sha256"): v for name, v in plan.settings.items() if name.endswith("_sha256")}

    def changed(**change):
        return {name for name, digest in hashes(**change).items() if digest != before[name]}

    server.offer("m", "n")
    before = hashes()
    assert changed() == set()
    assert changed(rows="one,a\nthree,b\n") == {"texts"}
    assert changed(rows="one,b\ntwo,a\n") == {"labels"}
    assert changed(rows="one,a\ntwo,c\n") == {"labels", "schema", "prompt"}
    assert changed(prompt="Sort it.") == {"prompt"}
    assert changed(runs=2) == {"order"}
    assert changed(model="n") == {"model", "order"}
    assert changed(effort="high") == {"effort"}


@pytest.fixture
def signed_in(tmp_path, monkeypatch):
    home = tmp_path / "codex-home"
    home.mkdir()
    (home / "auth.json").write_text('{"tokens": {"refresh": "codex-MARKER-0123456789"}}')
    (home / "AGENTS.md").write_text("Custom instructions")
    monkeypatch.setenv("CODEX_HOME", str(home))
    monkeypatch.setenv("COPILOT_GITHUB_TOKEN", "github-MARKER-0123456789")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "claude-MARKER-0123456789")
    return home / "auth.json"


def test_a_sign_in_is_passed_alone_and_usage_is_marked_self_reported(race, fakes, signed_in, server):
    fakes.behave(answer=BUG, usage=[1000, 300, 70, 50, 20])
    run = race(model="vendor-model", providers=CLIS, sign_in=True)
    codex, copilot, claude = fakes.seen
    assert set(codex["files"]) == {"auth.json", "config.toml"} and "recorder" not in codex["files"]["config.toml"]
    assert [json.dumps(seen).count("MARKER") for seen in (codex, copilot, claude)] == [1, 1, 1]
    assert "COPILOT_OFFLINE" not in copilot["env"] and "--bare" not in claude["argv"]
    for entry in run.result["providers"]:
        assert entry["usage"] == KNOWN_USAGE | {"source": "self-reported"}
        assert (entry["passed"], entry["requests"]) == (1, None)
    assert "self_reported" in run.flags and "MARKER" not in run.text and not server.requests


def test_self_reported_zeros_are_unreported_and_a_renewed_sign_in_is_kept(race, fakes, signed_in):
    renewed = '{"tokens": {"refresh": "renewed-MARKER-0123456789"}}'
    fakes.behave(answer=renewed, renew=renewed)
    run = race(model="vendor-model", providers=("codex",), sign_in=True)
    assert signed_in.read_text() == renewed and "MARKER" not in run.text
    assert "input_tokens" in run.result["providers"][0]["usage"]["unreported"]


def test_signed_in_clis_can_race_the_vendors_own_api(race, fakes, signed_in, server):
    fakes.behave(answer=BUG, usage=[1000, 300, 70, 50, 20])
    run = race(providers=("api", "copilot"), sign_in=True)
    assert [entry["usage"]["source"] for entry in run.result["providers"]] == ["recorded", "self-reported"]
    assert len(server.calls) == 1 and KEY not in json.dumps(fakes.seen)
    Path("data").mkdir()
    Path("data/prices.yaml").write_text("127.0.0.1: {mock: {currency: XTS, per_call: 1, date: x, source: x}}")
    with pytest.raises(mb.SettingsError, match="budget cannot limit"):
        race(providers=("api", "copilot"), sign_in=True, budget=9)
    assert len(fakes.seen) == 1


def test_a_large_signed_in_race_needs_a_yes(fakes, signed_in, cli):
    done = cli("run", "clis", "--sign-in", "--provider", "copilot", "--model", "m", "--runs", 20)
    assert done.code == 2 and "240 runs on your account" in done.err


def test_a_sign_in_that_cannot_be_used_is_refused(fakes, signed_in, sim, cli):
    mixed = cli("run", "clis", "--sign-in", *providers("api", "codex"), "--target", sim, "--model", "sim-fast")
    assert mixed.code == 2 and "simulated run must not hold" in mixed.err
    signed_in.unlink()
    assert "codex login" in cli("run", "clis", "--sign-in", "--provider", "codex", "--model", "m").err
