"""`up` and `down`, against a stand-in for a provider whose machines outlive us unless they are taken down."""

import signal
from pathlib import Path

import psutil
import pytest
from launches import cloud, eventually, holder, servers

import metax_bench as mb
from metax_bench.evidence.launches import read_starts
from metax_bench.launch.ledger import entries

pytestmark = pytest.mark.posix


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, monkeypatch):
    monkeypatch.setenv("METAX_LEDGER_DIR", str(tmp_path / "ledger"))
    yield
    eventually(lambda: not servers() and entries() == ([], []))


def events():
    return [line.rpartition(".")[2] for line in Path("events").read_text().split()]


def test_it_needs_a_yes_is_written_down_first_and_its_time_is_in_the_cost(cli):
    flags = "run", "latency", "--target", cloud(), "--runs", 4, "--out", "run"
    assert "at most 3,600 CNY" in cli(*flags, "--dry-run").out
    for refused in (cli(*flags), cli(*flags, "--budget", 100)):
        assert refused.code == 2 and "3,600 CNY an hour" in refused.err and not Path("events").exists()
    assert cli(*flags, "--yes").code == 0 and events() == ["json", "down"]
    folder = mb.RunFolder("run")
    (start,) = read_starts(folder)
    assert folder.summary.find("cost.total", "tiny").value == pytest.approx(start.seconds) and start.seconds > 0.2
    assert mb.verify("run").verdict == "verified"


@pytest.mark.slow
def test_the_budget_ends_a_run_and_counts_what_earlier_starts_cost(cli):
    flags = "run", "latency", "--target", cloud(), "--yes"
    ended = cli(*flags, "--runs", 5000, "--budget", 6, "--out", "run")
    assert ended.code == 1 and "budget of 6" in ended.err and not mb.RunFolder("run").summary.counts.failed
    assert "Raise --budget" in cli(*flags, "--resume", "run", "--budget", 5).err and events() == ["json", "down"]


@pytest.mark.slow
def test_the_longest_lifetime_holds_even_for_a_frozen_launcher():
    cloud(max_hours=6 / 3600)
    with holder() as launcher:
        launcher.send_signal(signal.SIGSTOP)
        eventually(lambda: events() == ["json", "down"])


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, 9])
def test_down_runs_however_the_launcher_ends(ending, cli):
    cloud()
    with holder() as launcher:
        assert "In use" in cli("down").out and servers()
        launcher.send_signal(ending)
        eventually(lambda: events() == ["json", "down"])


@pytest.mark.parametrize(("up", "cause"), [("echo no quota; exit 4", "(?s)code 4.*no quota"), ("true", "no endpoint")])
def test_down_follows_an_up_that_failed(up, cause):
    with mb.launching(yes=True), pytest.raises(mb.LaunchError, match=cause):
        mb.MetaXClient(cloud(up=up, down="echo down >> events"))
    assert events() == ["down"]


@pytest.mark.slow
def test_what_a_dead_machine_left_is_listed_and_removed_in_the_same_cluster(cli, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "first")
    cloud(down="kill $(cat {id}.pid) && echo $KUBECONFIG >> events")
    with holder() as launcher:
        launcher.send_signal(signal.SIGSTOP)
        (keeper,) = psutil.Process(launcher.pid).children()
        keeper.kill()
    monkeypatch.setenv("KUBECONFIG", "second")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    eventually(lambda: "Left over" in cli("down", "--dry-run").out)
    assert "Remove it with: metax-bench down" in cli("doctor", "--target", "sim").out
    assert cli("down").code == 0 and "Nothing is left over" in cli("down").out
    monkeypatch.chdir("..")
    assert events() == ["json", "first"]


@pytest.mark.slow
def test_a_down_that_fails_is_said_and_stays_in_the_ledger(cli):
    Path("stuck").touch()
    ended = cli("run", "latency", "--target", cloud(), "--runs", 1, "--yes", "--out", "run")
    assert ended.code == 1 and "Still up: metax-bench-" in ended.err
    assert "may still cost money" in ended.err and "left_up" in [f.code for f in mb.RunFolder("run").summary.flags]
    assert cli("down").code == 1 and cli("down", "--forget").code == cli("down", "other").code == 2 and servers()
    Path("stuck").unlink()
    assert cli("down", entries()[0][0].id).code == 0


@pytest.mark.slow
def test_an_up_waits_for_the_down_of_a_run_that_was_killed():
    cloud(down="echo going >> events; sleep 2; kill $(cat {id}.pid); echo down >> events")
    with holder() as launcher:
        launcher.kill()
        eventually(lambda: "going" in events())
    with mb.launching(yes=True), mb.MetaXClient("target.yaml"):
        assert events() == ["json", "going", "down", "json"]
