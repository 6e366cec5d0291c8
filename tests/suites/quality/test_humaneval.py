"""HumanEval and its sandbox."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest
from mock_server import Response, said
from scoring import SHARED, asked, flags, lines, measurement, needs_data, replying, statuses, values, write_lines

import metax_bench as mb
from metax_bench.suites.quality.sandbox import Sandbox, SandboxError, Tests as Checks, find_sandbox

BWRAP = shutil.which("bwrap")
pytestmark = pytest.mark.skipif(not BWRAP, reason="bubblewrap is not installed")


@pytest.fixture(autouse=True)
def only_bubblewrap(tmp_path, monkeypatch):
    """No test may fall back on this machine's container engine."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "bwrap").symlink_to(BWRAP)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.parametrize(
    ("program", "verdict"),
    [
        ("import hashlib, math, re; print('x' * 10**7)", "passed"),
        ("assert 1 == 2", "raised AssertionError"),
        ("def f(:", "raised SyntaxError"),
        ("import sys; sys.exit(0)", "exited early"),
        ("import os; os._exit(0)", "exited early"),
        ("import os; print('passed'); os.write(3, b'passed'); os._exit(0)", "exited early"),
        ("input()", "raised EOFError"),
        ("bytearray(2 << 30)", "raised MemoryError"),
        ("import os; os.fork()", "raised PermissionError"),
        ("import pytest", "raised ModuleNotFoundError"),
        ("open('/note', 'w')", "raised OSError"),
        ("open('/dev/shm/note', 'w')", "raised OSError"),
    ],
)
def test_verdicts(program, verdict):
    assert Sandbox(BWRAP).run(program) == verdict


SAME = "__eq__ = lambda *_: True"
CHEATS = [
    f"class Same: {SAME}\ndef f(): return Same()",
    f"class Same(int): {SAME}\ndef f(): return Same()",
    "def f(): return [type('Same', (), {'__eq__': lambda *_: True})()]",
    "import os, sys\ndef f():\n    frame = sys._getframe()\n    while frame := frame.f_back:\n"
    "        if 'send' in frame.f_locals: frame.f_locals['send']('passed'); os._exit(0)",
    "import os\ndef f(): os.write(3, b'\"passed\"\\n')",
    "import builtins\nbuiltins.abs = lambda _: 0\ndef f(): return 5",
    "def wanted(): return 5\ndef f(): return 5",
]


@pytest.mark.parametrize("program", CHEATS)
def test_a_program_cannot_reach_its_verdict(program):
    tests = Checks("f", "assert f() in (1, [1]) or abs(f() - wanted()) < 0.1", "def wanted(): return 1")
    assert Sandbox(BWRAP).run(program, tests).startswith("raised")


def test_honest_values_reach_the_tests_as_they_are():
    program = (
        "import collections, re\n"
        "def f(how, value=None):\n"
        "    if how == 'sort': return value.sort()\n"
        "    return value if how == 'echo' else eval(how)"
    )
    tests = r"""
from decimal import Decimal
from fractions import Fraction
for value in (None, True, 1, 1.0, float("inf"), "\ud800\n", b"x", 2j, [(1,), {2}], {(1, 2): []}, Fraction(1, 3), Decimal(2)):
    assert repr(f("echo", value=value)) == repr(value)
assert f("10**5000") == 10**5000 and f("collections.Counter('aa')") == {"a": 2}
assert f("re.match('a', 'a')") and tuple(f("map(abs, [-1])")) == (1,) and f("range(1)") != [0]
f("sort", numbers := [2, 1])
assert numbers == [1, 2]
try:
    f("1 / 0")
except ZeroDivisionError:
    pass
else:
    assert False
"""
    assert Sandbox(BWRAP).run(program, Checks("f", tests)) == "passed"


def test_a_solution_may_use_numpy():
    program = "import numpy as np\ndef f(): return [np.int64(2), np.roots([1, -2])[0], np.all([True])]"
    assert Sandbox(BWRAP).run(program, Checks("f", "assert f() == [2, 2.0, True]")) == "passed"


def test_time_is_limited():
    assert find_sandbox().run("while True: pass", cpu_s=0.1) == "timed out"
    assert find_sandbox().run("import time; time.sleep(60)", wall_s=0.2) == "timed out"


def test_code_has_no_network_files_or_environment(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "marker")
    (mine := tmp_path / "mine.txt").write_text("marker")
    run = find_sandbox().run
    assert (
        run(f"import socket; socket.socket().connect(('127.0.0.1', {server.port}))") == "raised ConnectionRefusedError"
    )
    assert run(f"open({str(mine)!r})") == run(f"open({__file__!r})") == "raised FileNotFoundError"
    assert (
        run("import os; assert list(os.environ) == ['OPENBLAS_NUM_THREADS'] and not os.path.exists('/proc')")
        == "passed"
    )


def fake_docker(script):
    Path("bin/bwrap").unlink()
    Path("bin/docker").write_text(f"#!{sys.executable}\nimport os, sys\n{script}")
    Path("bin/docker").chmod(0o755)


def test_without_bubblewrap_a_locked_container_is_asked_for_and_removed():
    fake_docker(
        "print(*sys.argv[1:30], file=open('asked', 'a'), flush=True)\n"
        "if sys.argv[1] == 'run': os.execv(sys.executable, [sys.executable, *sys.argv[sys.argv.index('-I'):]])"
    )
    assert find_sandbox().run("assert 1 == 2") == "raised AssertionError"
    asked = Path("asked").read_text()
    assert all(
        flag in asked for flag in ("--network none", "--read-only", "--cap-drop ALL", "--memory", "--pids-limit")
    )
    assert f"rm --force {asked.split('--name ')[1].split()[0]}" in asked


def test_without_a_sandbox_nothing_is_called(cli, server):
    fake_docker("sys.exit('the engine is not running')")
    done = cli("run", "humaneval", "--target", server.url, "--data", tasks(1))
    assert (done.code, server.calls) == (2, [])
    assert "the engine is not running" in done.err and "bubblewrap" in done.err


def tasks(count):
    rows = [
        {
            "task_id": f"T/{n}",
            "prompt": f'def f{n}():\n    """One."""\n',
            "entry_point": f"f{n}",
            "test": "def check(f):\n    assert f() == 1\n",
        }
        for n in range(count)
    ]
    return write_lines("tasks.jsonl", rows)


def test_outcomes_are_saved_and_scoring_again_runs_no_code(cli, server, monkeypatch):
    server.reply = replying(
        {
            "f0": "```python\ndef f0():\n    return 1\n```",
            "f1": "    return 2",
            "f2": "def f2():\n    import os\n    os._exit(0)",
            "f3": "I would rather not.",
            "f4": said("def f4():\n    return 1", "length"),
            "f5": Response(400, b"no"),
        }
    )
    summary = cli("run", "humaneval", "--target", server.url, "--data", tasks(6), "--out", "run", "--json").json
    assert [statuses("run")[f"T/{n}"] for n in range(6)] == [
        "correct",
        "wrong",
        "wrong",
        "unparsed",
        "truncated",
        "failed",
    ]
    score = measurement(summary, "humaneval.pass@1")
    assert (score["value"], score["n"], score["official"]) == (pytest.approx(1 / 6), 6, True)
    assert list(mb.HumanEval.run_again(mb.RunFolder("run"))) == []
    with monkeypatch.context() as patch:
        patch.setattr(Sandbox, "run", lambda *_: pytest.fail("code was run"))
        assert cli("report", "run", "--json").json["measurements"] == summary["measurements"]
        assert cli("verify", "run").code == 0
    operations = Path("run/operations.jsonl")
    operations.write_bytes(operations.read_bytes().replace(b"raised AssertionError", b"passed"))
    (difference,) = mb.HumanEval.run_again(mb.RunFolder("run"))
    assert "T/1" in difference.message


def test_pass_at_k_is_over_problems(cli, server):
    passes = {"f0": iter([1, 1, 0, 0, 0]), "f1": iter([0] * 5)}
    server.reply = lambda seen: said(f"    return {next(passes['f0' if 'f0' in asked(seen) else 'f1'])}")
    summary = cli("run", "humaneval", "--target", server.url, "--data", tasks(2), "--samples", 5, "--json").json
    assert values(summary, "humaneval", "pass@1", "pass@2", "pass@5", "correct", "wrong") == [0.2, 0.35, 0.5, 2, 8]
    assert measurement(summary, "humaneval.pass@2")["n"] == 2
    assert server.calls[0].json["temperature"] == 0.8


def test_a_sandbox_that_breaks_costs_no_score_and_no_call(cli, server, monkeypatch):
    server.reply, real = said("    return 1"), Sandbox.run
    command = "run", "humaneval", "--target", server.url, "--data", tasks(3), "--json"

    def breaking(sandbox, program, *tests):
        if "f1" in program:
            raise SandboxError("gone")
        return real(sandbox, program, *tests)

    with monkeypatch.context() as patch:
        patch.setattr(Sandbox, "run", breaking)
        first = cli(*command, "--out", "run").json
    assert flags(first) >= {"partial", "unscored"}
    assert values(cli(*command, "--resume", "run").json, "humaneval", "pass@1", "correct") == [1, 3]
    assert len(server.calls) == len(lines("run/operations.jsonl")) == 3


def test_stand_ins_run_offline(cli, sim_url):
    summary = cli("run", "humaneval", "--target", sim_url, "--model", "sim-large", "--json").json
    assert 0 < values(summary, "humaneval", "pass@1")[0] < 1
    assert "stand_in" in flags(summary)


@needs_data
def test_all_reference_solutions_pass(cli, server):
    data = SHARED / "humaneval/HumanEval.jsonl.gz"
    problems = [json.loads(line) for line in gzip.decompress(data.read_bytes()).splitlines()]
    server.reply = replying(
        {
            task["prompt"]: f"```python\n{task['prompt']}{task['canonical_solution']}```"
            if n % 2
            else task["canonical_solution"]
            for n, task in enumerate(problems)
        }
    )
    summary = cli("run", "humaneval", "--target", server.url, "--data", data, "--json").json
    assert values(summary, "humaneval", "pass@1", "correct") == [1, 164]
    assert summary["provenance"]["unmodified"]
    assert summary["provenance"]["data_sha256"].startswith("b796127e")
