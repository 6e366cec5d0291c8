"""What a notebook publishes is recomputed, or is shown as the author's."""

import shutil
from pathlib import Path

import pytest
from common import ROOT
from forging import edit, edit_json, sign_again

import metax_bench as mb
from metax_bench.notebook.parameters import as_parameters
from metax_bench.suites.latency.report import LatencyLayout

MODEL = "sim-fast"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(LatencyLayout, "draw", lambda *_: None)
    shutil.copytree(ROOT / "data/samples/audit", "sample")
    return mb.hold(mb.Latency(), evidence="sample")


@pytest.fixture
def edition(run):
    times = run.timed.ttft_ms
    measurements = [
        *mb.quantiles("latency.ttft_ms", MODEL, times, [0.5, 0.9, 1 / 3], "ms"),
        mb.mean("latency.ttft_ms.mean", MODEL, times, "ms"),
        mb.proportion("latency.ttft_ms.at_most_45.5", MODEL, times <= 45.5),
        mb.proportion("finish_reason.is_length", MODEL, run.timed.finish_reason == "length"),
        mb.Measurement(name="=jitter", model=MODEL, value=1234.5, unit="ms", n=6),
    ]
    return mb.publish(run, measurements, text="<b>Mine</b>", out="edition").folder


def test_statistics_of_the_log_are_recomputed_and_the_rest_is_the_authors(run, edition):
    found = mb.verify(edition)
    assert found.verdict == "verified" and found.not_recomputed == ["extra/measurements.csv", "extra/notes.txt"]
    assert edition.summary.find("latency.ttft_ms.mean", MODEL).value == pytest.approx(run.timed.ttft_ms.mean())
    ours, _, theirs = edition.markdown_file.read_text("utf-8").partition("## The author's additions")
    assert all(name in ours for name in ("ms.p90", "ms.p33.3", "ms.mean", "at_most_45.5", "is_length"))
    assert "jitter" not in ours and "'=jitter" in theirs and r"\<b\>Mine" in theirs


def test_reporting_again_keeps_the_additions(edition, cli):
    assert cli("report", edition.path, "--out", "again").code == 0
    assert Path("again/report.md").read_bytes() == edition.markdown_file.read_bytes()
    edit(edition.extra_dir / "notes.txt", "Mine", "Yours")
    with pytest.raises(mb.EvidenceError, match="not as it was sealed"):
        mb.reopen(edition.path)


def test_an_edited_chosen_statistic_is_a_fault(edition):
    def halve(summary):
        next(m for m in summary["measurements"] if m["name"].endswith(".p90"))["value"] /= 2

    edit_json(edition.summary_file, halve)
    sign_again(edition)
    assert mb.verify(edition).verdict == "faulty"


def test_an_authors_table_vouches_for_no_other_under_another_release(edition):
    edit_json(edition.summary_file, lambda summary: summary["release"].update(source_sha256="0" * 64))
    sign_again(edition)
    assert mb.verify(edition).verdict == "verified"
    edit(edition.markdown_file, "**extra/measurements.csv: the author's table, unchecked", "**Measured")
    sign_again(edition)
    assert not mb.verify(edition).ok


def test_a_number_under_a_name_that_the_evidence_contradicts_is_refused(run):
    trimmed = mb.quantiles("latency.ttft_ms", MODEL, run.timed.ttft_ms[1:], [0.9], "ms")
    with pytest.raises(mb.SettingsError, match="a name of your own"):
        mb.publish(run, trimmed, out="edition")
    assert not Path("edition").exists()


@pytest.mark.parametrize(
    "given", [{"target": "http://127.0.0.1:9/v1"}, {"models": "other"}, {"temperature": 0}, {"no_stream": True}]
)
def test_a_parameter_that_earlier_evidence_cannot_follow_is_refused(run, given):
    with pytest.raises(mb.SettingsError, match=f"`{next(iter(given))}`"):
        mb.hold(mb.Latency(), mb.RunOptions(**given), "sample")


def test_a_headers_value_is_never_a_parameter():
    with pytest.raises(mb.SettingsError, match="NAME=env:VARIABLE"):
        mb.hold(mb.Latency(), mb.RunOptions(header="X-Key=secret"))


def test_a_run_is_told_from_another_by_its_calls_and_its_files():
    def held(take=1, **options):
        return mb.hold(mb.Custom(data="mine.csv"), mb.RunOptions(target="sim", **options), take=take)

    Path("mine.csv").write_text("question,answer\na,b\n")
    first = held()
    assert first is held(label="new", language="zh", budget=1, yes=True)
    assert first not in (held(take=2), held(system="Be brief."), held(extra_body={"top_p": 0.5}))
    Path("mine.csv").write_text("question,answer\na,c\n")
    assert first is not held()


def test_flags_become_parameters_but_commands_stay():
    mb.Capacity(), mb.RunOptions(), mb.Gsm8k()
    said = "Give --limit or --lang, not --other. Use: metax-bench report DIR --lang zh"
    assert (
        as_parameters(said, {"limits"})
        == "Give `limits` or `language`, not --other. Use: metax-bench report DIR --lang zh"
    )


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/library.md").read_text("utf-8")
    assert [name for name in mb.__all__ if getattr(mb, name) and f"`{name}`" not in page] == []
