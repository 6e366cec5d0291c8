"""However a run ends, its finished calls are kept, reported and resumed."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from forging import edit_line, lines_of
from mock_server import Response, said

import metax_bench as mb
from metax_bench.evidence import log
from metax_bench.verify import verify

COMMAND = [sys.executable, "-m", "metax_bench", "run", "latency"]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("metax_bench.suites.latency.report.LatencyLayout.draw", lambda *_: None)


@contextlib.contextmanager
def stuck_on_the_seventh_call(server):
    """A child process that has finished six of ten calls."""
    reached, released = threading.Event(), threading.Event()

    def reply(_):
        if len(server.calls) == 7:
            reached.set()
            released.wait(120)
        return said()

    server.reply = reply
    with subprocess.Popen(
        [*COMMAND, "--target", server.url, "--runs", "10", "--out", "run"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: [signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)],  # noqa: PLW1509 (a background job ignores it)
    ) as child:
        try:
            assert reached.wait(120)
            yield child
        finally:
            child.kill()
            released.set()


def assert_resumes_to_ten(cli, server, still_owed):
    before = len(server.calls)
    summary = cli("run", "latency", "--resume", "run", "--json").json
    assert (summary["status"], len(server.calls) - before) == ("completed", still_owed)
    settled = [line["item"] for line in lines_of(Path("run/calls.jsonl")) if line["settled"]]
    assert sorted(settled) == [str(item) for item in range(10)]
    assert verify("run").ok


def cut_short(cli, server, keep=6):
    """An unfinished run's folder, as a kill after `keep` calls leaves it."""
    server.reply = lambda _: said() if len(server.calls) <= keep else Response(401)
    cli("run", "latency", "--target", server.url, "--out", "run")
    server.reply, folder = said(), mb.RunFolder("run")
    folder.calls_file.write_bytes(b"".join(folder.calls_file.read_bytes().splitlines(keepends=True)[:keep]))
    return folder


@pytest.mark.posix
def test_kill_9_and_a_torn_line(server, cli, logged):
    with stuck_on_the_seventh_call(server) as child:
        for rival in (["run", "latency", "--resume", "run"], ["report", "run", "--seal-partial"]):
            result = cli(*rival)
            assert (result.code, "in use by another run" in result.err) == (2, True)
        child.kill()
        assert child.wait() == -signal.SIGKILL
    assert (len(logged()), len(server.calls)) == (6, 7)
    (daily,), own = Path("logs").glob("*.jsonl"), Path("run/calls.jsonl")
    assert daily.read_bytes() == own.read_bytes()
    for path in (daily, own):
        path.write_bytes(path.read_bytes() + own.read_bytes()[:100])

    result = cli("report", "run", "--json")
    assert (result.code, result.json["status"], result.json["seal_sha256"]) == (1, "partial", None)
    assert result.json["counts"] == {"planned": 10, "made": 7, "failed": 1, "missing": 4, "lost": 1}
    assert "Partial: the run was cut short." in Path("run/report.md").read_text("utf-8")
    assert_resumes_to_ten(cli, server, still_owed=4)
    assert mb.read_log(daily).equals(mb.read_log(own))
    assert verify("run", log="logs").ok
    assert not Path("run/.lock").exists() and not Path("run/in-flight").exists()
    summary = mb.RunFolder("run").summary
    assert (summary.flags[0].code, mb.read_log(daily).num_rows, len(server.calls)) == ("lost", 11, 11)
    assert summary.find("latency.success_rate", "mock").value == pytest.approx(10 / 11)
    with pytest.raises(AssertionError, match="too many failures hide it"):
        mb.assert_thresholds("run", {"latency.ttft_ms.p95": {"max": 1e9}})


@pytest.mark.posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_ctrl_c_or_a_closed_terminal(server, cli, logged, name):
    with stuck_on_the_seventh_call(server) as child:
        child.send_signal(getattr(signal, name))
        out, err = child.communicate(timeout=120)
    assert (child.returncode, "Traceback" in err) == (1, False)
    assert "Partial" in out
    assert [line["error_kind"] for line in logged()] == [None] * 6 + ["cancelled"]
    assert_resumes_to_ten(cli, server, still_owed=4)


def can_mount():
    probe = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "."]
    return shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.parametrize("full", ["run", "logs"])
def test_a_full_disk(server, cli, logged, full):
    if not can_mount():
        pytest.skip("a small disk needs a mount namespace")
    Path("small").mkdir()
    out, logs = ("small/run", "logs") if full == "run" else ("run", "small/logs")
    script = f"""
        mount -t tmpfs -o size=24k none small
        [ {full} = logs ] && head -c 16384 /dev/zero > small/ballast
        METAX_LOG_DIR={logs} "$@"; code=$?
        cp -r small/{full} .; exit $code
    """
    command = [*COMMAND, "--target", server.url, "--out", out]
    child = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command], capture_output=True, text=True
    )
    assert (child.returncode, "Traceback" in child.stderr) == (1, False)
    assert "space" in child.stderr
    in_folder = lines_of(Path("run/calls.jsonl"))
    assert 0 < len(server.calls) < 10
    assert cli("report", "run", "--json").json["status"] == "partial"
    assert len(lines_of(Path("run/calls.jsonl"))) == len(server.calls)
    assert_resumes_to_ten(cli, server, still_owed=10 - sum(line["ok"] for line in in_folder))
    assert verify("run", log="logs").ok


def test_no_call_is_made_without_a_log(server, cli):
    Path("logs").write_text("a file where the folder should be")
    result = cli("--target", server.url)
    assert (result.code, server.calls, "METAX_LOG_DIR" in result.err) == (2, [], True)


def test_a_line_that_lacks_only_its_newline_is_kept(server, cli):
    folder = cut_short(cli, server)
    folder.calls_file.write_bytes(folder.calls_file.read_bytes().rstrip())
    assert cli("report", "run", "--json").json["counts"]["made"] == 6
    assert_resumes_to_ten(cli, server, still_owed=4)


@pytest.mark.parametrize(
    ("flags", "name"),
    [(["--max-tokens", 9], "max_tokens"), (["--runs", 20], "runs"), (["--prompt", "Hi"], "prompt")],
)
def test_resuming_refuses_changed_settings(server, cli, flags, name):
    folder = cut_short(cli, server)
    before = folder.calls_file.read_bytes(), len(server.calls)
    result = cli("run", "latency", "--resume", "run", *flags)
    assert (result.code, f"{name} has changed" in result.err) == (2, True)
    assert (folder.calls_file.read_bytes(), len(server.calls)) == before


def test_no_call_is_paid_for_on_top_of_a_broken_chain(server, cli):
    edit_line(cut_short(cli, server).calls_file, 2, ttft_ms=1.0)
    result = cli("run", "latency", "--resume", "run")
    assert (result.code, "calls.jsonl, line 2" in result.err, len(server.calls)) == (2, True, 7)


def test_a_run_sealed_as_partial_verifies_and_is_closed(server, cli):
    folder = cut_short(cli, server)
    folder.calls_file.write_bytes(folder.calls_file.read_bytes() + b'{"id":"torn')
    cli("report", "run", "--seal-partial")
    found = verify("run")
    assert (found.ok, found.status, len(lines_of(folder.calls_file))) == (True, "partial", 6)
    assert cli("run", "latency", "--resume", "run").code == 2


def test_a_simulated_run_resumes_on_another_port(cli):
    cli("run", "latency", "--target", "sim", "--runs", 2, "--max-tokens", 2, "--out", "run")
    folder = mb.RunFolder("run")
    folder.seal_file.unlink()
    folder.calls_file.write_bytes(folder.calls_file.read_bytes().splitlines(keepends=True)[0])
    assert cli("run", "latency", "--resume", "run").code == 0
    assert verify("run").ok


WRITER = """
import json, sys
from pathlib import Path
from metax_bench.evidence.log import DailyLog
log = DailyLog(Path("logs"))
log.check()
print(flush=True)
sys.stdin.read()
for n in range(200):
    log.append(json.dumps({"writer": sys.argv[1], "n": n, "padding": "x" * 20_000}).encode())
"""


def test_concurrent_writers_lose_and_mix_nothing(logged):
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        writers = [stack.enter_context(subprocess.Popen([sys.executable, "-c", WRITER, w], **pipes)) for w in "abc"]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
    lines = logged()
    for name in "abc":
        assert [line["n"] for line in lines if line["writer"] == name] == list(range(200))


def test_concurrent_runs_share_a_log_and_each_has_its_chain(server):
    def run(out):
        suite = mb.Latency(runs=20, concurrency=4)
        with mb.MetaXClient(server.url) as client:
            mb.measure(mb.start(mb.make_plan(suite, client), out), suite, client, progress=lambda *_: None)

    threads = [threading.Thread(target=run, args=[out]) for out in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    shared = b"".join(path.read_bytes() for path in sorted(Path("logs").glob("*.jsonl"))).splitlines()
    for out in "ab":
        folder = mb.analyse(mb.RunFolder(out)).folder
        own = [line for line in shared if json.loads(line)["run_id"] == folder.plan.run_id]
        assert (len(own), own) == (20, folder.calls_file.read_bytes().splitlines())
        assert verify(folder, log="logs").ok


def test_a_run_across_midnight(server, cli, monkeypatch):
    class Clock:
        @staticmethod
        def now(zone):
            assert zone is UTC
            return (
                datetime(2030, 12, 31, 23, 59, tzinfo=UTC)
                if len(server.calls) <= 3
                else datetime(2031, 1, 1, tzinfo=UTC)
            )

    monkeypatch.setattr(log, "datetime", Clock)
    assert cli("--target", server.url, "--runs", 5, "--out", "run").code == 0
    days = Path("logs/metax-20301231.jsonl"), Path("logs/metax-20310101.jsonl")
    assert [len(lines_of(day)) for day in days] == [3, 2]
    assert b"".join(day.read_bytes() for day in days) == Path("run/calls.jsonl").read_bytes()
    assert [run.calls for run in verify("run", log="logs").logged_runs] == [5]
