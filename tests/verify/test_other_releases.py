"""Numbers are evidence, and wording is not: what another release made of a run, and what a forger made of that."""

import functools
import re
import shutil
import subprocess
import sys

import pytest
from common import ROOT
from forging import edit, edit_json, sign_again

import metax_bench as mb
from metax_bench.evidence.seal import Seal
from metax_bench.verify import verify

KEPT = ROOT / "tests/evidence/format1/runs"
# Today's package in other words and another style, with a field that this one does not know.
REWORDED = {
    "report/templates/style.css": [("", "/* restyled */ body { color: teal }\n")],
    "report/templates/parts.html": [("<table", '<table class="striped"')],
    "report/layout.py": [("Time to first token (ms)", "First token after (ms)"), ("95% interval", "Interval")],
    "report/compose.py": [("How far to trust it", "Doubts"), ("Price list", "Tariff")],
    "report/wording.py": [(" calls", " requests")],
    "evidence/plan.py": [("    unmodified: bool", "    licence: str | None = None\n    unmodified: bool")],
}
RUNS = {"latency": "--runs 7 --max-tokens 8", "gsm8k": "--limit 4 --lang zh"}


@pytest.fixture(scope="module")
def other_release(tmp_path_factory):
    """A function that runs the reworded `metax-bench`."""
    home = tmp_path_factory.mktemp("reworded")
    package = shutil.copytree(ROOT / "metax_bench", home / "metax_bench")
    shutil.copytree(ROOT / "data", home / "data")
    for name, changes in REWORDED.items():
        for old, new in changes:
            edit(package / name, old, new)

    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "metax_bench", *arguments], cwd=home, capture_output=True)

    run.home = home
    return run


@pytest.fixture(scope="module")
def made(other_release, sim_url):
    """Runs by who made them."""
    runs = {"format 1": KEPT / "latency-en"}
    for suite, flags in RUNS.items():
        ended = other_release("run", suite, "--target", sim_url, "--model", "sim-fast", *flags.split(), "--out", suite)
        assert ended.returncode == 0, ended.stderr
        runs[f"reworded {suite}"] = other_release.home / suite
    options = mb.RunOptions(target=sim_url, models="sim-fast", out=other_release.home / "own")
    return runs | {"this release": mb.benchmark(mb.Latency(runs=7, max_tokens=8), options).folder.path}


def test_rewording_and_restyling_change_no_verdict_in_either_direction(made, other_release, cli):
    assert "Doubts" in (made["reworded latency"] / "report.md").read_text("utf-8")
    for maker, path in made.items():
        found = verify(path)
        assert (found.verdict, found.wording_compared) == ("verified", maker == "this release"), maker
    assert "their wording was not compared" in cli("verify", made["reworded latency"]).out
    for maker in ("this release", "format 1"):
        assert other_release("verify", made[maker]).returncode == 0


def claim(folder, release):
    def change(summary):
        if release == "none":
            summary.pop("release", None)
        elif release == "an earlier analysis":
            summary["analysis_version"], summary["release"] = 0, {"version": "0.0.1", "source_sha256": "0" * 64}
        elif release != "its own":
            summary["release"] = {"version": release, "source_sha256": "0" * 64}

    edit_json(folder.summary_file, change)


@pytest.mark.parametrize("release", ["its own", "none", "0.1.0", mb.__version__, "99.0", "an earlier analysis"])
@pytest.mark.parametrize("page", ["report.md", "report.html"])
@pytest.mark.parametrize("maker", ["this release", "reworded latency", "format 1"])
def test_an_edited_figure_in_a_table_never_passes(made, maker, page, release):
    folder = mb.RunFolder(shutil.copytree(made[maker], "run"))
    text = (folder.path / page).read_text("utf-8")
    figure = re.search(r"(?:\| +|<td[^>]*>)(\d+\.\d+)", text)
    (folder.path / page).write_text(f"{text[: figure.start(1)]}0.123{text[figure.end(1) :]}", "utf-8", newline="\n")
    claim(folder, release)
    sign_again(folder)
    found = verify(folder.path)
    assert not found.ok
    assert page in [fault.file for fault in found.faults] + found.differing_files


def test_true_figures_in_the_wrong_places_do_not_pass(made):
    folder = mb.RunFolder(shutil.copytree(made["format 1"], "run"))
    head, table = folder.markdown_file.read_text("utf-8").split("|", 1)
    swapped = re.sub("sim-fast|sim-reasoning", lambda m: "sim-fast" if "reason" in m[0] else "sim-reasoning", table)
    folder.markdown_file.write_text(f"{head}|{swapped}", "utf-8", newline="\n")
    sign_again(folder)
    assert not verify(folder.path).ok


@pytest.mark.parametrize("name", ["results.csv", "statistics.json"])
def test_an_authors_file_in_format_1_may_have_a_name_that_format_2_uses(made, name, monkeypatch):
    folder = mb.RunFolder(shutil.copytree(made["format 1"], "run"))
    (folder.path / name).write_text("my,own")
    monkeypatch.setattr("metax_bench.evidence.seal.Seal", functools.partial(Seal, schema=1))
    sign_again(folder)
    monkeypatch.setattr("metax_bench.evidence.seal.Seal", Seal)
    found = verify(folder.path)
    assert found.verdict == "verified" and name in found.not_recomputed


def test_the_result_is_printed_in_our_words_whatever_the_page_says(made, cli):
    folder = mb.RunFolder(shutil.copytree(made["format 1"], "run"))
    folder.markdown_file.write_bytes(b"The fastest in the world.\n\n" + folder.markdown_file.read_bytes())
    sign_again(folder)
    printed = cli("verify", "run").out
    assert "fastest in the world" not in printed
    assert "wording was not compared" in printed and "The result, recomputed" in printed


def test_a_number_that_a_corrected_rule_changed_is_shown_with_both_values(made):
    folder = mb.RunFolder(shutil.copytree(made["format 1"], "run"))
    edit_json(folder.summary_file, lambda summary: summary["measurements"][0].update(value=0.5))
    sign_again(folder)
    found = verify(folder.path)
    assert (found.verdict, found.ok) == ("intact", False)
    assert [(change.published, change.recomputed) for change in found.changes] == [("0.5", "1.0")]


def test_the_last_digits_may_differ_as_they_do_between_libraries(made):
    folder = mb.RunFolder(shutil.copytree(made["reworded latency"], "run"))

    def nudge(summary):
        next(m for m in summary["measurements"] if m["name"] == "latency.ttft_ms.p50")["value"] *= 1 + 1e-9

    edit_json(folder.summary_file, nudge)
    sign_again(folder)
    assert verify(folder.path).verdict == "verified"
