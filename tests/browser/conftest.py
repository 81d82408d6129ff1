from contextlib import ExitStack

import pytest

from tests.browser.driving import CHROMIUM, chromium, new_page, sign_in, visit
from tests.browser.samples import fill_and_train, listed
from tests.running import TOKEN, Server

LAPTOP = {"width": 1100, "height": 640}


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


@pytest.fixture(scope="module")
def complaints():
    """Errors logged or thrown, and alerts shown. A test takes out those that it provokes."""
    return []


@pytest.fixture(autouse=True)
def no_complaints(complaints):
    yield
    left, complaints[:] = complaints[:], []
    assert left == []


def watched_page(browser, complaints):
    def log(message):
        if message.type == "error":
            complaints.append(f"{message.text} {message.location['url']}")

    page = new_page(browser, viewport=LAPTOP)
    page.on("console", log)
    page.on("pageerror", lambda error: complaints.append(error.stack or error.message))
    page.on("dialog", lambda dialog: (complaints.append(dialog.type), dialog.accept()))
    return page


@pytest.fixture
def fresh_page(browser, complaints):
    """A tab that has never signed in."""
    with watched_page(browser, complaints) as page:
        yield page


@pytest.fixture
def forgive(complaints):
    """Drops the browser's notes of answers with these statuses, of which there must be some.

    The status 0 stands for no answer.
    """

    def forgive(*statuses):
        signs = [f"status of {status}" if status else "net::ERR_" for status in statuses]
        noted = [each for each in complaints if any(sign in each for sign in signs)]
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


@pytest.fixture(scope="session")
def scan_root(tmp_path_factory):
    return tmp_path_factory.mktemp("scanned").resolve()


@pytest.fixture(scope="session")
def scratch_server(tmp_path_factory, scan_root):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with server_in(tmp_path_factory.mktemp("scratch"), scan_roots=scan_root) as server:
        yield server


@pytest.fixture
def scratch(scratch_server):
    """A server that the test may change, with no images and no active model."""
    api = scratch_server.api
    api.post("/images/delete", json={"ids": [each["id"] for each in listed(scratch_server)]})
    api.post("/admin/models/deactivate").raise_for_status()
    return scratch_server


@pytest.fixture(scope="module")
def shared_tab(browser, complaints):
    """A new window costs Chromium more than most tests do."""
    return watched_page(browser, complaints)


def at_no_view(tab, server):
    tab.unroute_all(behavior="ignoreErrors")
    tab.set_viewport_size(LAPTOP)
    if not tab.url.startswith(f"{server.url}/"):
        sign_in(tab, server.url)
    visit(tab, "#/nowhere")
    tab.evaluate("document.querySelector('.toast')?.remove()")
    return tab


@pytest.fixture
def page(shared_tab, trained):
    """Signed in to the trained collection, with no view open."""
    return at_no_view(shared_tab, trained)


@pytest.fixture
def tab(shared_tab, scratch):
    """Signed in to the scratch collection, with no view open."""
    yield at_no_view(shared_tab, scratch)
    at_no_view(shared_tab, scratch)
