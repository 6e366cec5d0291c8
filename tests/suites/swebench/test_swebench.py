"""Whole runs, with stand-ins for the two programs and the engine. test_real_swebench.py has the real ones."""

import json
import os
import sys
from pathlib import Path

import pytest
import swe_toy as toy
from common import ROOT
from mock_server import DONE, Response, delta, event, said

from metax_bench.compare import compare
from metax_bench.errors import SettingsError
from metax_bench.evidence.folder import RunFolder
from metax_bench.suites.swebench.suite import SweBench
from metax_bench.tools.settings import checked
from metax_bench.verify import verify

pytestmark = pytest.mark.posix

KEY = "target-key-MARKER-0123456789"
PROXY = "http://me:proxy-MARKER@127.0.0.1:9"
SOLVE = ["ls", f"submit {toy.RIGHT}"]
PYTHON = f"""#!/bin/sh
[ "$1" = -E ] && {{ echo 5.0.2; echo 2.4.6; exit; }}
exec '{sys.executable}' -S '{ROOT}/tests/support/fake_swebench.py' "$@"
"""
DOCKER = """#!/bin/sh
case "$*" in
    *absent*|"container inspect"*) echo "Error: no such thing"; exit 1 ;;
    exec*) [ ! -e "$DOCKER_STATE/container-dies" ] ;;
    context*) ;;
    *) echo 28.0 ;;
esac
"""


@pytest.fixture
def run(cli, server, tmp_path, monkeypatch):
    """`run(scripts, *flags)` asks the scripted model, and `run(None, *flags)` none."""
    for folder in ("bin", "state"):
        Path(folder).mkdir()
    for name, text in (("python", PYTHON), ("docker", DOCKER)):
        Path("bin", name).write_text(text)
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DOCKER_STATE", str(tmp_path / "state"))
    monkeypatch.setenv("KEY", KEY)
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setattr("metax_bench.load.job.FIRST_BACKOFF_S", 0)
    price = {"date": "2026-01-01", "source": "test", "currency": "CNY", "per_call": 1}
    Path("prices.json").write_text(json.dumps({"127.0.0.1": {"mock": price}}))

    def run(scripts, *flags):
        if scripts and not Path("data.jsonl").exists():
            toy.write_lines("data.jsonl", map(toy.instance, scripts))
        server.reply = toy.scripted(scripts)
        target = ["--target", server.url, "--api-key-env", "KEY", "--yes"] if scripts else []
        return cli("run", "swebench", "--data", "data.jsonl", "--harness", ".", "--engine", "docker", *target, *flags)

    return run


def value(name, folder="run"):
    summary = RunFolder(folder).summary
    return next(m.value for m in summary.measurements if m.name == name and not m.group)


def flags(folder="run"):
    return {flag.code: flag for flag in RunFolder(folder).summary.flags}


def refusal(status, message):
    return Response(status, {"error": {"message": message}})


def test_what_the_model_does_decides_its_score_and_each_call_is_its_instances(run, server, logged):
    blip = iter([refusal(503, "busy"), SOLVE[1]])
    scripts = {
        "resolved": ["ls", lambda _: next(blip)],
        "tests_failed": [f"submit {toy.WRONG}"],
        "empty": ["submit \n"],
        "step_limit": ["fail"],
        "context_limit": ["ls", refusal(400, "the request exceeds the available context size")],
        "no_command": [said("I cannot.")],
    }
    Path("limits.yaml").write_text("swebench.resolved: {min: 0.5}\nswebench.calls: {max: 2}")
    ended = run(scripts, "--step-limit", 3, "--prices", "prices.json", "--assert", "limits.yaml", "--out", "run")

    assert toy.statuses("run") == {name: name for name in scripts}
    assert "resolved 1 of 6 instances: 16.7% (95% interval: 0.4% – 64.1%)" in " ".join(ended.out.split())
    assert ended.code == 1 and ended.err.endswith("Thresholds not met: swebench.resolved.\n")
    own = toy.items("run")["resolved"]
    assert (own["calls"], own["input_tokens"], own["output_tokens"], own["cost"]) == (2, 200, 20, 2)
    assert (value("swebench.calls"), value("swebench.cost"), value("swebench.cost_per_resolved")) == (1.5, 1.5, 9)
    assert [(c["turn"], c["ok"]) for c in logged() if c["session"] == own["session"]] == [(0, 1), (1, 0), (1, 1)]
    assert len(logged()) == len(server.calls) == 11 and {call.json["model"] for call in server.calls} == {"mock"}
    assert server.calls[-1].headers["authorization"] == f"Bearer {KEY}"
    assert {"few_steps", "context_limit", "no_command", "own_instances"} <= flags().keys()

    task, environment = json.loads(Path("state/agent-saw").read_text())
    assert "patch" not in task and "MARKER" not in str(environment)
    assert not any(b"MARKER" in path.read_bytes() for path in RunFolder("run").files().values())
    Path("bin/python").unlink()
    assert verify("run").verdict == "verified"


def test_what_is_not_the_models_fault_stays_owed_and_no_patch_is_paid_for_twice(run, server):
    scripts = {
        "harness": SOLVE,
        "endpoint": ["ls", refusal(400, '"auto" tool choice requires --enable-auto-tool-choice')],
        "container": ["fail", SOLVE[1]],
    }
    for fault in ("harness-crashes", "container-dies"):
        Path("state", fault).touch()
    assert run(scripts, "--step-limit", 2, "--out", "run").code == 1
    assert {name: item["error_kind"] for name, item in toy.items("run").items()} == {name: name for name in scripts}
    assert set(toy.statuses("run").values()) == {"unscored"} and value("swebench.resolved") is None
    assert "--no-tools" in toy.items("run")["endpoint"]["error"] and not RunFolder("run").sealed
    assert "DockerException: no answer at <work>/" in toy.items("run")["harness"]["error"]
    assert toy.items("run")["harness"]["error"].endswith("by [redacted]")
    assert RunFolder("run").summary.counts.missing == 5

    for fault in ("harness-crashes", "container-dies"):
        Path("state", fault).unlink()
    scripts["endpoint"], before = SOLVE, len(server.calls)
    assert "What is left is at most 4 calls" in run(scripts, "--resume", "run", "--dry-run").out
    assert run(scripts, "--resume", "run").code == 0
    assert len(server.calls) - before == 4 and (value("swebench.resolved"), value("swebench.calls")) == (1, 2)
    assert flags()["begun_again"].params["calls"] == 2 and verify("run").verdict == "verified"


def test_a_budget_holds_and_costs_no_score(run, server):
    scripts, priced = {"a": SOLVE, "b": SOLVE}, ["--prices", "prices.json", "--concurrency", 1, "--step-limit", 5]
    assert "at most 10 calls to mock" in (quote := run(scripts, *priced, "--dry-run").out) and "10 CNY" in quote
    assert "largest size. --budget stops it at 3 CNY." in run(scripts, *priced, "--budget", 3, "--dry-run").out
    assert run(scripts, *priced, "--budget", 3, "--out", "run").code == 1
    assert len(server.calls) == 3 and sorted(toy.statuses("run").values()) == ["resolved", "unscored"]
    assert value("swebench.resolved") == 1 and "budget of 3" in flags()["partial"].message


def test_a_cap_that_the_context_has_no_room_for_is_lowered(run):
    def tight(seen):
        cap = seen.json["max_tokens"]
        too_much = f"maximum context length is 4096 tokens. You requested {cap + 900} tokens (900 in the messages)"
        return refusal(400, too_much) if cap > 3000 else SOLVE[1]

    assert run({"a": ["ls", tight]}, "--step-limit", 2, "--out", "run").code == 0
    assert toy.statuses("run") == {"a": "resolved"} and flags()["cap_lowered"].params["least"] == 2048


def test_a_context_that_is_full_at_the_first_call_is_the_servers_fault(run):
    full = [event({"error": {"message": "The input is longer than the model's context length."}})]
    assert run({"first": [full], "later": ["ls", full]}, "--retries", 0, "--out", "run").code == 1
    assert toy.statuses("run") == {"first": "unscored", "later": "context_limit"}


def test_an_instance_whose_first_call_is_filtered_does_not_blank_the_means(run):
    scripts = {"resolved": SOLVE, "filtered": [[delta("content_filter"), DONE]]}
    assert run(scripts, "--prices", "prices.json", "--out", "run").code == 0
    assert toy.statuses("run") == {name: name for name in scripts}
    assert [value(f"swebench.{name}") for name in ("calls", "input_tokens", "cost_per_resolved")] == [1, 100, 2]
    run(scripts, "--instance", "filtered", "--out", "unpriced")
    assert toy.items("unpriced")["filtered"]["calls"] == 0 and "cost" not in toy.items("unpriced")["filtered"]


def test_a_dead_endpoint_stops_the_run(run, server):
    scripts = {name: [refusal(503, "down")] for name in "abcde"}
    assert "3 instances in a row failed" in run(scripts, "--concurrency", 1, "--retries", 0).err
    assert len(server.calls) == 3


def test_given_patches_are_graded_without_a_target_and_compared_in_pairs(run):
    patches = {"resolved": toy.RIGHT, "inapplicable": toy.INAPPLICABLE, "tests_timed_out": toy.ENDLESS, "empty": None}
    toy.write_lines("data.jsonl", map(toy.instance, [*patches, "missing"]))
    ended = run(None, "--predictions", toy.write_predictions("p.jsonl", patches), "--out", "run", "--lang", "zh")
    assert ended.code == 0 and "their/agent 解决了 5 个实例中的 1 个" in ended.out
    assert toy.statuses("run") == {name: name for name in [*patches, "missing"]}
    assert flags()["unpredicted"].params["share"] == 0.25 and verify("run").verdict == "verified"
    lines = map(json.loads, Path("run/predictions.jsonl").read_bytes().splitlines())
    again = {line["instance_id"]: line for line in lines}
    assert again.keys() == patches.keys() and again["resolved"]["model_patch"] == toy.RIGHT

    assert run(None, "--predictions", "gold", "--out", "gold").code == 0
    assert run(None, "--predictions", "gold", "--dry-run").code == 0  # a folder of that name is no file of patches
    (difference,) = (comparison := compare(["run", "gold"])).differences
    assert comparison.comparable and (difference.name, difference.change) == ("swebench.resolved", 0.8)
    assert difference.paired


def test_an_instance_that_fails_its_own_patch_is_in_no_score(run, monkeypatch):
    toy.write_lines("data.jsonl", [toy.instance("good"), toy.instance("flawed")])
    given = "--predictions", toy.write_predictions("p.jsonl", {"good": toy.RIGHT, "flawed": toy.RIGHT})
    Path("state/broken-flawed").touch()
    assert run(None, *given, "--out", "run").code == 1  # so large a share points to the machine, and stays owed
    assert value("swebench.resolved") == 1 and "would make the score 50%" in flags()["unscored"].message

    toy.write_predictions("other.jsonl", {"good": toy.RIGHT, "flawed": toy.WRONG})
    assert "has changed" in run(None, "--predictions", "other.jsonl", "--resume", "run").err
    assert "name all its files again" in run(None, "--resume", "run").err
    monkeypatch.setattr("metax_bench.suites.swebench.running.FLAWED_SHARE", 0.5)
    assert run(None, *given, "--resume", "run").code == 0
    assert toy.statuses("run") == {"good": "resolved", "flawed": "unscored"} and verify("run").verdict == "verified"


def test_a_broken_machine_writes_no_instance_off_in_a_run_that_stops_early(run):
    scripts = {f"toy-{n}": [SOLVE[1]] for n in range(10)}
    for name in scripts:
        Path(f"state/broken-{name}").touch()
    run(scripts, "--prices", "prices.json", "--budget", 1, "--concurrency", 1, "--out", "run")
    lines = map(json.loads, Path("run/operations.jsonl").read_text().splitlines())
    assert [line["settled"] for line in lines if line.get("error_kind") == "reference"] == [False]


def test_a_verdict_that_the_harness_did_not_give_cannot_be_sealed(run, monkeypatch):
    from metax_bench.suites.swebench.grading import Graded

    monkeypatch.setattr("metax_bench.suites.swebench.grading.Graded", lambda _, *rest: Graded("resolved", *rest))
    toy.write_lines("data.jsonl", [toy.instance("a")])
    ended = run(None, "--predictions", toy.write_predictions("p.jsonl", {"a": toy.WRONG}), "--out", "run")
    assert "does not follow from" in ended.err and not RunFolder("run").sealed


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["--predictions", "gold", "--target", "http://127.0.0.1:9/v1"], "Leave out --target"),
        (["--predictions", "gold", "--step-limit", "3"], "Leave out --step-limit"),
        (["--predictions", "gold", "--instance", "toy-2"], "lacks: 'toy-2' (the nearest: toy-1)"),
        (["--only-predicted"], "needs --predictions"),
    ],
)
def test_what_cannot_be_used_is_refused(run, given, cause):
    toy.write_lines("data.jsonl", [toy.instance("toy-1")])
    assert (ended := run(None, *given)).code == 2 and cause in ended.err
    assert not Path("reports").exists()


def test_what_is_lacking_is_named_before_anything_starts(run):
    Path("bin/docker").write_text("#!/bin/sh\nexit 1")
    assert "docker does not answer" in run({"a": SOLVE}).err
    Path("bin/python").write_text("#!/bin/sh\necho 4.1.0 none")
    assert "needs version 5 of the package swebench, and found 4.1.0" in run({"a": SOLVE}).err


def test_the_order_of_named_instances_is_no_setting():
    assert SweBench(instances=["b", "a", "b"]).settings() == SweBench(instances=["a", "b"]).settings()


def test_no_tool_may_choose_the_images_and_scripts():
    with pytest.raises(SettingsError, match="cannot set 'data'"):
        checked(SweBench, {"data": toy.write_lines("data.jsonl", [toy.instance("a")])})


def test_a_patch_that_lost_its_last_line_break_is_graded_as_given_and_pointed_out(run):
    toy.write_lines("data.jsonl", map(toy.instance, ["whole", "stripped"]))
    toy.write_predictions("theirs.jsonl", {"whole": toy.INAPPLICABLE, "stripped": toy.INAPPLICABLE.strip()})
    run(None, "--predictions", "theirs.jsonl", "--out", "run")
    assert value("swebench.instances.inapplicable") == 2 and "which git needs: 1." in flags()["stripped"].message
