import subprocess
import sys
import time
from pathlib import Path

from metax_bench.processes.folders import temporary_folder

HOLDER = """
import sys
from metax_bench.processes.folders import temporary_folder
with temporary_folder() as folder:
    (folder / "statement").write_text("private")
    print(folder, flush=True)
    sys.stdin.read()
"""


def test_it_goes_when_the_block_ends():
    with temporary_folder("draft.", Path.cwd()) as folder:
        assert list(Path.cwd().glob("draft.*")) == [folder]
    assert not folder.exists()


def test_it_goes_when_we_are_killed():
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        folder = Path(holder.stdout.readline().decode().strip())
        assert (folder / "statement").exists()
        holder.kill()
        for _ in range(1200):
            if not folder.exists():
                break
            time.sleep(0.05)
        assert not folder.exists()
