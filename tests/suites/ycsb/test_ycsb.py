"""YCSB's suite, on results that YCSB 0.17.0 wrote with two threads against Redis 7.0."""

import json
import re
from pathlib import Path

import pytest
from database_servers import files_that_tell
from hypothesis import given, strategies as st
from replaying import replay, write_workloads

import metax_bench as mb
from metax_bench.harness.errors import AttemptError
from metax_bench.suites.ycsb import output
from metax_bench.suites.ycsb.keys import record_names
from metax_bench.tools import TOOLS
from metax_bench.tools.base import Context

RECORDED = {path.stem: path.read_text() for path in (Path(__file__).parent / "recorded").iterdir()}


def read(results, threads=2, log=""):
    return output.read({"results.txt": results, "run.log": log}.get, {"threads": threads})


def lasting(ms):
    return RECORDED["a"].replace("RunTime(ms), 3014", f"RunTime(ms), {ms}")


@pytest.fixture
def script(monkeypatch):
    """The results of the next repeats. When there are none, each is its workload's recording."""

    class Script(list):
        pass

    results = Script()
    write_workloads("harness")
    results.held = replay(monkeypatch, mb.Ycsb, lambda done: {"results.txt": (results or [RECORDED[done.item]]).pop(0)})
    return results


@pytest.fixture
def ycsb(cli, script):
    return lambda *flags: cli("run", "ycsb", "--threads", 2, *flags)


@pytest.mark.parametrize("workload", "abcdef")
def test_without_failures_throughput_is_ycsbs_own(workload):
    own = float(re.search(r"Throughput\(ops/sec\), (.*)", RECORDED[workload])[1])
    assert read(RECORDED[workload]).figures["ops_per_s"] == pytest.approx(own)


def test_a_read_modify_write_is_one_operation_and_cleaning_up_is_none():
    result = read(RECORDED["f"])
    assert (result.made, result.figures["read_modify_write_ms.p99"]) == (8780, 13.287)
    assert {name.partition("_ms")[0] for name in result.figures} == {"ops_per_s", "read", "update", "read_modify_write"}


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ([RECORDED["no-server"]], "connection"),
        ([RECORDED["a"], 3], "connection"),
        ([RECORDED["a"], 2, "PSQLException: This connection has been closed."], "connection"),
        ([RECORDED["a"] + "[READ], Return=ERROR, 200\n"], "errors"),
        ([None], "harness"),
    ],
)
def test_results_that_cannot_be_believed_give_no_figure(arguments, kind):
    with pytest.raises(AttemptError) as refusal:
        read(*arguments)
    assert refusal.value.kind == kind


@given(st.integers(1, 150), st.randoms(use_true_random=False), st.sampled_from(["\n", "\r\n"]))
def test_failures_never_count_whatever_the_order_and_ends_of_the_lines(failed, random, end):
    lines = [*RECORDED["a"].splitlines(), f"[READ], Return=NOT_FOUND, {failed}", f"[READ-FAILED], Operations, {failed}"]
    random.shuffle(lines)
    result = read("".join(line + end for line in lines))
    assert (result.figures, result.failed) == (read(RECORDED["a"]).figures, failed)


@given(st.integers(0, len(RECORDED["a"])), st.text("[],=0-9 \nE.", max_size=9), st.integers(0, 99))
def test_damaged_results_are_read_or_refused(place, noise, cut):
    try:
        assert read(RECORDED["a"][:place] + noise + RECORDED["a"][place + cut :]).figures["ops_per_s"] > 0
    except AttemptError as error:
        assert error.kind in ("harness", "connection", "idle")


def test_records_are_named_as_ycsb_names_them():
    assert record_names(2) == ["user6284781860667377211", "user8517097267634966620"]


def test_a_run_is_gated_sealed_and_recomputed_from_its_kept_files(ycsb, script, cli):
    Path("limits.yaml").write_text("ycsb.ops_per_s.p50: {min: 3000}\nycsb.read_modify_write_ms.p99: {max: 20}")
    flags = "--workload", "f", "--workload", "a", "--assert", "limits.yaml", "--lang", "zh", "--out", "run", "--json"
    result = ycsb(*flags)
    gates = [(gate["group"], gate["passed"]) for gate in result.json["gates"]]
    assert (result.code, gates, script.held) == (1, [("a", True), ("f", False), ("f", True)], [])
    first = result.json["measurements"][0]
    assert (first["value"], first["n"], first["ci"]) == (5957.53152, 6, [5957.53152] * 2)
    assert "负载 A 为 5,958；负载 F 为 2,870" in Path("run/report.md").read_text("utf-8")
    assert mb.verify("run").verdict == "verified" and files_that_tell("run", "someone") == []
    next(Path("run").rglob("results.txt")).write_text(lasting(1000))
    assert mb.verify("run").verdict == "faulty"


def test_a_failed_repeat_stops_the_run_and_is_made_again_on_resuming(ycsb, script, cli):
    script += [RECORDED["a"], RECORDED["no-server"]]
    stopped = ycsb("--runs", 3, "--replace", "--out", "run", "--json")
    assert (stopped.code, stopped.json["status"], stopped.json["measurements"][0]["n"]) == (1, "partial", 1)
    assert "2 operations" in cli("run", "ycsb", "--resume", "run", "--dry-run").out
    script.held.append("usertable")
    refused = cli("run", "ycsb", "--resume", "run")  # the earlier --replace was for the earlier data
    assert (refused.code, script.held) == (2, ["usertable"]) and "--replace" in refused.err
    script.held[:] = [f"metax-bench run {stopped.json['run_id']}"]
    assert "already holds" in ycsb().err  # only the run that left it may take it over
    resumed = cli("run", "ycsb", "--resume", "run", "--json").json
    assert (resumed["status"], resumed["measurements"][0]["n"]) == ("completed", 3)
    assert "a client had no connection" in resumed["flags"][0]["message"]
    lines = map(json.loads, Path("run/operations.jsonl").read_text().splitlines())
    assert [(line["group"], line["attempt"]) for line in lines] == [("a 1", 1), ("a 2", 1), ("a 2", 2), ("a 3", 1)]


def test_a_study_of_databases_needs_no_target_shows_throughput_and_resumes_over_its_own_data(script, cli):
    Path("study.yaml").write_text("runs: [{suite: ycsb, threads: 2, runs: 2}]")
    script += [RECORDED["a"], RECORDED["no-server"]]
    assert cli("study", "study.yaml", "--out", "out").code == 1
    script.held.append(f"metax-bench run {mb.RunFolder('out/runs/ycsb').plan.run_id}")
    resumed = cli("study", "study.yaml", "--resume", "out")
    assert (resumed.code, mb.verify("out").verdict) == (0, "verified")
    assert re.search(r"ycsb a +Operations a second, median .* 5,958", resumed.out) and "limits" not in resumed.out


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ("targets: {a: sim}\nruns: [{suite: ycsb}]", "line 1: No run measures a"),
        ("runs: [{suite: ycsb, temperature: 0}]", "Leave out `temperature`"),
        ("runs: [{suite: ycsb}, {suite: latency}]", "A study needs targets"),
        ("runs: [{suite: ycsb, database: ['redis://u:hush@h']}]", "--database is of the wrong kind"),
    ],
)
def test_a_study_refuses_what_it_would_not_use(script, cli, study, cause):
    Path("study.yaml").write_text(study)
    refused = cli("study", "study.yaml")
    assert refused.code == 2 and cause in refused.err and "hush" not in refused.err


def test_a_suite_may_be_told_of_several_runs_that_are_resumed_as_in_a_study(script):
    plans, suite = [mb.make_plan(mb.Ycsb(), None) for _ in range(2)], mb.Ycsb()
    script.held.append(f"metax-bench run {plans[0].run_id}")
    suite.resuming(plans[1])
    with pytest.raises(mb.SettingsError, match="already holds"):
        mb.make_plan(suite, None)
    for plan in plans:
        suite.resuming(plan)
    assert mb.make_plan(suite, None).work == plans[0].work


def test_resuming_logs_in_as_the_variable_says(ycsb, script, cli, monkeypatch):
    script.append(RECORDED["no-server"])
    ycsb("--runs", 1, "--out", "run")
    users, open_store = [], mb.Ycsb.open_store
    monkeypatch.setattr(mb.Ycsb, "open_store", lambda suite, at: users.append(at.user) or open_store(suite, at))
    assert (cli("run", "ycsb", "--resume", "run", "--dry-run").code, users) == (0, ["someone"])


def test_a_database_that_another_run_is_using_is_not_even_replaced(ycsb, script):
    script.held.append("in use")
    refused = ycsb("--replace")
    assert (refused.code, script.held) == (2, ["in use"]) and "Another run is using" in refused.err


@pytest.mark.parametrize(("ms", "flagged"), [(3014, True), (30_000, False)])
def test_a_repeat_that_is_much_warming_up_is_flagged(ycsb, script, ms, flagged):
    script.append(lasting(ms))
    assert ("lasted only 3 s" in ycsb("--runs", 1).out) == flagged


def test_compare_tests_throughput_and_not_wall_time(ycsb, script, cli):
    for name, ms in (("fast", 3000), ("slow", 4000)):
        script += [lasting(ms + jitter) for jitter in (0, 40, -30, 10, -50, 20)]
        ycsb("--out", name)
    compared = cli("compare", "fast", "slow", "--json").json
    verdicts = {each["name"]: each["verdict"] for each in compared["differences"]}
    assert compared["comparable"] and verdicts.pop("ycsb.ops_per_s.p50") == "lower"
    assert verdicts == {f"ycsb.{op}_ms.p{p}": "no detectable difference" for op in ("read", "update") for p in (50, 99)}


def test_a_model_can_run_it_but_cannot_replace_data_or_name_a_program_or_database(script):
    context = Context()

    def use(tool, **arguments):
        return TOOLS[tool].given(arguments).run(context).data

    for name in ("replace", "--replace", "harness", "database"):
        with pytest.raises(mb.SettingsError, match="A tool cannot set"):
            use("quote_suite", suite="ycsb", settings={name: "true"})
    quotes = [use("quote_suite", suite="ycsb", settings={"workload": "c", "threads": 2, "runs": 1}) for _ in range(2)]
    assert mb.verify(use("run_suite", quote=quotes[0].quote).folder).verdict == "verified"
    script.held.append("usertable")
    with pytest.raises(mb.SettingsError, match="already holds usertable"):
        use("run_suite", quote=quotes[1].quote)


@pytest.mark.parametrize(("flag", "value"), [("--api-key-env", "KEY"), ("--proxy", "http://h"), ("--budget", 0)])
def test_an_option_of_calls_is_refused(ycsb, flag, value):
    assert f"calls no endpoint. Leave out {flag}." in ycsb(flag, value).err


def test_an_edited_workload_is_refused(ycsb):
    with Path("harness/workloads/workloada").open("a") as file:
        file.write("fieldlength=1\n")
    assert "has been edited" in ycsb().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "No database is named"),
        (["--database", "redis://127.0.0.1:1"], "releases/tag/0.17.0"),
        (["--database", "redis://127.0.0.1:1", "--harness", "."], "has no lib/core-*.jar"),
        (["--records", 2], "from 4 (--threads)"),
    ],
)
def test_what_is_missing_is_named(cli, flags, cause):
    result = cli("run", "ycsb", *flags)
    assert result.code == 2 and cause in result.err
