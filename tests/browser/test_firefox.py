"""One journey in a second browser: upload, teach, confirm a class, and search."""

import os
import shutil
from pathlib import Path

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.samples import labels
from tests.drawing import KINDS, draw
from tests.running import TOKEN, wait_until


@pytest.fixture
def firefox():
    beside_servers = Path(os.environ.get("TEST_SERVERS_BIN", ".")).parent / "firefox/bin"
    path = os.pathsep.join([str(beside_servers), os.environ["PATH"]])
    driver, program = (shutil.which(name, path=path) for name in ("geckodriver", "firefox"))
    if not (driver and program):
        pytest.skip("needs firefox and geckodriver on PATH")
    options = FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    with Firefox(options, FirefoxService(driver)) as browser:
        browser.set_window_size(1200, 900)
        yield browser


def test_a_journey_in_firefox(firefox, scratch, tmp_path):
    def find(selector, text=""):
        def found(_):
            candidates = firefox.find_elements("css selector", selector)
            return next((each for each in candidates if text in each.text), None)

        return WebDriverWait(firefox, 120, 0.05, [StaleElementReferenceException]).until(found)

    files = {tmp_path / f"{kind} {n}.jpg": draw(kind, n) for kind in KINDS for n in range(3)}
    for path, data in files.items():
        path.write_bytes(data)
    firefox.get(f"{scratch.url}/#token={TOKEN}")
    find("a", "Add your first images").click()
    find("input[multiple]").send_keys("\n".join(map(str, files)))
    find("a", "Teach your categories").click()

    given = {find(".lesson-picture img").get_attribute("alt"): "2024 été"}
    ActionChains(firefox).send_keys("2024 été", Keys.ENTER).perform()
    key = find(".choices kbd").get_attribute("textContent")[-1]
    given[find(".lesson-picture img").get_attribute("alt")] = "2024 été"
    ActionChains(firefox).key_down(Keys.ALT).send_keys(key).key_up(Keys.ALT).perform()
    wait_until(lambda: labels(scratch, labelled=True) == given)
    ActionChains(firefox).double_click(find("button", "Skip")).perform()
    find(".last", "Skipped")
    assert len(labels(scratch, skipped=True)) == 1

    find("a", "Confirm a class").click()
    find(".candidates label").click()
    find("button", "Confirm").click()
    find(".toast", "Labelled 6 images")
    find("button", "Undo").click()
    find(".toast", "Undone")
    assert labels(scratch, labelled=True) == given

    find("a", "Search").click()
    find(".hero input").send_keys(str(tmp_path / "boxes 1.jpg"))
    find(".match-verdict", "1 match")
    firefox.refresh()
    find(".match-verdict", "1 match")
    ActionChains(firefox).click(find(".tile button[aria-label='Open the large view']")).perform()
    find(".viewer h2", "boxes 1.jpg")
    assert find(".viewer-picture .overlap").is_displayed()
