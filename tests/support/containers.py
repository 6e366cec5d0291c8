"""A Podman with storage of its own, and the image that `.ci/programs/containers` builds.

Import the fixture into a test file: `from containers import podman`.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

# crun rejects hybrid cgroups, and Podman's own ulimits may exceed the hard ones.
ENGINE = """
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{home}/tmp"
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
"""
STORAGE = """
[storage]
driver = "overlay"
graphroot = "{home}/graph"
runroot = "{home}/run"
"""
NO_REGISTRY = """
unqualified-search-registries = []
[[registry]]
location = "localhost"
blocked = true
"""


class Podman:
    """Call it with podman's arguments. `env` leads any other program's podman to the same storage."""

    image = "localhost/metax-test:1"

    def __init__(self, home, tar):
        self.tar, self.env = tar, {}
        for name, text in (("CONF", ENGINE), ("STORAGE_CONF", STORAGE), ("REGISTRIES_CONF", NO_REGISTRY)):
            (home / name).write_text(text.format(home=home))
            self.env[f"CONTAINERS_{name}"] = str(home / name)

    def __call__(self, *arguments):
        ended = subprocess.run(
            ["podman", *map(str, arguments)], env=os.environ | self.env, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def import_image(self, tar, name):
        self("import", "-c", "STOPSIGNAL SIGKILL", "-c", "ENV PATH=/usr/bin:/bin:/usr/sbin:/sbin", tar, name)

    def containers(self):
        """The names of all, running or not."""
        return self("ps", "-a", "--format", "{{.Names}}").split()


@pytest.fixture(scope="session")
def podman():
    if not ((tar := os.environ.get("METAX_TEST_IMAGE_TAR")) and shutil.which("podman")):
        pytest.skip("no Podman, or no image: METAX_TEST_IMAGE_TAR names the one that .ci/programs/containers builds")
    home = Path(tempfile.mkdtemp(prefix="podman-"))  # Podman refuses a long runroot
    own = Podman(home, Path(tar))
    try:
        own.import_image(tar, own.image)
        yield own
    finally:
        own("rm", "--all", "--force", "--time", "0")
        subprocess.run(["umount", home / "graph/overlay"], capture_output=True)
        shutil.rmtree(home, ignore_errors=True)
