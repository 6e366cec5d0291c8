"""`python -m` this with an engine and a container's name, to remove it. It also runs after we were killed."""

import contextlib
import subprocess
import sys
import time

TRIES = 3  # the engine may still be starting or stopping it


def remove(engine: str, name: str) -> bool:
    at_once = ["--time", "0"] if engine == "podman" else []
    for _ in range(TRIES):
        subprocess.run([engine, "rm", "--force", *at_once, name], capture_output=True)
        if subprocess.run([engine, "container", "inspect", name], capture_output=True).returncode:
            return True
        time.sleep(1)
    return False


def end_monitors(name: str) -> None:
    """For each command that came through its socket, Podman keeps a process for five minutes."""
    import psutil

    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            if process.info["name"] == "conmon" and name in process.cmdline():
                process.kill()


if __name__ == "__main__":
    engine, name = sys.argv[1:]
    removed = remove(engine, name)
    if engine == "podman":
        end_monitors(name)
    sys.exit(0 if removed else 1)
