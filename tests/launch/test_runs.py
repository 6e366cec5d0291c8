"""Launched targets in each interface, with a server on this machine."""

import contextlib
import json
import shutil
import sys
import threading
from pathlib import Path

import httpx2
import pytest
from launches import HELLO, servers, target_file, tiny

import metax_bench as mb
from metax_bench import mcp_server, plugins
from metax_bench.agent.cli import dispatch as copilot
from metax_bench.evidence.launches import read_starts
from metax_bench.launch.way import free_port
from metax_bench.processes import Child
from metax_bench.run.options import RunOptions
from metax_bench.tools import TOOLS


@pytest.fixture(autouse=True)
def nothing_is_left():
    yield
    assert not servers()


def starts():
    return len(list(Path("logs/servers").glob("*.log")))


def run(cli, *flags):
    return cli("run", "latency", "--runs", 3, *flags)


def test_a_run_starts_waits_measures_and_stops(cli):
    assert run(cli, "--target", target_file(command=tiny("loading=0.2 --api-key hush-hush")), "--out", "a").code == 0
    assert run(cli, "--target", "target.yaml", "--out", "b").code == 0
    a, b = mb.RunFolder("a"), mb.RunFolder("b")
    assert a.plan.target.launch.ready_s == read_starts(a)[0].ready_s >= 0.2 and a.plan.models == ["tiny"]
    assert a.plan.fingerprints() == b.plan.fingerprints()
    assert "loading=0.2 --api-key" in a.markdown_file.read_text("utf-8") and mb.verify("a").verdict == "verified"
    kept = [file for folder in ("a", "logs") for file in Path(folder).rglob("*") if file.is_file()]
    assert not [file for file in kept if b"hush-hush" in file.read_bytes()]


def test_a_study_of_the_launched_simulator_says_so_and_takes_any_currency(cli):
    command = f"{Path(sys.executable).as_posix()} -m metax_bench sim --port {{port}} --time-scale {{scale}}"
    file = target_file({"model": "sim-fast"}, command=command, sweep={"scale": [0]}, price_per_hour=1, currency="CNY")
    assert run(cli, "--target", file, "--out", "out").code == 0
    assert "The attribution is “simulated”." in Path("out/report.md").read_text("utf-8")


def test_nothing_starts_for_a_dry_run_a_check_or_a_run_that_would_be_refused(cli, server):
    file = target_file({"endpoint": server.url}, command=tiny())
    Path("taken").mkdir(), Path("taken/file").touch()
    assert "3 calls" in run(cli, "--target", file, "--dry-run").out
    assert cli("run", "capacity", "--target", file, "--input-tokens", 50, "--dry-run").code == 0
    assert "This runs `" in cli("doctor", "--target", file).out
    assert cli("conformance", "latency", "--target", file).code == 2
    for flags in (["--out", "taken"], ["--assert", "missing.yaml"], ["--api-key-env", "UNSET"]):
        assert run(cli, "--target", file, *flags).code == 2
    assert not starts() and not server.requests


def test_a_server_that_dies_stops_the_run_which_resumes_only_from_the_same_file(cli):
    file = target_file(command=tiny("slow dies=3"))
    first = cli("run", "latency", "--target", file, "--runs", 2, "--warmup", 1, "--out", "run")
    assert first.code == 1 and "exit code 3" in first.err and "out of memory" in first.err
    assert "never taken from a run's folder" in cli("run", "latency", "--resume", "run").err
    other = target_file(name="other.yaml", command=tiny("slow dies=4"))
    assert "command has changed" in cli("run", "latency", "--resume", "run", "--target", other).err
    assert starts() == 1
    cli("run", "latency", "--resume", "run", "--target", file)
    assert len(read_starts(mb.RunFolder("run"))) == 2 and mb.verify("run").verdict == "verified"


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        (
            {"command": [sys.executable, "-Sc", "print('no memory', {port}); raise SystemExit(7)"]},
            "(?s)code 7.*no memory",
        ),
        ({"command": "", "ready_timeout_s": 0.3}, "not ready after 0.3 s"),
        ({"command": "", "max_hours": 0.0001}, "within `max_hours`"),
    ],
)
def test_a_server_that_does_not_start_says_why(launch, reason):
    with pytest.raises(mb.LaunchError, match=reason):
        mb.MetaXClient(target_file(**launch | {"command": launch["command"] or tiny("loading=99")}))


def test_a_port_that_is_taken_is_never_measured(server):
    with pytest.raises(mb.LaunchError, match="Another program listens"):
        mb.MetaXClient(target_file({"endpoint": server.url}, command=tiny()))
    assert not server.requests


def test_nor_is_one_that_is_taken_while_the_server_starts(monkeypatch):
    monkeypatch.setattr("metax_bench.launch.way.Way.check_port_free", lambda *_: None)
    port, idle = free_port(), [sys.executable, "-Sc", "import time; time.sleep(60)"]
    file = target_file({"endpoint": f"http://127.0.0.1:{port}/v1"}, command=idle)
    with Child(tiny().format(port=port).split()), pytest.raises(mb.LaunchError, match="Another program listens"):
        mb.MetaXClient(file)


def test_clients_share_a_server_until_the_last_closes():
    file = target_file(command=tiny())
    with mb.MetaXClient(file) as second:
        with mb.MetaXClient(file) as first:
            assert first.target.base_url == second.target.base_url
        assert second.chat(HELLO).content == "Paris" and starts() == 1


def test_a_file_that_only_a_setting_names_needs_a_yes(cli, monkeypatch, capsys):
    monkeypatch.delenv("METAX_TARGET")
    Path(".env").write_text(f"METAX_TARGET={target_file(command=tiny())}")
    for refused in (cli("--runs", 1), cli("record", "--", sys.executable, "-V")):
        assert refused.code == 2 and "METAX_TARGET names a file that starts a server" in refused.err
    assert copilot(["hello"]) == 2
    for opening in (mb.MetaXClient, mb.hold(mb.Latency(runs=1)).measure):
        with pytest.raises(mb.SettingsError, match="To agree"):
            opening()
    assert not starts()
    held = mb.hold(mb.Latency(runs=1), RunOptions(target=("auto",), yes=True))
    assert held.measure().measure().summary.passed and starts() == 1
    assert cli("record", "--yes", "--", sys.executable, "-V").code == 0 and starts() == 2
    copilot(["--yes", "hello"])
    assert "Paris" in capsys.readouterr().out and starts() == 3


def test_a_setting_cannot_pass_for_a_named_target_or_a_sweep(cli, monkeypatch):
    monkeypatch.setenv("METAX_TARGET", f"a={target_file(command=tiny())}")
    with pytest.raises(mb.SettingsError):
        mb.hold(mb.Latency(runs=2)).measure()
    monkeypatch.setenv("METAX_TARGET", target_file(command=tiny("{n}"), sweep={"n": [1, 2]}))
    assert "To agree" in run(cli).err and not starts()


def test_no_mcp_tool_starts_a_server_and_all_share_the_users(monkeypatch):
    def use(runner, name, **arguments):
        return runner.submit(TOOLS[name].given(arguments), lambda *_: None, threading.Event()).result()

    monkeypatch.setenv("METAX_TARGET", target_file(command=tiny()))
    with contextlib.closing(mcp_server.ToolRunner()) as runner, pytest.raises(mb.SettingsError, match="no tool starts"):
        use(runner, "benchmark", runs=1)
    with contextlib.closing(mcp_server.ToolRunner(yes=True)) as runner:
        assert use(runner, "chat_once", prompt="Hi").reply == "Paris"
        assert not use(runner, "run_suite", quote=use(runner, "quote_suite", suite="latency").data.quote).failed
        with pytest.raises(mb.SettingsError, match="cannot set 'target'"):
            use(runner, "quote_suite", suite="latency", settings={"target": "target.yaml"})
        target_file(command=tiny("edited"))
        with pytest.raises(mb.SettingsError, match="no tool starts"):
            use(runner, "list_models")
    target_file(command=tiny("n={n}"), sweep={"n": [1, 2]})
    with contextlib.closing(mcp_server.ToolRunner(yes=True)) as runner, pytest.raises(mb.SettingsError, match="sweep"):
        use(runner, "benchmark", runs=1)
    assert starts() == 1


def test_nothing_that_a_runs_folder_holds_or_names_is_launched(cli, server, monkeypatch):
    monkeypatch.setenv("METAX_TARGET", server.url)
    file = target_file(command=tiny())
    plan = mb.make_plan(mb.Latency(runs=3), mb.MetaXClient(server.url))
    folder = mb.RunFolder.create(plan, "run")
    shutil.copy(file, "run")
    assert "lies in a run's folder" in run(cli, "--target", f"run/{file}").err
    for forged in ({"kind": file}, {"kind": "url", "url": file}):
        folder.plan_file.write_text(json.dumps(plan.stored | {"target": plan.stored["target"] | forged}))
        assert cli("run", "latency", "--resume", "run").code == 2
    assert not starts()


def test_the_pytest_fixture_launches(metax_benchmark):
    assert metax_benchmark(target=target_file(command=tiny()), runs=1).summary.passed


def test_a_plug_in_target_receives_its_settings(monkeypatch):
    @contextlib.contextmanager
    def lab(port, name="a"):
        yield mb.Target(kind="sim", url=httpx2.URL(host="127.0.0.1", scheme="http", port=port), default_model=name)

    monkeypatch.setattr(plugins, "load", lambda *_: lab)
    Path("t.yaml").write_text("target: {endpoint: sim, settings: {port: 81, name: b}}")
    with mb.MetaXClient("t.yaml") as client:
        assert (client.target.url.port, client.target.default_model) == (81, "b")
    for text, cause in (
        ("sim, settings: {prot: 1}", "It takes: port, name"),
        ("'http://a', settings: {b: 1}", "plug-in"),
    ):
        Path("t.yaml").write_text(f"target: {{endpoint: {text}}}")
        with pytest.raises(mb.SettingsError, match=cause):
            mb.MetaXClient("t.yaml")
