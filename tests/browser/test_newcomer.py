"""From an empty collection to a search that has learned, through the page alone."""

from collections import Counter

from playwright.sync_api import expect

from tests.browser.driving import button, choose_files, link, settled, shown_names, sign_in
from tests.browser.sites import proxy
from tests.drawing import KINDS, fill_folder
from tests.running import TOKEN, wait_until

PER_KIND = 10
TO_LABEL = 24


def kind_of(name):
    return name.split("/")[-2]


def label_by_keys(page):
    """Types each class's name once, and from then on presses its key."""
    given, classes = {}, []
    picture = page.locator(".lesson-picture img").first
    while len(given) < TO_LABEL:
        name = picture.get_attribute("alt")
        assert name not in given
        kind = given[name] = kind_of(name)
        if kind in classes:
            page.keyboard.press(f"Alt+{classes.index(kind) + 1}")
        else:
            classes.append(kind)
            page.keyboard.type(f"{kind}\n")
            expect(button(page, kind)).to_be_visible()
    return given


def stored_labels(server):
    items = server.api.get("/images", params={"labelled": True}).json()["items"]
    return {image["name"]: image["label"] for image in items}


def teach(page, server):
    expect(button(page, "Train")).to_be_disabled()
    given = label_by_keys(page)
    wait_until(lambda: stored_labels(server) == given)
    counts = Counter(given.values())
    expect(page.locator(".classes li")).to_have_text([f"{k}{counts[k]}" for k in sorted(KINDS)])

    button(page, "Train").click()
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    expect(page.get_by_text("Version 1 is trained and in use.")).to_be_visible(timeout=400_000)

    # Now there are guesses. Enter confirms one, and the left arrow takes that back.
    expect(button(page, "Retrain")).to_be_visible()
    while page.get_by_role("heading", name="this").inner_text() == "What is this?":
        page.keyboard.press("ArrowRight")
    guess = page.locator(".lesson h2 strong").inner_text()
    name = page.locator(".lesson-picture img").first.get_attribute("alt")
    page.keyboard.press("Enter")
    wait_until(lambda: stored_labels(server) == given | {name: guess})
    page.keyboard.press("ArrowLeft")
    wait_until(lambda: stored_labels(server) == given)


def search_with_feedback(page, query):
    choose_files(page, "Choose a picture", query)
    expect(page.locator(".verdict strong")).to_have_text("stripes")
    first = shown_names(page)
    assert [kind_of(name) for name in first[:3]] == ["stripes"] * 3

    for position, mark in ((-1, "More like this"), (0, "Less like this")):
        tile = page.locator(".tile").nth(position)
        marked = tile.locator("img").get_attribute("alt")
        button(tile, mark).click()
        assert marked not in shown_names(page)
    expect(page.locator(".marks img")).to_have_count(2)
    assert shown_names(page) != [name for name in first[:-1] if name != marked]
    button(page, "Undo").click()
    page.keyboard.press("u")
    assert shown_names(page) == first


def test_a_newcomer_uploads_teaches_and_searches_under_a_sub_path(serve, fresh_page, tmp_path):
    prefix = "/tools/lookalike"
    photos = fill_folder(tmp_path / "photos", PER_KIND)
    server = serve("--root-path", prefix)
    with proxy(prefix, server.port) as url:
        page = fresh_page
        sign_in(page, url + prefix)
        assert TOKEN not in page.evaluate("location.href")

        link(page, "Add your first images").click()
        choose_files(page, "Choose a folder", photos)
        expect(page.get_by_text(f"{PER_KIND * len(KINDS)} added")).to_be_visible()

        link(page, "Teach your categories").click()
        teach(page, server)

        link(page, "See what it learned").click()
        expect(page.get_by_role("heading", name="Version 1")).to_be_visible()
        expect(page.locator(".confusion tbody th")).to_have_text(sorted(KINDS))
        page.locator(".map a").first.click()
        assert len(shown_names(page)) == PER_KIND * len(KINDS) - 1

        link(page, "Search").click()
        settled(page)
        search_with_feedback(page, photos / "stripes" / "0.jpg")
        page.wait_for_function("() => document.querySelector('.tile img').naturalWidth > 0")
        page.close()
