"""Chromium, and the waits that the page's tests and its benchmark share."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.running import TOKEN

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 120_000

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)


def new_page(browser, **options):
    """A tab in a profile of its own."""
    page = browser.new_page(**{"viewport": DESKTOP, "reduced_motion": "reduce", **options})
    page.set_default_timeout(PATIENCE_MS)
    return page


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def sign_in(page, url, token=TOKEN):
    page.goto(f"{url}/#token={token}")
    settled(page)


def visit(page, address):
    """Follows a link within the page, such as "#/library"."""
    page.evaluate("address => { location.hash = address }", address)
    settled(page)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def choose_files(page, button_name, files):
    with page.expect_file_chooser() as choosing:
        button(page, button_name).click()
    choosing.value.set_files(files)


def shown_names(page):
    """The names of the images in the grid, in order, once it is up to date."""
    settled(page)
    expect(page.locator(".gallery[aria-busy]")).to_have_count(0)
    return page.locator(".tile img").evaluate_all("images => images.map(image => image.alt)")
