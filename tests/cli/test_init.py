"""`init` writes a working project, and never costs the user a file."""

import shutil
import subprocess
from pathlib import Path

import pytest
from common import ROOT

import metax_bench as mb


def test_it_writes_a_project(cli, tmp_path, monkeypatch):
    project = tmp_path / "新 项目/one"
    assert cli("init", project).code == 0
    for name in ("notebooks/benchmark.ipynb", "data/samples/benchmark/.gitattributes", ".env.example"):
        assert (project / name).read_bytes() == (ROOT / name).read_bytes()
    assert (project / ".claude/skills/metax-bench/SKILL.md").is_file() and not (project / ".env").exists()
    monkeypatch.chdir(project / "reports")
    assert mb.project_root() == project


def test_it_keeps_the_users_files_and_restores_missing_ones(cli):
    cli("init", ".")
    Path("notebooks/benchmark.ipynb").write_text("mine")
    Path("data/prices.yaml").unlink()
    ignored = Path(".gitignore").read_bytes()
    result = cli("init", ".")
    assert Path("notebooks/benchmark.ipynb").read_text() == "mine" and Path(".gitignore").read_bytes() == ignored
    assert Path("data/prices.yaml").is_file()
    assert ": 1. Already" in result.out and result.out.count("differs") == 1 and "benchmark.ipynb differs" in result.out


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("before", [None, b"", b"*.pyc", b"# .env\r\n.env.local\r\n", "# 密钥\n".encode("gbk")])
def test_git_ignores_the_token(cli, before):
    subprocess.run(["git", "init", "-q"], check=True)
    if before is not None:
        Path(".gitignore").write_bytes(before)
    cli("init", ".")
    assert subprocess.run(["git", "check-ignore", ".env", ".env.example"], capture_output=True).stdout == b".env\n"
    assert Path(".gitignore").read_bytes().startswith(before or b"")


def test_a_file_in_the_way_is_named(cli):
    Path("data").write_text("mine")
    result = cli("init", ".")
    assert result.code == 2 and "Cannot write data" in result.err and Path("data").read_text() == "mine"
