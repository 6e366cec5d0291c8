# ruff: noqa: F811
"""Runs of every kind, finished and going, as a reader meets them in Chromium."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from browsing import browser, expect, page  # noqa: F401
from viewer_fixtures import serving
from viewer_scenes import EXAM, SECRET, Turnstile, examinee, in_a_process, make_scenes, write_rows

pytestmark = pytest.mark.skipif(
    not os.environ.get("METAX_TEST_CHROMIUM"), reason="METAX_TEST_CHROMIUM names no browser"
)

PHONE = {"width": 375, "height": 740}
RAW_NAME = re.compile(r"\b[a-z]+(_[a-z0-9]+)+\b|\b[a-z]+\.[a-z]{3,}|^[a-z ]{2,}$")
# What reaches beyond the screen or its box, unless it lies in a box that says that it scrolls.
OUT_OF_SIGHT = """() => [...document.querySelectorAll("main :is(a, button, td, th, dt, dd, p, pre, summary, img)")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .filter((each) => !(each.closest(".scroll") && parseFloat(getComputedStyle(each.closest(".scroll"), "::before").height)))
    .map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def scenes(tmp_path_factory, sim_url):
    return make_scenes(tmp_path_factory.mktemp("scenes"), sim_url)


@pytest.fixture(scope="module")
def served(scenes):
    with serving(scenes) as address:
        yield address


@pytest.fixture
def url(served, page):
    """Its badges are dropped, since verifying every run would take most of the time. Other tests have them."""
    page.route(f"{served}state?*", lambda route: route.fulfill(body=""))
    return served


@pytest.fixture
def watched(tmp_path):
    """The address of a viewer of this test's `runs`."""
    (tmp_path / "runs").mkdir()
    with serving(tmp_path / "runs") as address:
        yield address


def open_item(page, name):
    page.locator(".lines td.lead", has_text=name).first.click()
    return page.locator("aside:visible")


def test_a_wrong_item_says_why_and_then_what_was_asked(page, url):
    page.goto(f"{url}items?run=exam")
    expect(open_item(page, "days")).to_contain_text(
        re.compile(rf"“12345”, where “31”.*{SECRET}.*The reply\s*12345", re.S)
    )
    for item, words in (("essay", "It blames the sea"), ("refused", "not allowed"), ("tool", "7 is not of type")):
        page.keyboard.press("Escape")
        expect(open_item(page, item).locator(".why")).to_contain_text(words)
    page.keyboard.press("Escape")
    options = open_item(page, "eggs").locator(".options li")
    expect(options).to_have_text([re.compile(each) for each in (r"A牛\s*$", r"B鹅\s*expected", r"C马\s*its answer")])
    page.goto(f"{url}items?run=choices")
    expect(open_item(page, "stand_in").locator(".options li")).to_have_count(4)
    page.goto(f"{url}items?run=needle")
    expect(open_item(page, "en/1000/50")).to_contain_text(re.compile("50% of the way.*names 111111.*blue gate", re.S))


def test_every_sample_is_shown_and_the_filter_finds_the_wrong_ones(page, url):
    page.goto(f"{url}items?run=code")
    page.locator(".segments").get_by_text("wrong").click()
    expect(page.locator(".lines .chip")).to_have_text(["correct × 1", "wrong × 2"])
    page.get_by_role("searchbox").fill("xs[9]")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("q="))
    samples = open_item(page, "Sum/0").locator(".sample")
    expect(samples).to_contain_text(["sum(xs)", "failed one of the tests", "raised IndexError"])
    expect(samples.nth(1).locator("pre").first).to_be_visible()


def test_fidelity_shows_both_replies_and_where_they_part(page, url):
    page.goto(f"{url}items?run=fidelity&status=parted")
    details = open_item(page, "")
    expect(details).to_contain_text(re.compile("replies part.*The question.*The reference.*The tested model", re.S))
    expect(details.locator("mark")).to_have_text(["blue", "grey"])
    expect(details.get_by_role("row", name="grey")).to_contain_text(re.compile("27.3%.*67%"))


def test_a_study_leads_to_its_runs_and_back(page, url):
    page.goto(f"{url}?suite=study")
    page.get_by_role("link", name="Its runs").click()
    page.locator(".runs li", has_text="runs/capitals").locator(".title").click()
    page.locator(".tabs").get_by_text("Items").click()
    expect(page.locator(".lines tbody tr").first).to_be_visible()
    page.locator(".parent a").click()
    expect(page.locator(".tabs [aria-current]")).to_have_text("Its runs")


def test_the_list_has_every_model_and_keeps_its_ticks(page, url):
    page.goto(url)
    expect(page.locator(".runs li", has_text="before")).to_contain_text(
        re.compile("sim-fast began.*sim-large began", re.S)
    )
    page.get_by_label("before", exact=True).check()
    page.get_by_role("searchbox").fill("latency after")
    page.keyboard.press("Enter")
    expect(page.locator(".runs li")).to_have_count(1)
    page.get_by_label("after", exact=True).check()
    page.get_by_role("button", name="Compare 2").click()
    expect(page.locator(".runs code")).to_have_text(["before", "after"])
    page.goto(url)
    expect(page.locator(":checked")).to_have_count(2)
    page.get_by_text("Clear ticks").click()
    expect(page.locator(":checked")).to_have_count(0)


def test_the_history_opens_on_a_headline_in_words(page, url):
    page.goto(f"{url}history")
    expect(page.locator(".chart figcaption").first).to_contain_text("Time to first token (ms), median")
    expect(page.locator(".chart").first.locator(".legend li")).to_have_count(2)
    for address in [link.get_attribute("href") for link in page.locator(".menu").first.locator("a").all()]:
        page.goto(url + address)
        assert "price" not in page.locator(".chart figcaption").first.inner_text()
        assert not list(filter(RAW_NAME.search, page.locator(".menu").nth(1).locator("span").all_text_contents()))


def test_an_export_groups_comparable_runs(page, cli, scenes):
    names = "odd", "before", "after"
    for name in names:
        shutil.copytree(scenes / name, f"runs/{name}")
    forged = Path(shutil.copytree(scenes / "before", "runs/forged"), "plan.json")
    forged.write_text(json.dumps({**json.loads(forged.read_bytes()), "run_id": "0", "created": "2020-01-01T00:00:00Z"}))
    assert "faulty    forged" in cli("serve", "runs", "--export", "site").err
    page.goto(Path("site/index.html").absolute().as_uri())
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(page.locator(".group li code")).to_have_text(["before", "after"])
    page.get_by_text("Compare these 2").click()
    expect(page.locator("article")).to_contain_text("Comparable: the runs did the same work.")


def test_every_page_is_readable_in_chinese_on_a_phone(page, url, scenes):
    page.set_viewport_size(PHONE)
    waiting = ["?lang=zh", "history?lang=zh", "compare?lang=zh", "compare?lang=zh&runs=before&runs=after&runs=odd"]
    waiting += (f"report?lang=zh&run={run.name}" for run in scenes.iterdir() if run.name not in ("odd", "after"))
    while waiting:
        page.goto(url + (address := waiting.pop()))
        assert page.evaluate(OUT_OF_SIGHT) == [] and page.evaluate("document.documentElement.scrollWidth") == 375, (
            address
        )
        names = page.locator("dt, th, h3, summary, .segments span, .chip, .tabs a").all_text_contents()
        assert [
            name for name in names if RAW_NAME.search(name) and "≤" not in name and name not in ("mock", "token")
        ] == [], address
        if address.startswith("report"):
            tabs = [tab.get_attribute("href") for tab in page.locator(".tabs a").all()]
            waiting += tabs[1:] if address.endswith("exam") else tabs[1:-1]
        elif page.locator(".lines").count():
            page.locator(".lines button").first.click()
            assert page.evaluate(OUT_OF_SIGHT) == [], address


def test_a_run_is_followed_through_a_kill_and_a_resume_to_its_seal(page, watched, server):
    server.reply = turnstile = Turnstile()
    rows = ({"question": f"Question {n}", "answer": "yes" if n % 4 else "no"} for n in range(120))
    command = "run", "custom", "--target", server.url, "--data", write_rows(Path("q.jsonl"), rows), "--concurrency", 1
    page.goto(watched)
    with in_a_process(*command, "--out", "runs/quiz") as child:
        turnstile.admit(35)
        expect(page.locator(".runs li")).to_contain_text(re.compile(r"About .* left.*TTFT.*Running, 35 of 120", re.S))
        page.locator(".runs .title").click()
        expect(page.locator("#tab")).to_contain_text(re.compile(r"35 / 120.*The result so far.*on 35 items", re.S))
        child.terminate()
        child.wait()
    expect(page.locator("#tab")).to_contain_text(re.compile("Stopped at 35 of 120.*interrupted.*--resume", re.S))
    with in_a_process(*command, "--resume", "runs/quiz"):
        turnstile.admit(1 + 15)  # one call was cut off while it waited
        expect(page.locator(".standing")).to_contain_text("Running, 50 of 120")
        expect(page.locator("main")).not_to_contain_text("Partial")
        page.locator(".tabs").get_by_text("Items").click()
        expect(page.locator(".segments a").first).to_have_text("All50")
        expect(open_item(page, "")).to_contain_text("Question ")
    expect(page.locator("#about")).to_contain_text("Stopped at 50 of 120")
    expect(page.locator("aside:visible")).to_have_count(1)
    page.keyboard.press("Escape")
    with in_a_process(*command, "--resume", "runs/quiz"):
        turnstile.admit(200)
        expect(page.locator("#about .badge")).to_have_attribute("data-state", "verified")
        expect(page.locator(".segments a").first).to_have_text("All120")


def test_replies_that_await_their_judge_are_items(page, watched, server):
    server.reply = turnstile = Turnstile(examinee())
    data = write_rows(Path("q.jsonl"), [row for row in EXAM if row["metric"] == "judge"])
    with in_a_process("run", "custom", "--target", server.url, "--judge", "mock", "--data", data, "--out", "runs/q"):
        turnstile.admit(2)
        page.goto(watched)
        expect(page.locator(".runs li")).to_contain_text("Running, 2 of 2")
        page.goto(f"{watched}items?run=q")
        expect(page.locator(".lines .chip")).to_have_text(["awaiting its verdict"] * 2)
        turnstile.admit(1)
        expect(page.locator("#about")).to_contain_text("Running, judging: 1 of at most 2")


def test_studies_load_tests_and_recordings_are_followed_too(page, watched, server):
    server.reply = turnstile = Turnstile()
    runs = [{"suite": "capacity", "name": "load", "concurrency": [1, 2], "duration": 600}, {"suite": "latency"}]
    Path("study.yaml").write_text(json.dumps({"targets": {"one": server.url}, "runs": runs}))
    page.goto(watched)
    with in_a_process("study", "study.yaml", "--out", "runs/study"):
        turnstile.admit(30)
        expect(page.locator(".runs li")).to_contain_text(
            re.compile(r"Study: one.*load: Running, level 1.*min left", re.S)
        )
        page.locator(".runs .title").click()
        expect(page.locator(".standing")).to_contain_text("Running, 0 of 2")
        expect(page.locator(".runs li")).to_contain_text(
            [re.compile(r"about \d+ min left.*level 1 of", re.S), "Not begun"]
        )
    expect(page.locator(".standing")).to_contain_text(
        re.compile("Stopped at 0 of 2 runs.*ended before.*--resume", re.S)
    )
    server.reply = turnstile = Turnstile()
    program = "import httpx2, os\nfor _ in range(4): httpx2.post(os.environ['OPENAI_BASE_URL'] + '/chat/completions', json={'model': 'mock', 'stream': True, 'messages': []}, headers={'Authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']}, timeout=99, trust_env=False)"
    with in_a_process("record", "--target", server.url, "--out", "runs/calls", "--", sys.executable, "-c", program):
        turnstile.admit(3)
        page.goto(watched)
        expect(page.locator(".runs li").first).to_contain_text("Running, 3 calls")
        turnstile.admit(1)
        expect(page.locator(".runs li").first).to_contain_text("of which 4 succeeded")
