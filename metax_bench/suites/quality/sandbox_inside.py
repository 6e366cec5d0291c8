"""What runs inside the sandbox. It is sent there as text, and imports nothing of ours.

It writes "started", and then a word that only it was told, followed by the verdict. A program that leaves early,
with whatever exit code, never gets that word written.
"""

import json
import os
import sys


def main() -> None:
    assert sys.platform != "win32"
    import resource
    import signal

    order = json.load(sys.stdin)
    report, write, leave = os.dup(1), os.write, os._exit
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    os.environ.clear()
    for kind, most in (
        (resource.RLIMIT_AS, order["memory_bytes"]),
        (resource.RLIMIT_CPU, int(order["cpu_s"]) + 2),
        (resource.RLIMIT_NPROC, 0),
        (resource.RLIMIT_FSIZE, 0),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_NOFILE, 64),
    ):
        resource.setrlimit(kind, (most, most))
    write(report, b"started\n")
    signal.setitimer(signal.ITIMER_PROF, order["cpu_s"])
    signal.setitimer(signal.ITIMER_REAL, order["wall_s"])
    try:
        exec(compile(order["program"], "program", "exec", dont_inherit=True), {})
        verdict = "passed"
    except BaseException as error:
        verdict = "exited early" if isinstance(error, SystemExit) else f"raised {type(error).__name__}"
    write(report, f"{order['word']}{verdict}".encode())
    leave(0)


if __name__ == "__main__":
    main()
