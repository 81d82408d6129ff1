from contextlib import ExitStack

import pytest

from tests.browser.driving import CHROMIUM, chromium, new_page, sign_in
from tests.browser.samples import fill_and_train
from tests.running import TOKEN, Server


def server_in(folder, *arguments, **settings):
    settings |= {"data_dir": folder / "data", "admin_token": TOKEN}
    environment = {f"LOOKALIKE_{name.upper()}": str(value) for name, value in settings.items()}
    return Server(environment, *arguments)


# Not for the whole run: Playwright keeps an event loop going, which other tests' loops clash with.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def complaints():
    """What the browser reported. A test that provokes refusals takes them out of the list."""
    return []


@pytest.fixture
def open_page(browser, complaints):
    """Opens tabs. The test fails if one logs an error, throws, or shows an alert."""
    pages = []

    def log(message):
        if message.type == "error":
            complaints.append(f"{message.text} {message.location['url']}")

    def open_page(**options):
        page = new_page(browser, **options)
        page.on("console", log)
        page.on("pageerror", lambda error: complaints.append(error.stack or error.message))
        page.on("dialog", lambda dialog: (complaints.append(dialog.type), dialog.accept()))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []


@pytest.fixture
def forgive(complaints):
    """Drops the browser's notes of answers with these statuses, of which there must be some."""

    def forgive(*statuses):
        noted = [each for each in complaints if any(f"status of {s}" in each for s in statuses)]
        assert noted
        complaints[:] = [each for each in complaints if each not in noted]

    return forgive


@pytest.fixture
def serve(browser, tmp_path):
    """Starts a server on an empty collection, with settings by their lower-case names."""
    with ExitStack() as servers:
        yield lambda *arguments, **settings: servers.enter_context(
            server_in(tmp_path, *arguments, **settings)
        )


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A server whose collection the tests must leave as it is."""
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with server_in(tmp_path_factory.mktemp("trained")) as server:
        fill_and_train(server)
        yield server


@pytest.fixture
def page(trained, open_page):
    """Signed in to the trained collection."""
    page = open_page()
    sign_in(page, trained.url)
    return page
