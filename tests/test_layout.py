"""The shape of the code: a suite is one folder, which nothing else knows of."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution

from common import ROOT

from metax_bench import plugins

PACKAGE = ROOT / "metax_bench"


def test_nothing_outside_the_suites_names_one():
    names = "|".join(name for name in plugins.installed("suites") if name != "custom")  # also a type of tool in an API
    quoted = re.compile(rf"""["']({names})(\.[\w.]*)?["']|suites\.(?!base)({names}|quality|tpc)\b""")
    shared = (path for path in PACKAGE.rglob("*.py*") if path.suffix != ".pyc" and "suites" not in path.parts)
    assert [(path.name, found[0]) for path in shared if (found := quoted.search(path.read_text("utf-8")))] == []


def test_no_test_imports_a_test():
    tests = (ROOT / "tests").rglob("*.py")
    assert [path for path in tests if re.search(r"^(from|import) test_", path.read_text("utf-8"), re.MULTILINE)] == []


def test_deleting_a_suites_folder_and_entry_points_leaves_a_working_product(tmp_path, sim_url):
    shutil.copytree(PACKAGE, "metax_bench", ignore=shutil.ignore_patterns("tpc"))
    shutil.copytree(ROOT / "data", "data")
    installed, kept = distribution("metax-bench"), tmp_path / "metax_bench-0.dist-info"
    kept.mkdir()
    (kept / "METADATA").write_text(installed.read_text("METADATA"), "utf-8")
    (kept / "entry_points.txt").write_text(re.sub(r".*suites\.tpc.*\n", "", installed.read_text("entry_points.txt")))

    def run(*arguments):
        ended = subprocess.run(
            [sys.executable, "-m", "metax_bench", *arguments], capture_output=True, encoding="utf-8", errors="replace"
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    assert "tpc" not in run("list") + run("--help") + run("doctor", "--target", "sim").replace(str(tmp_path), "")
    run("run", "gsm8k", "--target", sim_url, "--model", "sim-fast", "--limit", "2", "--out", "run")
    assert run("verify", "run").startswith("Verified")
