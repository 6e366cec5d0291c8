"""Model-written code in a real container."""

import shutil

from containers import podman as podman

from metax_bench.suites.quality import sandbox

LOOKING = """
import glob
seen = b"".join(open(file, "rb").read() for file in glob.glob("/proc/[0-9]*/environ"))
assert b"PATH=" in seen and b"hush" not in seen
"""


def test_the_code_runs_sees_no_proxys_password_and_leaves_no_container(podman, monkeypatch):
    for name, value in {**podman.env, "http_proxy": "http://me:hush@h", "HTTPS_PROXY": "http://me:hush@h"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sandbox, "IMAGE", podman.image)
    container = sandbox.Sandbox(shutil.which("podman"))
    assert (container.run(LOOKING), container.run("1 / 0")) == ("passed", "raised ZeroDivisionError")
    assert not podman.containers()
