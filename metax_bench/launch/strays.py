"""Ends the daemons of a launch, such as Ray's, which have left its session and its family but kept its environment."""

import contextlib
import os
import sys

import psutil

if __name__ == "__main__":
    marker, grace_s = sys.argv[1], float(sys.argv[2])
    strays = [
        process
        for process in psutil.process_iter(["environ"])
        if process.pid != os.getpid() and (process.info["environ"] or {}).get(marker) == os.environ[marker]
    ]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in strays:
            with contextlib.suppress(psutil.Error):
                end(process)
        strays = psutil.wait_procs(strays, grace_s)[1]
