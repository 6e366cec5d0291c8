"""Flags and findings are data, so a Chinese reader meets no English sentence."""

import re
import shutil
import string
from pathlib import Path

import pytest
from common import ROOT
from forging import edit, edit_line, rewrite
from mock_server import Response, said

import metax_bench as mb
from metax_bench import plugins
from metax_bench.compare.wording import WORDING as OF_COMPARISONS
from metax_bench.report.sentences import SHARED_WORDINGS, worded

KEPT = ROOT / "tests/evidence/format1/runs"


def english(text):
    """Runs of four English words, outside commands."""
    return re.findall(r"(?<![\w-])(?:[A-Za-z']+,? ){3}[a-z']+", re.sub(r"metax-bench .*|\(?--[\w-]+", "", text))


def test_every_flag_has_both_languages_with_the_same_parameters():
    of_suites = (plugins.load("layouts", name).wording for name in plugins.installed("layouts"))
    for wording in (*SHARED_WORDINGS, OF_COMPARISONS, *of_suites):
        for code, pair in wording.items():
            in_english, in_chinese = ({name for _, name, *_ in string.Formatter().parse(text) if name} for text in pair)
            assert in_chinese - {"zh"} <= in_english, code
            assert not english(re.sub(r"{.*?}", "", pair[1])), code


def test_a_stored_summary_changes_language_without_its_evidence(server, cli):
    server.reply = lambda _: Response(500) if len(server.calls) == 1 else said()
    cli("--target", server.url, "--runs", 3, "--out", "en")
    cli("report", "en", "--lang", "zh", "--out", "zh")
    en, zh = mb.RunFolder("en"), mb.RunFolder("zh")
    assert en.summary.flags and en.summary.flags != zh.summary.flags
    assert worded(en.plan, en.summary, mb.Language.ZH) == zh.summary


@pytest.mark.parametrize("status", [401, 402])
def test_a_stopped_run_speaks_chinese(server, cli, status):
    server.reply = lambda _: Response(status) if len(server.calls) > 1 else said()
    ended = cli("run", "latency", "--target", server.url, "--runs", 3, "--lang", "zh", "--out", "run")
    assert ended.code == 1
    assert english(ended.out + ended.err + Path("run/report.md").read_text("utf-8")) == []
    checked = cli("verify", "run")
    assert english(checked.out + checked.err) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: None,
        lambda folder: folder.calls_file.unlink(),
        lambda folder: folder.plan_file.write_text("{"),
        lambda folder: folder.seal_file.write_text("[]"),
        lambda folder: (folder.path / "added.txt").touch(),
        lambda folder: edit(folder.summary_file, '"n": ', '"n": 1'),
        lambda folder: edit_line(folder.calls_file, 2, ttft_ms=1.0),
        lambda folder: (edit_line(folder.calls_file, 2, http_status=500), rewrite(folder)),
    ],
)
@pytest.mark.parametrize("name", ["latency-en", "partial"])
def test_verify_speaks_chinese(cli, name, damage):
    damage(mb.RunFolder(shutil.copytree(KEPT / name, "run")))
    checked = cli("verify", "run", "--lang", "zh")
    assert "核验" in checked.out
    assert english(checked.out + checked.err) == []
