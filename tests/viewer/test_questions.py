"""Questions are shown from a file with the run's digest, and published only by choice."""

import json
import shutil
from pathlib import Path

import pytest
from common import ROOT
from viewer_fixtures import HOSTILE, viewing
from viewer_scenes import EXAM, KEPT, SECRET, make_exam, write_rows

from metax_bench.verify import verify

SHARED = ROOT.parent / "shared/data"


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    """Its data lies far from its folder."""
    run = tmp_path_factory.mktemp("exam") / "far/away/exam"
    make_exam(data := tmp_path_factory.mktemp("private"), run)
    return run, data / "exam.jsonl"


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """As on a reader's machine, whose cache knows nothing of the run."""
    monkeypatch.setenv("METAX_DATA_DIR", str(tmp_path / "cache"))


def opened(run, item="days", data=(), **query):
    with viewing(run, data=data) as viewer:
        return viewer.page("items", run=run.name, item=item, **query).aside


def published(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()).decode(errors="replace")


def test_the_place_that_the_run_read_is_known_but_not_published(exam):
    run, data = exam
    assert SECRET in opened(run).select_one(".asked").text
    assert SECRET not in published(run) and str(data.parent) not in published(run)


@pytest.mark.parametrize("name", ["exam.jsonl", "data/renamed.jsonl"])
def test_the_working_folder_is_searched_by_digest(exam, elsewhere, name):
    assert "no file with their digest was found" in opened(exam[0]).select_one(".asked").text
    Path("data").mkdir()
    Path("broken.jsonl").write_text("{")
    shutil.copy(exam[1], name)
    assert SECRET in opened(exam[0]).text


def test_a_file_with_another_digest_is_never_shown(exam, elsewhere, cli):
    write_rows(Path("exam.jsonl"), [{**EXAM[0], "question": "A later question"}, *EXAM[1:]])
    shown = opened(exam[0]).text
    assert "exam.jsonl here is not the one that this run asked" in shown and "A later question" not in shown
    assert SECRET in opened(exam[0], data=[exam[1]]).text
    refused = cli("serve", exam[0], "--data", "exam.jsonl")
    digest = json.loads((exam[0] / "plan.json").read_bytes())["provenance"]["data_sha256"]
    assert refused.code == 2 and "does not hold the questions" in refused.err and digest[:12] in refused.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data", "nothing.jsonl"], "no such file"),
        (["--data", "nothing.jsonl", "--export", "site"], "add --publish-questions"),
        (["--publish-questions"], "is for --export"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(exam, cli, flags, message):
    done = cli("serve", exam[0], *flags)
    assert done.code == 2 and message in done.err


def test_an_export_has_the_questions_only_by_choice(exam, cli):
    assert cli("serve", exam[0], "--export", "closed").code == 0
    assert SECRET not in published("closed") and "has left the questions out" in published("closed")
    assert cli("serve", exam[0], "--export", "open", "--publish-questions").code == 0
    assert SECRET in published("open") and str(exam[1].parent) not in published("open")


def test_a_run_can_carry_its_questions(exam, elsewhere, tmp_path):
    make_exam(tmp_path, run := tmp_path / "open", "--publish-questions")
    shutil.rmtree("cache")
    Path("exam.jsonl").unlink()
    assert SECRET in opened(run).text and verify(run).ok
    prints = (json.loads((each / "summary.json").read_bytes())["fingerprints"] for each in (run, exam[0]))
    assert len({each["benchmark"] for each in prints}) == 1


@pytest.mark.parametrize(
    ("item", "why"),
    [
        ("days", "It answered “12345”, where “31” was expected."),
        ("eggs", "It answered “C”, where “B” was expected."),
        ("essay", "It blames the sea"),
        ("mute", "Not scored, as the judge gave no verdict."),
        ("refused", "That topic is not allowed"),
        ("long", "cut off after 1 tokens"),
        ("vague", "No answer could be read"),
        ("shape", "at $.age: 'old' is not of type 'integer'"),
        ("tool", "do not fit the tool's schema"),
    ],
)
def test_each_kind_of_miss_says_why(exam, item, why):
    assert why in opened(exam[0], item).select_one(".why").text


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the benchmarks' data")
def test_a_published_benchmark_is_found_in_the_cache(elsewhere, cli, server):
    data = SHARED / "gsm8k/test.jsonl"
    Path("cache").mkdir()
    shutil.copy(data, "cache/gsm8k-test.jsonl")
    assert cli("run", "gsm8k", "--target", server.url, "--limit", 1, "--out", "run").code == 0
    item = json.loads(Path("run/items.jsonl").read_bytes())["item"]
    assert json.loads(data.read_bytes().splitlines()[int(item)])["question"] in opened(Path("run"), item).text


@pytest.mark.parametrize("name", ["clis", "cmmlu", "gsm8k", "humaneval", "mmlu", "tpch", "custom"])
def test_the_items_of_kept_runs_are_explained(name):
    with viewing(KEPT / f"{name}-en") as viewer:
        details = viewer.page("items", run=f"{name}-en").select("aside")
    assert details and not any("cannot be read" in each.text for each in details)


def test_a_questions_text_stays_text_and_only_an_embedded_picture_is_loaded(cli, server):
    pixel = "data:image/png;base64,iVBORw0KGgo="
    images = [{"type": "image_url", "image_url": {"url": url}} for url in (pixel, "http://127.0.0.1:9/seen.png")]
    messages = [{"role": "user", "content": [{"type": "text", "text": HOSTILE}, *images]}]
    data = write_rows(Path("q.jsonl"), [{"id": HOSTILE, "messages": messages, "answer": HOSTILE}])
    assert cli("run", "custom", "--target", server.url, "--data", data, "--out", "run").code == 0
    shown = opened(Path("run"), HOSTILE)
    assert shown.select_one(".asked pre").text.strip() == HOSTILE and HOSTILE in shown.select_one(".why").text
    assert [image["src"] for image in shown.select("img")] == [pixel] and not shown.select("script")
