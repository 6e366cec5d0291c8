"""What differs on Windows: clocks, sockets' errors, shells, code pages and Ctrl-C."""

import asyncio
import socket
import subprocess
import sys
import time

import pytest

from metax_bench.client.wire.engine import engine
from metax_bench.clocks import wall_time
from metax_bench.text import quoted


def test_the_engine_never_wakes_early():
    async def earliest():
        slept = []
        for _ in range(10):
            began = time.perf_counter()
            asyncio.get_running_loop().call_later(0.001, lambda: None)  # as a busy loop is woken by others
            await asyncio.sleep(0.01)
            slept.append(time.perf_counter() - began)
        return min(slept)

    assert engine().run(earliest()) >= 0.00999


def test_the_fine_wall_clock_tells_the_same_time():
    tick = 0.016
    assert time.time() - tick <= wall_time() <= time.time() + tick


def test_a_refused_connection_and_a_busy_port_are_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert "Address already in use" in cli("sim", "--port", port).err
    ended = cli("--target", f"http://127.0.0.1:{port}/v1", "--model", "m", "--runs", 1)
    assert "Connection refused" in ended.out + ended.err


@pytest.mark.parametrize("word", ["reports/a", "my runs/a & b (1)", "it's"])
def test_a_quoted_argument_passes_through_the_shell(word):
    line = f'{quoted(sys.executable)} -c "import sys; print(sys.argv[1:])" {quoted(word)}'
    assert subprocess.check_output(line, shell=True, text=True).strip() == repr([word])


def test_chinese_reaches_a_pipe_whatever_the_code_page():
    code = "from metax_bench.cli import guarded; guarded(lambda: print('\\u6a21\\u62df'))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() in ("模拟".encode(), "模拟".encode("gbk"))


# As the terminal would, it interrupts all of its console or process group once the run has logged a call.
PRESS_CTRL_C = """
import ctypes, os, pathlib, sys, threading, time
from metax_bench.cli import main

def press():
    while not any(path.stat().st_size for path in pathlib.Path().glob("run/calls.jsonl")):
        time.sleep(0.01)
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
        ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
    else:
        os.killpg(0, 2)

threading.Thread(target=press, daemon=True).start()
main()
"""


def test_ctrl_c_cancels_the_calls_and_spares_the_simulator(logged):
    flags = "--target sim --model sim-fast --runs 500 --concurrency 8 --max-tokens 8 --out run"
    apart = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
    ended = subprocess.run([sys.executable, "-c", PRESS_CTRL_C, *flags.split()], capture_output=True, **apart)
    assert (ended.returncode, b"Traceback" in ended.stderr) == (1, False), ended.stderr
    assert {line["error_kind"] for line in logged()} <= {None, "cancelled"}
    assert 0 < len(logged()) < 500
