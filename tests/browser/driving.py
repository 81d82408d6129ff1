"""Chromium, and the waits that the page's tests and its benchmark share."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.running import TOKEN, wait_until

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


def drop(page, path):
    """Only the browser itself can make a drop that holds a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": data})


def slow_double_click(page, target, between):
    """As a person's, whose second half comes when `between()` has seen the page change."""
    target.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def until(page, condition):
    """Unlike sleeping, waiting in the page lets Playwright pass requests on."""
    return wait_until(lambda: page.wait_for_timeout(1) or condition())


class Held:
    """Keeps requests from the server, as a slow link does, until they are released."""

    def __init__(self, page, address, method="GET"):
        self.page, self.routes, self.holding = page, [], True

        def hold(route):
            wanted = self.holding and route.request.method == method
            self.routes.append(route) if wanted else route.fallback()

        page.route(re.compile(f"/api/v1/{address}"), hold)

    def wait(self, count=1):
        until(self.page, lambda: len(self.routes) >= count)

    def release(self, how="fallback"):
        self.holding = False
        for route in self.routes:
            getattr(route, how)()


def shown_names(page):
    """The names of the images in the grid, in order, once it is up to date."""
    settled(page)
    expect(page.locator(".gallery[aria-busy]")).to_have_count(0)
    return page.locator(".tile img").evaluate_all("images => images.map(image => image.alt)")
