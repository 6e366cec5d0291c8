"""Files that Windows would refuse."""

import threading
from pathlib import Path

import pytest
from hypothesis import given, strategies

from metax_bench.errors import SettingsError
from metax_bench.evidence import paths
from metax_bench.evidence.encoding import write_file


@pytest.mark.parametrize(
    ("name", "fitting"),
    [("aux.csv", "aux_.csv"), ("CON", "CON_"), ("com1 .a", "com1_ .a"), ("qwen:7b?", "qwen_7b_"), ("v1.", "v1_")],
)
def test_a_name_that_windows_cannot_hold_is_refused_with_one_that_it_can(name, fitting):
    with pytest.raises(SettingsError, match=f"'extra/{fitting}'"):
        paths.check_portable([f"extra/{name}"])


def test_ordinary_names_pass_unless_they_differ_only_in_case():
    paths.check_portable(["console.csv", "a/com10", "沐曦 C500.png", ".gitattributes"])
    with pytest.raises(SettingsError, match="for one file"):
        paths.check_portable(["a.csv", "A.csv"])


@given(strategies.lists(strategies.sampled_from(["nul", "COM", "1", ".", " ", ":", "\n", "x"])).map("".join))
def test_a_portable_name_stays_as_it_is(name):
    paths.check_portable([paths.portable_name(name)])


def test_a_folder_too_deep_for_its_report_is_refused_before_any_call(monkeypatch, cli, sim_url):
    monkeypatch.setattr(paths, "_limits_paths", lambda: True)
    out = "x" * (200 - len(str(Path.cwd())))
    ended = cli("--target", sim_url, "--model", "sim-fast", "--runs", 1, "--out", out)
    assert (ended.code, "too long for Windows" in ended.err) == (2, True)
    assert not Path(out).exists()


def test_a_file_is_replaced_although_another_is_reading_it():
    write_file(path := Path("summary.json"), b"old")
    closing = threading.Timer(0.1, path.open("rb").close)
    closing.start()
    write_file(path, b"new")
    closing.join()
    assert path.read_bytes() == b"new"
