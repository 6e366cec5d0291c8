# ruff: noqa: F811
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import httpx2
import pytest
from bs4 import BeautifulSoup
from common import ROOT
from viewer_fixtures import HOSTILE, MODEL, made_runs, runs, viewer, viewing  # noqa: F401

from metax_bench.load.process import listen
from metax_bench.verify import verify
from metax_bench.viewer import pages, runs as runs_module

RUN_PAGES = ("report", "items", "calls", "operations", "verification", "state")


def edit(path, change):
    data = json.loads(path.read_bytes())
    change(data)
    path.write_text(json.dumps(data))


def variant(runs, name, plan=lambda _: None, summary=lambda _: None):
    """Another run, like the first but for these changes."""
    folder = shutil.copytree(runs / "first", runs / name)
    edit(folder / "plan.json", lambda data: (data.update(run_id=name), plan(data)))
    edit(folder / "summary.json", summary)
    return folder


def column(page, name):
    place = [cell.text for cell in page.select(".lines th")].index(name)
    return [row.select("td")[place].text.strip() for row in page.select(".lines > tr")]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_runs_are_listed_newest_first_and_verified_on_request(viewer):
    assert list(viewer.listed().items()) == [("quiz", "unchecked"), ("second", "unchecked"), ("first", "unchecked")]
    assert viewer.state("quiz") == "verified"
    assert viewer.listed()["quiz"] == "verified"
    assert list(viewer.listed(suite="latency")) == list(viewer.listed(model="sim-fast")) == ["second", "first"]
    assert list(viewer.listed(q="LATENCY fir")) == ["first"]
    marked = {row.code.text: "Simulated" in row.text for row in viewer.page().select(".runs li")}
    assert marked == {"quiz": False, "second": True, "first": True}


def flip_a_byte_and_restore_the_date(folder):
    path = folder / "calls.jsonl"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b'"http_status":200', b'"http_status":201', 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        flip_a_byte_and_restore_the_date,
        lambda folder: (folder / "figures/extra.png").write_bytes(b""),
        lambda folder: (folder / "report.md").unlink(),
    ],
)
def test_a_folder_that_has_changed_is_no_longer_verified(viewer, runs, change):
    assert viewer.state("first") == "verified"
    change(runs / "first")
    assert viewer.listed()["first"] == "unchecked"
    assert viewer.state("first") == "faulty"
    assert "Faulty" in viewer.page("verification", run="first").select_one(".notice").text


def test_a_change_during_the_check_is_not_missed(viewer, runs, monkeypatch):
    def verify_then_change(folder):
        found = verify(folder)
        flip_a_byte_and_restore_the_date(folder)
        return found

    monkeypatch.setattr(runs_module, "verify", verify_then_change)
    assert viewer.state("first") == viewer.listed()["first"] == "unchecked"


def test_hundreds_of_runs_are_paged_and_none_is_verified_for_the_list(viewer, runs, monkeypatch):
    for number in range(200):
        (runs / f"old/{number}").mkdir(parents=True)
        for name in ("plan.json", "summary.json", "seal.json"):
            shutil.copy(runs / "first" / name, runs / f"old/{number}")
    monkeypatch.delattr(runs_module, "verify")
    listed = [viewer.listed(at=at) for at in (1, 2, 3, 4, 5)]
    assert [len(page) for page in listed] == [50, 50, 50, 50, 3]
    assert len({name for page in listed for name in page}) == 203


def test_the_report_is_that_of_report_html(viewer, runs):
    saved = BeautifulSoup((runs / "quiz/report.html").read_text("utf-8"), "html.parser")
    shown = viewer.page("report", run="quiz")
    for parts in ("article p", "article li", "td.figure"):
        assert [tag.text for tag in shown.select(parts)] == [tag.text for tag in saved.select(parts)]
    assert "custom.ttft_ms.p50" in saved.article.text and "custom.ttft_ms.p50" not in shown.article.text
    assert shown.h1.text == saved.h1.text
    assert not saved.select("script, link") and all(img["src"].startswith("data:") for img in saved.select("img"))
    for image in shown.select("img"):
        assert viewer.get(image["src"]).content == (runs / f"quiz/figures/{image['alt']}.png").read_bytes()


def test_a_report_in_chinese_has_the_same_numbers_and_translated_doubts(viewer):
    english, chinese = (viewer.page("report", run="first", lang=lang) for lang in ("en", "zh"))
    assert [td.text for td in chinese.table.select("td")] == [td.text for td in english.table.select("td")]
    assert "这些数字来自模拟器" in chinese.article.text
    assert viewer.get(chinese.img["src"]).content.startswith(b"\x89PNG")
    assert 'lang="zh-Hans"' in viewer.get("", headers={"Accept-Language": "zh-CN,zh;q=0.9"}).text


def test_items_are_filtered_searched_and_paged(viewer):
    def items(**query):
        return set(column(viewer.page("items", run="quiz", **query), "Item"))

    assert len(items()) == 50
    assert items() | items(at=2) == {f"q{n}" for n in range(60)}
    assert items(at=99) == items(at=2) and items(at="x") == items()
    assert items(status="wrong") == {f"q{n}" for n in range(0, 60, 5)}
    assert items(status="wrong", group="g0") == {"q0", "q15", "q30", "q45"}
    assert items(q="PONDERING 25.") == {"q25"}
    counts = [link.text for link in viewer.page("items", run="quiz", group="g0").select(".segments a")]
    assert counts == ["All20", "correct16", "wrong4"]
    assert "Nothing matches" in viewer.page("items", run="quiz", q="no such words").text


def test_calls_are_sorted_by_their_figures_with_the_unobserved_last(viewer, runs):
    calls = [json.loads(line) for line in (runs / "quiz/calls.jsonl").read_bytes().splitlines()]
    slowest = [call["item"] for call in sorted(filter(lambda c: c["ok"], calls), key=lambda c: -c["ttft_ms"])]
    shown = [column(viewer.page("calls", run="quiz", sort="-ttft_ms", at=at), "Item") for at in (1, 2)]
    assert shown[0] + shown[1] == [*slowest, "q7"]


def test_an_item_shows_its_reply_and_its_call_as_text(viewer):
    (details,) = viewer.page("items", run="quiz", item="q5").select("aside")
    assert HOSTILE + r"\x1b[2J" in details.select_one(".evidence > pre").text
    assert "HTTP status" in details.text
    assert column(viewer.page(details.select_one("a.button")["href"]), "Item") == ["q5"]
    assert HOSTILE in viewer.page("calls", run="quiz", q="refused").select_one("aside .notice").text


def test_a_running_folder_shows_its_calls_as_they_come(viewer, runs):
    (runs / "going").mkdir()
    shutil.copy(runs / "first/plan.json", runs / "going")
    lines = (runs / "first/calls.jsonl").read_bytes().splitlines(keepends=True)
    for count in (2, 5):
        (runs / "going/calls.jsonl").write_bytes(b"".join(lines[:count]) + lines[count][:40])
        assert len(column(viewer.page("calls", run="going"), "Item")) == count
    assert viewer.listed()["going"] == "unsealed"
    assert "Stopped at 5 of 8" in viewer.page("report", run="going").text


def test_history_joins_only_runs_of_the_same_thing(viewer, runs):
    def real(at):
        return {
            "plan": lambda plan: plan["target"].update(attribution="declared", kind="url", url=at),
            "summary": lambda summary: summary.update(attribution="declared", attributions={}),
        }

    variant(runs, "longer", plan=lambda plan: plan["settings"].update(max_tokens=99))
    variant(runs, "cut", summary=lambda summary: summary.update(status="partial"))
    variant(runs, "real-1", **real("http://a.test/v1"))
    variant(runs, "real-2", **real("http://b.test/v1"))
    shutil.copytree(runs / "second", runs / "second-copy")
    drawn = {
        frozenset(dot.title.text.rpartition(" ")[2] for dot in chart.select("circle")): (
            len(chart.select(".join")),
            "Simulated" in chart.figcaption.text,
        )
        for chart in viewer.page("history", name="latency.ttft_ms.p50").select(".chart")
    }
    assert drawn == {
        frozenset({"first", "second", "cut"}): (1, True),
        frozenset({"real-1", "real-2"}): (0, False),
        frozenset({"longer"}): (0, True),
    }


def test_history_tells_runs_apart_by_their_targets_names_and_their_settings(viewer, runs):
    for name in ("tp2", "tp4"):
        variant(runs, name, plan=lambda plan, name=name: plan["target"].update(name=name))
    variant(runs, "listed", plan=lambda plan: plan["settings"].update(prompt=["one", 2]))
    shared, apart = viewer.page("history", name="latency.ttft_ms.p50").select(".chart")
    for shown in (shared.select(".legend li"), shared.select("td.lead + .lead")):
        assert {each.contents[0].strip() for each in shown} == {"sim-fast", "sim-fast @ tp2", "sim-fast @ tp4"}
    assert "Prompt one, 2" in apart.figcaption.text


def test_history_draws_values_to_scale(viewer, runs):
    summary = json.loads((runs / "quiz/summary.json").read_bytes())
    (value,) = (m["value"] for m in summary["measurements"] if (m["name"], m["group"]) == ("custom.accuracy", "g0"))
    page = viewer.page("history", name="custom.accuracy", group="g0")
    ticks = {text.text: text["y"] for text in page.select(".plot text[text-anchor=end]")}
    assert (value, ticks["0%"], ticks["100%"], page.select_one(".plot circle")["cy"]) == (
        0.8,
        "100.00%",
        "0.00%",
        "20.00%",
    )


def test_comparison_takes_the_oldest_run_as_its_baseline(viewer):
    page = viewer.page("compare", runs=["second", "first"])
    assert [code.text for code in page.select(".runs code")] == ["first", "second"]
    assert "Comparable" in page.article.p.text
    assert "Not comparable" in viewer.page("compare", runs=["quiz", "first"]).article.text
    assert "two runs" in viewer.page("compare", runs=["first"], expect=404).text


def absurd(summary):
    for measurement, value in zip(summary["measurements"], (1e308, -1e308, 5e-324, -3.0, 0.0), strict=False):
        measurement.update(name="latency.ttft_ms.p50", value=value, ci=[-1e308, 1e308], unit="ms")
    summary["measurements"][-1].update(name="")


DAMAGE = {
    "plan": (lambda folder: (folder / "plan.json").write_text("{"), "damaged"),
    "no plan": (lambda folder: (folder / "plan.json").unlink(), "damaged"),
    "nested": (lambda folder: (folder / "summary.json").write_text("[" * 100_000), "damaged"),
    "no summary": (lambda folder: (folder / "summary.json").unlink(), "damaged"),
    "future": (lambda folder: edit(folder / "plan.json", lambda plan: plan.update(schema=99)), "damaged"),
    "seal": (lambda folder: (folder / "seal.json").write_bytes(b"\xff"), "faulty"),
    "numbers": (lambda folder: edit(folder / "summary.json", absurd), "faulty"),
    "settings": (lambda folder: edit(folder / "plan.json", lambda p: p.update(created="", settings={})), "faulty"),
    "target": (lambda folder: edit(folder / "plan.json", lambda p: p.update(machine={"url": [1]})), "faulty"),
    "lines": (lambda folder: (folder / "items.jsonl").write_bytes(b'[]\n\xff\n{"scores":3}\n{}\n'), "faulty"),
}


def test_damaged_folders_are_listed_as_such_and_break_no_page(viewer, runs):
    for name, (damage, _) in DAMAGE.items():
        damage(shutil.copytree(runs / "first", runs / name))
    assert {name: viewer.state(name) for name in DAMAGE} == {name: state for name, (_, state) in DAMAGE.items()}
    assert viewer.listed().keys() >= DAMAGE.keys()
    for name, (_, state) in DAMAGE.items():
        for page in ("report", "items", "calls"):
            shown = viewer.page(page, run=name, expect=422 if state == "damaged" else 200)
            assert str(runs) not in shown.text
    assert column(viewer.page("items", run="lines"), "Status") == ["damaged"] * 3 + [""]
    assert viewer.page("history", name="latency.ttft_ms.p50").select("circle")
    assert "damaged" in viewer.page("compare", runs=["first", "plan"], expect=404).text


@pytest.mark.posix
def test_nothing_outside_the_folder_is_served(viewer, runs, tmp_path):
    assert viewer.state("second") == "verified"
    outside = shutil.move(runs / "second", tmp_path / "outside")
    (runs / "second").symlink_to(outside)
    (outside / "secret").write_text('{"item": "SECRET"}\n')
    viewer.page("report", run="second", expect=404)
    (runs / "loop").symlink_to(runs)
    assert viewer.state("first") == "verified"
    for name in ("calls.jsonl", "figures/latency.png"):
        (runs / "first" / name).unlink()
        (runs / "first" / name).symlink_to(outside / "secret")
    (runs / "piped").mkdir()
    os.mkfifo(runs / "piped/plan.json")
    assert viewer.listed() == {"quiz": "unchecked", "first": "damaged", "piped": "damaged"}
    for run in ("first", "piped", "second", "../outside", str(outside), "loop/quiz"):
        for page in (*RUN_PAGES, "figure", "evidence"):
            reply = viewer.get(page, params={"run": run, "name": "latency"})
            assert b"SECRET" not in reply.content
            assert reply.is_error or (run in ("first", "piped") and page in ("state", "verification"))
    viewer.page("figure", run="quiz", name="../../../outside/figures/latency", expect=404)


def test_a_folders_own_html_is_never_a_page(viewer, runs):
    for name in ("report.html", "figures/latency.png"):
        (runs / "first" / name).write_text("<script>planted()</script>")
    assert "planted" not in viewer.get("report", params={"run": "first"}).text
    assert {viewer.get(path).status_code for path in ("first/report.html", "report.html")} == {404}
    figure = viewer.get("figure", params={"run": "first", "name": "latency"})
    assert (figure.headers["Content-Type"], figure.headers["X-Content-Type-Options"]) == ("image/png", "nosniff")


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("other.test", 403), ("127.0.0.1.other.test:8787", 403), ("localhost.test", 403)],
)
def test_only_its_own_host_is_answered(viewer, host, status):
    assert viewer.get("", headers={"Host": host}).status_code == status


def test_it_only_reads(viewer, runs):
    before = contents(runs)
    for page in RUN_PAGES:
        assert not viewer.page(page, run="quiz", lang="zh").select("#harm, body script, img[onerror]")
    assert MODEL in viewer.page().text
    assert viewer.post("").status_code == viewer.delete("report?run=quiz").status_code == 405
    assert contents(runs) == before


def test_an_export_is_a_whole_site_of_the_chosen_runs(cli, runs, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "EXPORTED_PAGES", 1)
    (runs / "first/.env").write_text("SECRET")
    done = cli("serve", runs / "quiz", runs / "first", "--export", "site", "--lang", "zh")
    assert (done.code, done.out, done.err) == (0, "site/index.html\n", "verified  quiz\nfaulty    first\n")
    site = {path.name: path.read_bytes() for path in (tmp_path / "site").iterdir()}
    parsed = {name: BeautifulSoup(data, "html.parser") for name, data in site.items() if name.endswith(".html")}
    links = {tag.get("href") or tag["src"] for page in parsed.values() for tag in page.select("[href], [src]")}
    assert {link for link in links if not link.startswith("#")} == site.keys()
    assert [code.text for code in parsed["index.html"].select(".runs code")] == ["quiz", "first"]
    assert "导出时核验通过" in parsed["index.html"].text
    assert not any(word in data for data in site.values() for word in (b"SECRET", str(tmp_path).encode()))
    assert any("The other lines are in the run's evidence" in page.text for page in parsed.values())
    (archive,) = (tmp_path / "site").glob("*.zip")
    with zipfile.ZipFile(archive) as zipped:
        zipped.extractall("unpacked")
    assert verify("unpacked/quiz").ok


def test_a_studys_runs_are_listed_under_it_once():
    study = ROOT / "reports/example"
    inside = sorted(f"example/runs/{path.name}" for path in (study / "runs").iterdir())
    with viewing(study / "runs", study) as viewer:
        assert list(viewer.listed()) == ["example"]
        assert sorted(code.text for code in viewer.page("members", run="example").select(".runs code")) == inside


def test_runs_of_one_name_stay_apart(runs, tmp_path):
    shutil.copytree(runs / "quiz", tmp_path / "other/first")
    shelf = runs_module.RunIndex([runs, runs / "first", tmp_path / "other"])
    assert sorted(run.name for run in shelf.runs()) == ["first", "first (2)", "quiz", "second"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "is not a folder"),
        (["--export", "site"], "no run to export"),
        (["runs", "--export", "runs"], "nothing is overwritten"),
        (["runs", "--export", "runs/first/site"], "inside a run's own folder"),
        (["runs", "--port", "99999"], "Choose another --port"),
    ],
)
def test_wrong_usage_is_explained(cli, runs, arguments, message):
    done = cli("serve", *arguments)
    assert done.code == 2 and message in done.err


def test_a_port_in_use_is_explained(cli):
    with listen(0) as taken:
        done = cli("serve", "--port", taken.getsockname()[1])
    assert done.code == 2 and "Cannot listen" in done.err


@pytest.mark.posix
def test_the_command_serves_until_ctrl_c_in_an_ascii_locale(runs):
    (runs / "first").rename(runs / "时延 #1&?")
    ascii_locale = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "metax_bench", "serve", "runs", "--port", "0"]
    with subprocess.Popen(command, env=ascii_locale, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            with httpx2.Client(base_url=child.stdout.readline().decode().strip(), trust_env=False, timeout=120) as web:
                row = BeautifulSoup(web.get("").text, "html.parser").select(".runs li")[-1]
                assert row.code.text == "时延 #1&?"
                assert "At the median" in web.get(row.a["href"]).text
        finally:
            child.send_signal(signal.SIGINT)
        assert (child.wait(), b"Traceback" in child.stderr.read()) == (0, False)
