import subprocess
import venv
from pathlib import Path

import pytest

from metax_bench.errors import SettingsError
from metax_bench.harness.python import PythonProgram

pytestmark = pytest.mark.posix


def install(folder, version):
    (record := Path(folder, f"toy-{version}.dist-info")).mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: toy\nVersion: {version}\n")
    Path(folder, "toy.py").write_text(f"print('{version}')")


def test_a_package_of_the_users_is_found_and_a_clone_that_we_are_in_is_not(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("PYTHONUSERBASE", "PYTHONNOUSERSITE"):
        monkeypatch.delenv(name, raising=False)
    venv.create("env", system_site_packages=True, symlinks=True)
    install(".", "5.9")
    with pytest.raises(SettingsError, match="needs version 5 of the package toy, and found none"):
        PythonProgram.find("Toy", Path("~/env"), {"toy": "5"}, "")
    ask = ["env/bin/python", "-m", "site", "--user-site"]
    install(subprocess.check_output(ask, text=True).strip(), "5.1")
    program = PythonProgram.find("Toy", Path("~/env"), {"toy": "5"}, "")
    assert program.versions == {"toy": "5.1"}
    assert subprocess.check_output(program.command("toy", ""), cwd="env", text=True) == "5.1\n"
