"""Chromium for the viewer's tests."""

import os
import shutil

import pytest

PATIENCE_MS = 25_000

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE_MS)

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not (
        chromium := os.environ.get("METAX_TEST_CHROMIUM")
        or shutil.which("chromium")
        or shutil.which("chromium-browser")
    ):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE.split())


@pytest.fixture
def page(browser):
    """A tab in which any error, and any request that leaves loopback, fails the test."""
    with browser.new_context(locale="en-GB") as context:
        tab, faults = context.new_page(), []
        tab.set_default_timeout(PATIENCE_MS)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1:", "file:", "data:")) or faults.append(request.url)
            ),
        )
        yield tab
        assert not faults


def unharmed(page):
    return page.evaluate("window.harm === undefined") and not page.locator("#harm").count()
