# ruff: noqa: F811
"""The viewer, an exported site and report.html, used in Chromium."""

import pytest
from browsing import browser, expect, page, unharmed  # noqa: F401
from viewer_fixtures import HOSTILE, made_runs, serving  # noqa: F401

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def url(made_runs):
    with serving(made_runs) as address:
        yield address


def test_from_the_list_to_a_comparison(page, url):
    page.goto(url)
    expect(page.locator("[data-state=verified]")).to_have_count(3)
    compare = page.get_by_role("button", name="Compare")
    page.get_by_label("first").check()
    expect(compare).to_be_disabled()
    page.get_by_label("second").check()
    compare.click()
    expect(page.locator("article")).to_contain_text("Comparable")


def test_from_the_list_to_a_hostile_reply(page, url):
    page.goto(url)
    page.locator(".runs .title").first.click()
    expect(page.locator("article")).to_contain_text(HOSTILE)
    page.locator(".tabs").get_by_text("Items").click()
    page.locator(".segments").get_by_text("wrong").click()
    page.locator(".menu summary", has_text="Group").click()
    page.locator(".menu a", has_text="g1").click()
    expect(page.locator(".lines tbody tr")).to_have_count(4)
    page.get_by_role("searchbox").fill("pondering 25.")
    page.keyboard.press("Enter")
    expect(page.locator(".lines tbody tr")).to_have_count(1)
    page.get_by_role("cell", name="q25").click()
    expect(page.locator("aside:visible .evidence > pre").first).to_contain_text(HOSTILE)
    assert unharmed(page)
    page.keyboard.press("Escape")
    expect(page.locator("aside")).to_be_hidden()


def test_theme_and_language_last_from_page_to_page(page, url):
    page.emulate_media(color_scheme="dark")
    page.goto(url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")
    page.get_by_label("Light or dark").click()
    page.get_by_text("中文").click()
    page.get_by_role("link", name="历史").click()
    expect(page.locator("h1")).to_have_text("历史")
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 248, 251)")


def test_every_page_fits_a_phone(page, url, made_runs):
    page.set_viewport_size(PHONE)
    paths = ["", "history", "compare?runs=first&runs=second"]
    paths += [f"{tab}?run=quiz" for tab in ("report", "items", "calls", "verification")]
    for address in [*(url + path for path in paths), (made_runs / "quiz/report.html").as_uri()]:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], address
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)") and unharmed(page), address


def test_it_works_without_scripts(browser, url):
    with browser.new_context(java_script_enabled=False, locale="en-GB") as context:
        page = context.new_page()
        page.goto(f"{url}calls?run=first")
        page.locator(".lines button").first.click()
        expect(page.locator("aside:visible")).to_contain_text("TTFT (ms)")


def test_an_exported_site_works_from_disk(page, cli, made_runs, tmp_path):
    assert cli("serve", made_runs / "quiz", "--export", "site").code == 0
    page.goto((tmp_path / "site/index.html").as_uri())
    expect(page.locator(".badge")).to_have_css("color", "rgb(20, 105, 63)")
    page.locator(".runs .title").click()
    page.locator(".tabs").get_by_text("Items").click()
    page.locator(".segments").get_by_text("wrong").click()
    page.get_by_role("cell", name="q25").click()
    expect(page.locator("aside:visible .evidence > pre").first).to_contain_text(HOSTILE)
    assert unharmed(page)
